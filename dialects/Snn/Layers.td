// What a model takes, owns and gives, and the layers between. Part of SnnOps.td.

defvar Frozen = Defaulted<"frozen", Flag, "false", "Whether training leaves it unchanged">;

let section = "Declarations" in {

def Snn_InputOp : Snn_Op<"input", []> {
  let summary = "Declares an array that the caller supplies";
  let description = "`rows` and `time` may each name one axis. An input need not be used.";
  let example = [{%series = input "series" : f32[rows, time, 3]}];
  let named = true;
  let typed = "Required";
}

def Snn_OutputOp : Snn_Op<"output", ["x"]> {
  let summary = "Declares a result of prediction";
  let description = "Prediction reads only the inputs that the outputs depend on.";
  let example = [{output "probabilities" %p}];
  let named = true;
  let hasResult = false;
}

def Snn_ParameterOp : Snn_Op<"parameter", [], [
    Required<"init", Init, "Its first value">, Frozen]> {
  let summary = "Declares a float tensor of fixed shape that the optimizer trains";
  let description = "Using it in several places shares it: its gradients are summed.";
  let example = [{%table = parameter "table", init = normal(0, 0.02) : f32[8, 4]}];
  let named = true;
  let typed = "Required";
}

def Snn_HyperparameterOp : Snn_Op<"hyperparameter", [], [
    Required<"value", Number, "Its first value">]> {
  let summary = "Declares an f64 scalar that the caller may change between steps";
  let example = [{%beta = hyperparameter "beta", value = 0.1}];
  let named = true;
}

def Snn_ConstantOp : Snn_Op<"constant", ["literal"]> {
  let summary = "Names a number or a list";
  let description = [{
    Without a type, it takes the type of what it meets, as a literal does. With one, a number fills
    the shape, and a list must have that shape.
  }];
  let example = "%rotation = constant [[0, -1], [1, 0]] : f32[2, 2]";
  let typed = "Optional";
}

} // Declarations

let section = "Layers" in {

def Snn_LinearOp : Snn_Op<"linear", ["x"], [
    Required<"features", Count, "The size of the result's last axis">,
    Defaulted<"bias", Flag, "true", "Whether to add a bias">,
    Omittable<"init", Init, "The weight's first value">,
    Omittable<"bias_init", Init, "The bias's first value">, Frozen]> {
  let summary = "Applies `dense` with parameters of its own";
  let description = [{
    Takes `[..., in]` and gives `[..., features]`. The parameters are `NAME.weight`, of shape
    `[features, in]`, and `NAME.bias`. By default both start uniform within `±1 / sqrt(in)`.
  }];
  let example = [{%h = linear "hidden" %x, features = 16}];
  let named = true;
}

def Snn_DenseOp : Snn_Op<"dense", ["x", "weight", "bias"]> {
  let summary = "Multiplies the last axis by a weight matrix, and adds a bias if there is one";
  let description = "`result[..., o] = sum(x[..., i] * weight[o, i] for i) + bias[o]`";
  let example = "%h = dense %x, %w";
  let minOperands = 2;
}

def Snn_MatmulOp : Snn_Op<"matmul", ["a", "b"]> {
  let summary = "Multiplies matrices, as NumPy's `@` does";
  let description = [{
    `result[..., m, n] = sum(a[..., m, k] * b[..., k, n] for k)`. Leading axes broadcast, and an
    operand with one axis has only `k`.
  }];
  let example = "%score = matmul %x, [1, 2, 3, 4]";
}

def Snn_DropoutOp : Snn_Op<"dropout", ["x"], [
    Defaulted<"p", Fraction, "0.5", "The chance that an element is zeroed">]> {
  let summary = "Zeroes random elements in training, and scales the rest by `1 / (1 - p)`";
  let description = "Each step draws a new mask. Evaluation and prediction pass `x` on unchanged.";
  let example = "%kept = dropout %x, p = 0.1";
}

def Snn_RandnLikeOp : Snn_Op<"randn_like", ["x"]> {
  let summary = "Draws standard normal noise with the type and shape of `x`";
  let description = [{
    Each training step draws anew. Evaluation and prediction draw too, but change no state, so
    their batches repeat one draw until the next training step.
  }];
  let example = "%noise = randn_like %x";
}

} // Layers

let section = "Derivatives" in {

def Snn_GradOp : Snn_Op<"grad", ["y", "x"]> {
  let summary = "Gives the gradient of `sum(y)` with respect to `x`";
  let description = [{
    It has the shape of `x`, and is zero if `y` does not depend on `x`. It can be part of a loss,
    and can be differentiated again.
  }];
  let example = "%slope = grad %p, %x";
}

def Snn_StopGradientOp : Snn_Op<"stop_gradient", ["x"]> {
  let summary = "Passes a value on, and no gradient back";
  let example = "%fixed = stop_gradient %p";
}

} // Derivatives

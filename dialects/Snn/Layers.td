// Products with weights, attention and derivatives. Part of SnnOps.td.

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
  let named = "Required";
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

def Snn_EinsumOp : Snn_Op<"einsum", ["x"]> {
  let summary = "Sums products as the equation in its name says, like `torch.einsum`";
  let description = "The operands are multiplied from left to right.";
  let example = [{%r = einsum "bi,oi->bo" %x, %w}];
  let named = "Required";
  let repeats = true;
}

def Snn_EmbeddingOp : Snn_Op<"embedding", ["indices"], [
    Omittable<"weight", Operand, "The table, of shape `[count, features]`">,
    Omittable<"count", Count, "The rows of a table of its own">,
    Omittable<"features", Count, "The columns of a table of its own">,
    Omittable<"padding_idx", Integer, "A row that is read, but gets no gradient">,
    Omittable<"init", Init, "Its own table's first value">, Frozen]> {
  let summary = "Looks up a row of a table for each index";
  let description = [{
    An index out of range stops the step. With a name it owns `NAME.weight`, which by default starts
    standard normal, with zeros at `padding_idx`.
  }];
  let example = [{%vectors = embedding "words" %labels, count = 100, features = 8}];
  let named = "Optional";
}

def Snn_AttentionOp : Snn_Op<"attention", ["query", "key", "value"], [
    Omittable<"mask", Operand, "Bools that are true where a query may look, or floats to add">,
    Defaulted<"causal", Flag, "false", "Whether query `i` sees only keys `0` to `i`">,
    Omittable<"scale", Number, "By default `1 / sqrt(features)`">,
    Defaulted<"dropout", Chance, "0", "Applies to the softmax">, Training]> {
  let summary = "`softmax(scale * query @ transpose(key) + mask) @ value`";
  let description = [{
    The operands are `[..., length, features]`, and their leading axes broadcast. The mask
    broadcasts to `[..., queries, keys]`. A query that may see no key gives zeros.
  }];
  let example = "%mixed = attention %series, %series, %series, causal = true";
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

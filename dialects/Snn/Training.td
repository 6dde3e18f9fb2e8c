// Losses and optimizers, with PyTorch's meaning and defaults. Part of SnnOps.td.

class Snn_LossOp<string mnemonic, list<string> operands, list<Snn_Setting> settings = []>
    : Snn_Op<mnemonic, operands, settings # [
        Defaulted<"reduction", Snn_ChoiceKind<["mean", "sum", "none"]>, "mean",
                  "How the elements' losses become one">]>;

let section = "Losses" in {

def Snn_MseOp : Snn_LossOp<"mse", ["x", "target"]> {
  let summary = "`(x - target)^2`";
  let description = [{
    The operands broadcast, so `[rows, 1]` against `[rows]` compares every pair of rows. Give both
    the same shape to compare each row with its own target.
  }];
  let example = "%error = mse %p, %x";
}

def Snn_L1Op : Snn_LossOp<"l1", ["x", "target"]> {
  let summary = "`abs(x - target)`";
  let description = "The operands broadcast.";
  let example = "%error = l1 %p, %x, reduction = sum";
}

def Snn_HuberOp : Snn_LossOp<"huber", ["x", "target"], [
    Defaulted<"delta", Positive, "1", "Where the loss turns from square to linear">]> {
  let summary = "`d^2 / 2` if `d < delta`, else `delta * (d - delta / 2)`";
  let description = "Here `d = abs(x - target)`. The operands broadcast.";
  let example = "%error = huber %p, %x, delta = 0.5";
}

def Snn_SmoothL1Op : Snn_LossOp<"smooth_l1", ["x", "target"], [
    Defaulted<"beta", NonNegative, "1", "Where the loss turns from square to linear">]> {
  let summary = "`huber` divided by its `delta`, here `beta`. At 0, this is `l1`";
  let example = "%error = smooth_l1 %p, %x";
}

defvar LabelSettings = [
    Omittable<"axis", Integer, "The axis of classes; by default 1, or 0 if that is the only one">,
    Omittable<"ignore_index", Integer, "A label whose rows count for nothing">];
defvar ElementWeight = Omittable<"weight", Operand, "Multiplies each element's loss">;

def Snn_CrossEntropyOp : Snn_LossOp<"cross_entropy", ["logits", "target", "weights"], LabelSettings # [
    Defaulted<"label_smoothing", Fraction, "0", "The share of the target spread over all classes">]> {
  let summary = "`-sum(weights[c] * target[c] * log_softmax(logits)[c] for c)`";
  let description = [{
    The target is either probabilities, with the shape of the logits, or i64 labels, with that shape
    less the class axis. A label out of range stops the step. `weights` has one element for each
    class, and gets no gradient.

    With labels, `mean` divides by the sum of the kept labels' weights; if none is kept, the loss is
    NaN and its gradient zero. With probabilities, it divides by the number of targets.
  }];
  let example = "%error = cross_entropy %x, %labels, [1, 1, 2, 0.5], label_smoothing = 0.1";
  let minOperands = 2;
}

def Snn_NllOp : Snn_LossOp<"nll", ["log_p", "labels", "weights"], LabelSettings> {
  let summary = "`-weights[label] * log_p[label]`, with the labels and mean of `cross_entropy`";
  let example = "%error = nll %x, %labels";
  let minOperands = 2;
}

def Snn_KlDivOp : Snn_Op<"kl_div", ["log_p", "target"], [
    Defaulted<"log_target", Flag, "false", "Whether the target holds logarithms too">,
    Defaulted<"reduction", Snn_ChoiceKind<["mean", "batchmean", "sum", "none"]>, "mean",
              "`batchmean` divides the sum by the size of the first axis">]> {
  let summary = "`target * (log(target) - log_p)`, where a target of 0 counts for nothing";
  let example = "%error = kl_div %x, %p, reduction = batchmean";
}

def Snn_BceOp : Snn_LossOp<"bce", ["p", "target"], [ElementWeight]> {
  let summary = "`-(target * log(p) + (1 - target) * log(1 - p))`, with each log at least -100";
  let description = [{
    The target has the shape of `p`, or is a scalar. A value of either outside 0 to 1 stops the step.
  }];
  let example = "%error = bce %p, 1";
}

def Snn_BceWithLogitsOp : Snn_LossOp<"bce_with_logits", ["logits", "target"], [ElementWeight,
    Omittable<"pos_weight", Operand, "Multiplies the term of the positive class">]> {
  let summary = "`(1 - target) * logits + log(1 + exp(-logits))`";
  let description = [{
    This is `bce` of `sigmoid(logits)`, but accurate for any logit. The target has the shape of the
    logits, or is a scalar.
  }];
  let example = "%error = bce_with_logits %x, %p";
}

} // Losses

class Snn_OptimizerOp<string mnemonic, string lr, string weightDecay, list<Snn_Setting> settings>
    : Snn_Op<mnemonic, ["loss"], [Defaulted<"lr", NonNegative, lr, "The learning rate">] # settings # [
        Defaulted<"weight_decay", NonNegative, weightDecay, "The pull toward zero">,
        Defaulted<"maximize", Flag, "false", "Whether to climb the gradient">,
        Omittable<"clip_norm", Positive, "A bound on the norm of all gradients together">,
        Omittable<"clip_value", Positive, "A bound on the size of each element of a gradient">,
        Omittable<"parameters", Names, "Its group; by default all that no other names">]> {
  let named = "Optional";
  let maxResults = 0;
}

defvar Eps = Defaulted<"eps", NonNegative, "1e-8", "Keeps the divisor from zero">;
defvar Momentum = Defaulted<"momentum", NonNegative, "0", "At 0, there is no buffer">;
defvar Betas = [
    Defaulted<"beta1", Decay, "0.9", "The decay of `m`">,
    Defaulted<"beta2", Decay, "0.999", "The decay of `v`">, Eps];
defvar AdamSettings = Betas # [
    Defaulted<"amsgrad", Flag, "false", "Whether to divide by the largest `v` so far">];

let section = "Optimizers" in {

def Snn_SgdOp : Snn_OptimizerOp<"sgd", "1e-3", "0", [Momentum,
    Defaulted<"dampening", Number, "0", "The share of the gradient kept out of the buffer">,
    Defaulted<"nesterov", Flag, "false", "Needs momentum, and no dampening">]> {
  let summary = "Trains by stochastic gradient descent";
  let description = [{
    ```
    g += weight_decay * p
    buffer = momentum * buffer + (1 - dampening) * g    # on the first step, g
    p -= lr * (g + momentum * buffer if nesterov else buffer)
    ```
  }];
  let example = "sgd %loss, lr = 0.01, momentum = 0.9";
}

def Snn_AdamOp : Snn_OptimizerOp<"adam", "1e-3", "0", AdamSettings> {
  let summary = "Trains with Adam";
  let description = [{
    ```
    g += weight_decay * p
    m = beta1 * m + (1 - beta1) * g
    v = beta2 * v + (1 - beta2) * g^2
    p -= lr * m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + eps)    # t counts from 1
    ```
  }];
  let example = "adam %loss, lr = 3e-4, clip_norm = 1";
}

def Snn_AdamWOp : Snn_OptimizerOp<"adamw", "1e-3", "0.01", AdamSettings> {
  let summary = "Trains with Adam and decoupled weight decay";
  let description = "As `adam`, with `p *= 1 - lr * weight_decay` in place of its first line.";
  let example = "adamw %loss, weight_decay = 0.1";
}

def Snn_RmspropOp : Snn_OptimizerOp<"rmsprop", "0.01", "0", [
    Defaulted<"alpha", Fraction, "0.99", "The decay of `v` and `m`">, Eps, Momentum,
    Defaulted<"centered", Flag, "false", "Whether to divide by the gradient's deviation">]> {
  let summary = "Trains with RMSprop";
  let description = [{
    ```
    g += weight_decay * p
    v = alpha * v + (1 - alpha) * g^2
    m = alpha * m + (1 - alpha) * g    # if centered; else 0
    buffer = momentum * buffer + g / (sqrt(v - m^2) + eps)
    p -= lr * buffer
    ```
  }];
  let example = "rmsprop %loss, centered = true";
}

def Snn_AdagradOp : Snn_OptimizerOp<"adagrad", "0.01", "0", [
    Defaulted<"lr_decay", NonNegative, "0", "How fast the learning rate falls">,
    Defaulted<"eps", NonNegative, "1e-10", "Keeps the divisor from zero">]> {
  let summary = "Trains with Adagrad";
  let description = [{
    ```
    g += weight_decay * p
    sum += g^2
    p -= lr / (1 + (t - 1) * lr_decay) * g / (sqrt(sum) + eps)
    ```
  }];
  let example = "adagrad %loss";
}

def Snn_AdadeltaOp : Snn_OptimizerOp<"adadelta", "1", "0", [
    Defaulted<"rho", Fraction, "0.9", "The decay of `v` and `u`">,
    Defaulted<"eps", NonNegative, "1e-6", "Keeps both roots from zero">]> {
  let summary = "Trains with Adadelta";
  let description = [{
    ```
    g += weight_decay * p
    v = rho * v + (1 - rho) * g^2
    d = sqrt(u + eps) / sqrt(v + eps) * g
    u = rho * u + (1 - rho) * d^2
    p -= lr * d
    ```
  }];
  let example = "adadelta %loss";
}

def Snn_AdamaxOp : Snn_OptimizerOp<"adamax", "2e-3", "0", Betas> {
  let summary = "Trains with Adamax";
  let description = [{
    As `adam`, with `v = max(beta2 * v, abs(g) + eps)` and `p -= lr * m / (1 - beta1^t) / v`.
  }];
  let example = "adamax %loss";
}

def Snn_RadamOp : Snn_OptimizerOp<"radam", "1e-3", "0", Betas> {
  let summary = "Trains with rectified Adam, as `torch.optim.RAdam` does";
  let example = "radam %loss";
}

} // Optimizers

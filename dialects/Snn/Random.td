// Ops that draw anew in each training step. Part of SnnOps.td.

class Snn_DrawOp<string mnemonic, string text> : Snn_Op<mnemonic, []> {
  let summary = text;
  let example = "%noise = " # mnemonic # " : f32[rows, 4]";
  let typed = "Required";
}

let section = "Sampling" in {

def Snn_DropoutOp : Snn_Op<"dropout", ["x"], [
    Defaulted<"p", Chance, "0.5", "The chance that an element is zeroed">,
    Omittable<"axes", Axes, "The axes that the mask varies along; by default all">, Training]> {
  let summary = "Zeroes random elements in training, and scales the rest by `1 / (1 - p)`";
  let description = [{
    Outside training it passes `x` on unchanged. `axes = [0, 1]` drops whole channels.
  }];
  let example = "%kept = dropout %x, p = 0.1";
}

def Snn_RandOp : Snn_DrawOp<"rand", "Draws uniformly from 0 to just below 1"> {
  let description = "A draw has 24 bits in f32, and 48 in f64.";
}

def Snn_RandnOp : Snn_DrawOp<"randn", "Draws standard normal noise">;

def Snn_RandnLikeOp : Snn_Op<"randn_like", ["x"]> {
  let summary = "Draws standard normal noise with the type and shape of `x`";
  let example = "%noise = randn_like %x";
}

def Snn_RandintOp : Snn_Op<"randint", [], [
    Defaulted<"low", Integer, "0", "The smallest result">,
    Required<"high", Integer, "One more than the largest; at most 2^32 above `low`">]> {
  let summary = "Draws integers uniformly";
  let example = "%action = randint high = 4 : i64[rows]";
  let typed = "Required";
}

def Snn_BernoulliOp : Snn_Op<"bernoulli", ["p"]> {
  let summary = "Draws 1 with chance `p`, and else 0, in the type of `p`";
  let description = "A chance outside 0 to 1 stops the step.";
  let example = "%coins = bernoulli %p";
}

def Snn_CategoricalOp : Snn_Op<"categorical", ["weights"], [
    Defaulted<"axis", Integer, "-1", "The axis of classes, which the result lacks">]> {
  let summary = "Draws an i64 class with a chance in proportion to its weight";
  let description = "A weight that is negative or not finite stops the step, as do all zeros.";
  let example = "%action = categorical %p";
}

} // Sampling

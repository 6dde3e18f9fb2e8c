// Convolutions and pooling over `[batch, channels, ...]`. Part of SnnOps.td.

defvar Dilation = Defaulted<"dilation", Counts, "1", "The distance between a window's elements">;

class Snn_ConvolutionOp<string mnemonic, list<Snn_Setting> settings> : Snn_Op<mnemonic, ["x"], [
    Omittable<"features", Count, "The result's channels, if it owns its weight">,
    Omittable<"kernel", Counts, "A window's size, if it owns its weight">,
    Omittable<"weight", Operand, "The weight, if it does not own one">, Bias,
    Defaulted<"stride", Counts, "1", "The distance between windows">] # settings # [Dilation,
    Defaulted<"groups", Count, "1", "How many separate groups the channels form">,
    Omittable<"init", Init, "Its own weight's first value">, Frozen]> {
  let named = "Optional";
}

class Snn_PoolOp<string mnemonic, list<Snn_Setting> settings> : Snn_Op<mnemonic, ["x"], [
    Required<"kernel", Counts, "A window's size">,
    Omittable<"stride", Counts, "The distance between windows; by default their size">,
    Defaulted<"padding", Margins, "0", "Added at both ends; at most half a window">,
    Defaulted<"ceil_mode", Flag, "false", "Whether a last window may reach past the end">] # settings> {
  let example = "%pooled = " # mnemonic # " %image, kernel = 2";
}

class Snn_AdaptivePoolOp<string mnemonic, string text> : Snn_Op<mnemonic, ["x"], [
    Required<"size", Counts, "The result's size. An axis of `time` can only become 1">]> {
  let summary = text;
  let example = "%pooled = " # mnemonic # " %image, size = [1, 4]";
}

let section = "Convolutions" in {

def Snn_ConvOp : Snn_ConvolutionOp<"conv", [
    Defaulted<"padding", Padding, "0", "Zeros added at both ends">]> {
  let summary = "Multiplies each window by a weight, as `nn.Conv1d` and `nn.Conv2d` do";
  let description = [{
    `x` is `[batch, channels]` and one or two axes of fixed size. A size is one number, or one for
    each of those axes. The weight is `[features, channels / groups, kernel...]`.

    With a name it owns `NAME.weight` and `NAME.bias`, which start as PyTorch's do. For padding
    other than zeros, use `pad`.
  }];
  let example = [{%maps = conv "first" %image, features = 6, kernel = 3, padding = same}];
}

def Snn_ConvTransposeOp : Snn_ConvolutionOp<"conv_transpose", [
    Defaulted<"padding", Margins, "0", "Cut from both ends of the result">,
    Defaulted<"output_padding", Margins, "0", "Given back at the far end">]> {
  let summary = "Spreads each element over a window, as the gradient of `conv` does";
  let description = "The weight is `[channels, features / groups, kernel...]`.";
  let example = [{%larger = conv_transpose "up" %image, features = 1, kernel = 2, stride = 2}];
}

def Snn_MaxPoolOp : Snn_PoolOp<"max_pool", [Dilation]> {
  let summary = "Takes each window's largest element. The first of a tie gets the gradient";
}

def Snn_AvgPoolOp : Snn_PoolOp<"avg_pool", [
    Defaulted<"count_include_pad", Flag, "true", "Whether padding counts in the divisor">,
    Omittable<"divisor_override", Count, "Replaces the divisor">]> {
  let summary = "Averages each window";
}

def Snn_AdaptiveMaxPoolOp
    : Snn_AdaptivePoolOp<"adaptive_max_pool", "`max_pool` with windows that give a chosen size">;
def Snn_AdaptiveAvgPoolOp
    : Snn_AdaptivePoolOp<"adaptive_avg_pool", "`avg_pool` with windows that give a chosen size">;

} // Convolutions

// Normalisation. Part of SnnOps.td.

defvar Gain = Omittable<"weight", Weight, "By default a layer with a name has one, of ones">;
defvar Dims = Defaulted<"dims", Count, "1", "How many of the last axes to normalise over">;

class Snn_NormalizingOp<string mnemonic, list<Snn_Setting> settings> : Snn_Op<mnemonic, ["x"], settings # [
    Gain, Bias, Defaulted<"eps", NonNegative, "1e-5", "Added to the variance">, Frozen]> {
  let named = "Optional";
}

let section = "Normalisation" in {

def Snn_BatchNormOp : Snn_NormalizingOp<"batch_norm", [
    Omittable<"running_mean", Operand, "For a layer without a name">,
    Omittable<"running_var", Operand, "For a layer without a name">,
    Defaulted<"track_running_stats", Flag, "true", "Whether a layer with a name owns them">,
    Defaulted<"momentum", Chance, "0.1", "The batch's share of the running statistics">,
    Defaulted<"cumulative", Flag, "false", "Whether those that it owns weigh all batches alike">,
    Training]> {
  let summary = "Normalises each channel of `[batch, channels, ...]`";
  let description = [{
    In training, or without running statistics, it uses the batch's mean and biased variance, and a
    single value for each channel stops the step. Otherwise it uses the running statistics.

    The second and third results are the next running mean and unbiased variance, for `assign`. With
    a name it owns the buffers `NAME.running_mean`, `NAME.running_var` and
    `NAME.num_batches_tracked`, and each training step updates them.
  }];
  let example = [{%normal = batch_norm "norm" %image}];
  let maxResults = 3;
}

def Snn_LayerNormOp : Snn_NormalizingOp<"layer_norm", [Dims]> {
  let summary = "`(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axes";
  let example = [{%normal = layer_norm "norm" %x}];
}

def Snn_GroupNormOp : Snn_NormalizingOp<"group_norm", [
    Required<"groups", Count, "With one for each channel, this is instance normalisation">]> {
  let summary = "Normalises each group of channels in each row of `[batch, channels, ...]`";
  let example = [{%normal = group_norm "norm" %image, groups = 2}];
}

def Snn_RmsNormOp : Snn_Op<"rms_norm", ["x"], [Dims, Gain,
    Omittable<"eps", NonNegative, "By default the machine epsilon of `x`">, Frozen]> {
  let summary = "`x / sqrt(mean(x^2) + eps) * weight`, over the last axes";
  let example = [{%normal = rms_norm "norm" %x}];
  let named = "Optional";
}

def Snn_WeightNormOp : Snn_Op<"weight_norm", ["v", "g"], [
    Defaulted<"axis", Integer, "0", "The axis that the norm keeps. As in PyTorch, -1 keeps none">]> {
  let summary = "`v * g / norm(v)`, with one element of `g` for each norm";
  let example = "%weight = weight_norm %w, [1, 1, 2, 2]";
}

} // Normalisation

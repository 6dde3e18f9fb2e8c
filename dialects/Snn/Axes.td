// Ops that rearrange axes or work along them. Part of SnnOps.td.

let section = "Shapes" in {

def Snn_ConcatOp : Snn_Op<"concat", ["x"], [
    Defaulted<"axis", Integer, "-1", "The axis to join along, of fixed size">]> {
  let summary = "Joins tensors that agree on every other axis";
  let example = "%both = concat %x, %p";
  let repeats = true;
}

def Snn_SliceOp : Snn_Op<"slice", ["x"], [
    Defaulted<"axis", Integer, "-1", "The axis to cut, of fixed size">,
    Defaulted<"start", Integer, "0", "The first position to keep">,
    Omittable<"end", Integer, "The position after the last one to keep; by default the size">]> {
  let summary = "Takes the range `start:end` of one axis";
  let description = "Negative positions count from the end. The range may not be empty.";
  let example = "%middle = slice %x, start = 1, end = -1";
}

def Snn_ReshapeOp : Snn_Op<"reshape", ["x"], [
    Required<"shape", Sizes, "The result's shape; -1 stands for the size that fits">]> {
  let summary = "Regroups axes, in C order";
  let description = "`rows` and `time` must stay in order, and no element may move across them.";
  let example = "%squares = reshape %x, shape = [rows, 2, -1]";
}

def Snn_TransposeOp : Snn_Op<"transpose", ["x"], [
    Omittable<"axes", Axes, "The new order; by default the last two axes swap">]> {
  let summary = "Makes axis `axes[i]` of `x` axis `i` of the result";
  let example = "%columns = transpose %w, axes = [1, 0]";
}

} // Shapes

class Snn_ReductionOp<string mnemonic, string text> : Snn_Op<mnemonic, ["x"], [
    Omittable<"axes", Axes, "The axes to reduce; by default all">,
    Defaulted<"keepdims", Flag, "false", "Whether they stay, with size 1">]> {
  let summary = text;
  let example = "%r = " # mnemonic # " %x, axes = -1";
}

class Snn_NormalizingOp<string mnemonic, string text> : Snn_Op<mnemonic, ["x"], [
    Defaulted<"axis", Integer, "-1", "The axis to sum over">]> {
  let summary = text;
  let example = "%r = " # mnemonic # " %x";
}

let section = "Reductions" in {

def Snn_SumOp : Snn_ReductionOp<"sum", "Adds elements">;
def Snn_MeanOp : Snn_ReductionOp<"mean", "Averages elements">;
def Snn_MaxOp : Snn_ReductionOp<"max", "Takes the largest element. Ties split the gradient">;
def Snn_MinOp : Snn_ReductionOp<"min", "Takes the smallest element. Ties split the gradient">;
def Snn_SoftmaxOp : Snn_NormalizingOp<"softmax", "`exp(x) / sum(exp(x))`, without overflow">;
def Snn_LogSoftmaxOp : Snn_NormalizingOp<"log_softmax", "`x - log(sum(exp(x)))`, without overflow">;

} // Reductions

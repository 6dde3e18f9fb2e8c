// Ops that rearrange axes or work along them. Part of SnnOps.td.

let section = "Shapes" in {

def Snn_ConcatOp : Snn_Op<"concat", ["x"], [
    Defaulted<"axis", Integer, "-1", "The axis to join along, of fixed size">]> {
  let summary = "Joins tensors that agree on every other axis";
  let example = "%both = concat %x, %p";
  let repeats = true;
}

defvar Range = [
    Defaulted<"axis", Integer, "-1", "The axis to cut, of fixed size">,
    Defaulted<"start", Integer, "0", "The first position">,
    Omittable<"end", Integer, "The position after the last one; by default the size">,
    Defaulted<"step", Count, "1", "The distance between positions">];

def Snn_SliceOp : Snn_Op<"slice", ["x"], Range> {
  let summary = "Takes the range `start:end:step` of one axis";
  let description = "Negative positions count from the end. The range may not be empty.";
  let example = "%middle = slice %x, start = 1, end = -1";
}

def Snn_ReplaceSliceOp : Snn_Op<"replace_slice", ["x", "new"], Range> {
  let summary = "A copy of `x` with `new` broadcast into the range that `slice` takes";
  let example = "%r = replace_slice %x, 0, start = 1, step = 2";
}

def Snn_SelectOp : Snn_Op<"select", ["x"], [
    Defaulted<"axis", Integer, "-1", "The axis to remove, which may be `rows` or `time`">,
    Required<"index", Integer, "The position; a negative one counts from the end">]> {
  let summary = "Takes one position of an axis";
  let example = "%last = select %series, axis = 1, index = -1";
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

def Snn_ExpandOp : Snn_Op<"expand", ["x"], [
    Required<"shape", Sizes, "The result's shape; -1 keeps an axis as it is">]> {
  let summary = "Broadcasts to a shape";
  let example = "%copies = expand %w, shape = [rows, 4, 4]";
}

def Snn_TileOp : Snn_Op<"tile", ["x"], [
    Required<"repeats", Counts, "How many copies to make along each of the last axes">]> {
  let summary = "Joins copies of `x`, as `torch.tile` does";
  let example = "%twice = tile %x, repeats = [1, 2]";
}

def Snn_FlipOp : Snn_Op<"flip", ["x"], [Required<"axes", Axes, "The axes, of fixed size">]> {
  let summary = "Reverses the order of the elements along some axes";
  let example = "%mirrored = flip %x, axes = 1";
}

def Snn_RollOp : Snn_Op<"roll", ["x"], [
    Required<"shift", Integer, "How far elements move toward the end">,
    Defaulted<"axis", Integer, "-1", "The axis, of fixed size">]> {
  let summary = "Shifts elements along an axis, and brings those that leave back at its other end";
  let example = "%neighbours = roll %x, shift = -1";
}

def Snn_PadOp : Snn_Op<"pad", ["x"], [
    Required<"widths", Integers, "Before and after the last axis, then the one before, and so on">,
    Defaulted<"mode", Snn_ChoiceKind<["constant", "reflect", "replicate", "circular"]>, "constant",
              "What the new elements are">,
    Defaulted<"value", Operand, "0", "The constant, a scalar">]> {
  let summary = "Extends axes of fixed size, as `F.pad` does. A negative width cuts";
  let example = "%wider = pad %x, widths = [2, 0], mode = replicate";
}

} // Shapes

class Snn_ReductionOp<string mnemonic, string text, list<Snn_Setting> settings = [],
                      string operand = "%x"> : Snn_Op<mnemonic, ["x"], [
    Omittable<"axes", Axes, "The axes to reduce; by default all">,
    Defaulted<"keepdims", Flag, "false", "Whether they stay, with size 1">] # settings> {
  let summary = text;
  let example = "%r = " # mnemonic # " " # operand # ", axes = -1";
}

class Snn_SearchOp<string mnemonic, string text> : Snn_Op<mnemonic, ["x"], [
    Defaulted<"axis", Integer, "-1", "The axis to search">,
    Defaulted<"keepdims", Flag, "false", "Whether it stays, with size 1">]> {
  let summary = text;
  let example = "%r = " # mnemonic # " %x";
}

defvar Ties = Defaulted<"ties", Snn_ChoiceKind<["split", "first"]>, "split",
                        "Which of equal elements get the gradient">;
defvar Correction = Defaulted<"correction", Number, "1", "Taken from the count in the divisor">;

class Snn_AlongAxisOp<string mnemonic, string text> : Snn_Op<mnemonic, ["x"], [
    Defaulted<"axis", Integer, "-1", "The axis to work along">]> {
  let summary = text;
  let example = "%r = " # mnemonic # " %x";
}

let section = "Reductions" in {

def Snn_SumOp : Snn_ReductionOp<"sum", "Adds elements. The sum of bools is an i64">;
def Snn_ProdOp : Snn_ReductionOp<"prod", "Multiplies floats or i64s">;
def Snn_MeanOp : Snn_ReductionOp<"mean", "Averages elements">;
def Snn_VarOp : Snn_ReductionOp<"var", "`sum((x - mean(x))^2) / (count - correction)`", [Correction]>;
def Snn_StdOp : Snn_ReductionOp<"std", "The root of `var`. The slope at 0 is 0", [Correction]>;
def Snn_NormOp : Snn_ReductionOp<"norm", "`sum(abs(x)^p)^(1 / p)`. The slope at 0 is 0", [
    Defaulted<"p", Extended, "2", "At 0, it counts the elements that are not 0">]>;
def Snn_MaxOp : Snn_ReductionOp<"max", "Takes the largest element, of any type", [Ties]>;
def Snn_MinOp : Snn_ReductionOp<"min", "Takes the smallest element, of any type", [Ties]>;
def Snn_ArgmaxOp : Snn_SearchOp<"argmax", "The i64 position of the first NaN or largest element">;
def Snn_ArgminOp : Snn_SearchOp<"argmin", "The i64 position of the first NaN or smallest element">;
def Snn_AnyOp : Snn_ReductionOp<"any", "Whether any bool is true", [], "%mask">;
def Snn_AllOp : Snn_ReductionOp<"all", "Whether every bool is true", [], "%mask">;
def Snn_LogsumexpOp : Snn_ReductionOp<"logsumexp", "`log(sum(exp(x)))`, without overflow">;
def Snn_SoftmaxOp : Snn_AlongAxisOp<"softmax", "`exp(x) / sum(exp(x))`, without overflow">;
def Snn_LogSoftmaxOp : Snn_AlongAxisOp<"log_softmax", "`x - log(sum(exp(x)))`, without overflow">;
def Snn_CumsumOp : Snn_AlongAxisOp<"cumsum", "The sum up to each element, of floats or i64s">;
def Snn_CumprodOp : Snn_AlongAxisOp<"cumprod", "The product up to each element, of floats or i64s">;

} // Reductions

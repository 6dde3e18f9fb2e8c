// Ops that take positions as data. Part of SnnOps.td.

defvar Wrap = Defaulted<"wrap", Flag, "false", "Whether a negative index counts from the end">;

class Snn_ScatterLikeOp<string mnemonic, string text> : Snn_Op<mnemonic, ["x", "indices", "source"], [
    Defaulted<"axis", Integer, "-1", "The axis that the indices refer to">]> {
  let summary = text;
  let example = "%r = " # mnemonic # " %w, [[0], [2], [1], [3]], 1";
}

let section = "Indexing" in {

def Snn_GatherOp : Snn_Op<"gather", ["x", "indices"], [
    Defaulted<"axis", Integer, "-1", "The axis that the indices refer to">, Wrap]> {
  let summary = "`result[i, j] = x[i, indices[i, j]]`, and likewise for any axis";
  let description = [{
    Along the other axes the indices may be shorter than `x`, and an axis of size 1 in `x`
    broadcasts. So does one in the indices, if `x` has `rows` or `time` there. An index out of range
    stops the step, here and in the ops below.
  }];
  let example = "%r = gather %x, [[3, 0]]";
}

def Snn_IndexSelectOp : Snn_Op<"index_select", ["x", "indices"], [
    Defaulted<"axis", Integer, "0", "The axis that the indices' axes replace">, Wrap]> {
  let summary = "Takes the slice of `x` at each index";
  let example = "%r = index_select %w, %labels";
}

def Snn_ScatterOp : Snn_ScatterLikeOp<"scatter",
    "A copy of `x` with `x[i, indices[i, j]] = source[i, j]`, and likewise for any axis"> {
  let description = [{
    The source is a scalar, or is at least as large as the indices. Of equal indices, the last wins.
  }];
}

def Snn_ScatterAddOp : Snn_ScatterLikeOp<"scatter_add", "As `scatter`, with `+=`">;

def Snn_OneHotOp : Snn_Op<"one_hot", ["indices"], [
    Required<"classes", Count, "The size of the new last axis">]> {
  let summary = "Gives i64 zeros, with a 1 at each index";
  let example = "%r = one_hot %labels, classes = 4";
}

} // Indexing

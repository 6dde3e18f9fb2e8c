#ifndef SMALLNN_COMPILER_PASSES_TD
#define SMALLNN_COMPILER_PASSES_TD

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// From layers to primitives
//===----------------------------------------------------------------------===//

def SnnToPrim : Pass<"snn-to-prim", "mlir::ModuleOp"> {
  let summary = "Decomposes a model into slots and entries of primitives";
  let description = [{
    Infers every type and shape, and reports those that do not fit. Each entry gets only the ops
    and checks that it needs. Gradients stay `prim.grad`, and the update `prim.optimize`. A module
    that is already made of entries is left alone.
    Example: test/compiler/Conversion/SnnToPrim/entries.mlir
  }];
}

def ExpandOptimizer : Pass<"snn-expand-optimizer", "mlir::ModuleOp"> {
  let summary = "Replaces `prim.optimize` with its arithmetic and its state";
  let description = [{
    Runs after differentiation: a parameter whose gradient is `prim.unreached` gets no update, no
    state and no gradient slot. The `initialize` entry zeroes the new state.
    Example: test/compiler/Transforms/expand-optimizer.mlir
  }];
}

//===----------------------------------------------------------------------===//
// On primitives
//===----------------------------------------------------------------------===//

def Differentiate : Pass<"snn-differentiate", "mlir::ModuleOp"> {
  let summary = "Replaces each prim.grad with the primitives that compute it";
  let description = [{
    Works in program order, so gradients nest. A gradient that no differentiable path reaches
    becomes `prim.unreached`. Leaves no `prim.grad` and no `prim.stop_gradient`. An op on such a
    path that has no derivative rule is an error.
    Example: test/compiler/Autodiff/differentiate.mlir
  }];
}

def ExpandRandom : Pass<"snn-expand-random", "mlir::ModuleOp"> {
  let summary = "Replaces prim.random with a hash of each element's index";
  let description = [{
    The work for each element is in 32 bits, so a tensor's values repeat after 2^32 elements.
    Example: test/compiler/Transforms/expand-random.mlir
  }];
}

def ExpandComposites : Pass<"snn-expand-composites", "mlir::ModuleOp"> {
  let summary = "Spells sigmoid, softplus and binary cross-entropy with arith and math";
  let description = [{
    Also turns `prim.unreached` into zeros, so it runs after the optimizer is expanded.
    Example: test/compiler/Transforms/expand-composites.mlir
  }];
}

def Simplify : Pass<"snn-simplify", "mlir::ModuleOp"> {
  let summary = "Removes redundant work, and does the rest at the lowest rank";
  let description = [{
    Results may change by rounding and in the sign of a zero: the broadcast factors of a product
    are multiplied first, and a division by a broadcast may become a multiplication. Nothing assumes
    that values are finite, so `x * 0` stays.
    Example: test/compiler/Transforms/simplify.mlir
  }];
}

//===----------------------------------------------------------------------===//
// On kernels
//===----------------------------------------------------------------------===//

#endif

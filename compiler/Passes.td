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

//===----------------------------------------------------------------------===//
// On kernels
//===----------------------------------------------------------------------===//

#endif

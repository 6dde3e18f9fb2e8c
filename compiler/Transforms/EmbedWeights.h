#ifndef SMALLNN_COMPILER_TRANSFORMS_EMBEDWEIGHTS_H
#define SMALLNN_COMPILER_TRANSFORMS_EMBEDWEIGHTS_H

#include "compiler/Driver/Compile.h"
#include "mlir/IR/BuiltinOps.h"

namespace smallnn {

/// Puts a value for each parameter slot into differentiated primitives. In a module with no loss,
/// a slot that only `initialize` writes becomes a constant. Every other is initialised with it.
/// Example: test/tools/smallnnc/test_weights.py
mlir::LogicalResult embedWeights(mlir::ModuleOp module, const Weights &weights);

} // namespace smallnn

#endif

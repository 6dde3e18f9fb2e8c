#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_OPTIMIZERS_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_OPTIMIZERS_H

#include "compiler/Conversion/SnnToPrim/Declarations.h"

namespace smallnn::snn {

inline bool isOptimizer(mlir::Operation *op) {
  return mlir::isa<SgdOp, AdamOp, AdamWOp, RmspropOp>(op);
}

/// Declares an optimizer's numbers as hyperparameters, and gives all that `prim.optimize` needs to
/// know of it.
mlir::FailureOr<prim::OptimizeOp::Properties> declareOptimizer(mlir::Operation *op,
                                                               Declarations &declarations);

} // namespace smallnn::snn

#endif

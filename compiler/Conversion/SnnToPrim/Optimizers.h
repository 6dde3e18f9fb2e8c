#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_OPTIMIZERS_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_OPTIMIZERS_H

#include "compiler/Conversion/SnnToPrim/Declarations.h"

namespace smallnn::snn {

/// An optimizer op, and the parameters that it trains.
struct Group {
  mlir::Operation *op;
  /// All that `prim.optimize` needs to know of it.
  prim::OptimizeOp::Properties properties;
  /// Counts its steps.
  prim::SlotOp step;
  llvm::SmallVector<prim::SlotOp> parameters;
};

/// Checks that a model's optimizers go together.
mlir::LogicalResult checkOptimizers(llvm::ArrayRef<mlir::Operation *> ops);

/// Declares the optimizers' numbers as hyperparameters, and divides the model's parameters that are
/// not frozen among them.
mlir::FailureOr<llvm::SmallVector<Group, 1>> declareGroups(llvm::ArrayRef<mlir::Operation *> ops,
                                                           llvm::ArrayRef<prim::SlotOp> parameters,
                                                           Declarations &declarations);

} // namespace smallnn::snn

#endif

#ifndef SMALLNN_COMPILER_SCHEDULE_NESTBUILDER_H
#define SMALLNN_COMPILER_SCHEDULE_NESTBUILDER_H

#include "dialects/Kernel/KernelOps.h"
#include "mlir/IR/Builders.h"

namespace smallnn {

/// The indices of an access, with only the variables that they use.
struct Indices {
  Indices(llvm::ArrayRef<mlir::AffineExpr> indices, mlir::ValueRange candidates,
          mlir::MLIRContext *context);

  mlir::AffineMap map;
  llvm::SmallVector<mlir::Value> variables;
};

/// Writes nests. Its callbacks get the new loops' variables.
class NestBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// Declares a buffer at the top of the schedule that holds `user`.
  kernel::BufferOp temporary(mlir::Operation *user, kernel::BufferType type);

  kernel::NestOp nest(llvm::ArrayRef<prim::Extent> shape,
                      llvm::function_ref<void(mlir::ValueRange)> body);
  mlir::Value reduce(mlir::Type type, prim::Combiner combiner, llvm::ArrayRef<prim::Extent> shape,
                     llvm::function_ref<mlir::Value(mlir::ValueRange)> term);
  /// A nest that copies one buffer to another of its type.
  kernel::NestOp copy(mlir::Value from, mlir::Value to);

  mlir::Value load(mlir::Value buffer, mlir::AffineMap map, mlir::ValueRange variables);
  mlir::Value load(mlir::Value buffer, mlir::ValueRange indices);
  void store(mlir::Value value, mlir::Value buffer, mlir::ValueRange indices);
};

/// What a reduction starts from.
mlir::FloatAttr identityOf(prim::Combiner combiner, mlir::Type element);

/// One step of a reduction, on scalars or on vectors.
mlir::Value combine(mlir::ImplicitLocOpBuilder &builder, prim::Combiner combiner, mlir::Value total,
                    mlir::Value term);

} // namespace smallnn

#endif

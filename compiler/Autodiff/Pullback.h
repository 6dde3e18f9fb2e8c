#ifndef SMALLNN_COMPILER_AUTODIFF_PULLBACK_H
#define SMALLNN_COMPILER_AUTODIFF_PULLBACK_H

#include "dialects/Prim/Builder.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"

namespace smallnn::autodiff {

/// Carries gradients backwards through ops. A value that has no gradient yet has a symbolic zero,
/// for which nothing is built.
class Pullback {
public:
  /// Builds at `builder`'s insertion point, and only for `active` values.
  Pullback(const prim::Builder &builder, llvm::DenseSet<mlir::Value> &active)
      : b(builder), active(active) {}

  void accumulate(mlir::Value value, mlir::Value gradient);
  /// Null for a symbolic zero.
  mlir::Value gradientOf(mlir::Value value) const { return gradients.lookup(value); }

  /// Goes through the ops of `block` that come before `end`, last first.
  mlir::LogicalResult propagate(mlir::Block *block, mlir::Block::iterator end);

  /// Replaces each scan that was passed through with its version that saves what the gradient
  /// needs. This comes last because it invalidates their results.
  void replaceScans();

private:
  mlir::LogicalResult applyRules(mlir::Operation *op);
  mlir::LogicalResult reverseScan(prim::ScanOp scan);
  mlir::Value gradientOrZeros(mlir::Value value);

  prim::Builder b;
  llvm::DenseSet<mlir::Value> &active;
  llvm::MapVector<mlir::Value, mlir::Value> gradients;
  llvm::SmallVector<std::pair<prim::ScanOp, prim::ScanOp>> replacedScans;
};

} // namespace smallnn::autodiff

#endif

#ifndef SMALLNN_COMPILER_TRANSFORMS_STACKING_H
#define SMALLNN_COMPILER_TRANSFORMS_STACKING_H

#include "dialects/Prim/Builder.h"

namespace smallnn {

/// Computes values of a scan's body outside the scan, for all iterations at once.
class Stacker {
public:
  /// Builds at `builder`'s insertion point.
  Stacker(const prim::Builder &builder, prim::ScanOp scan);

  /// Whether `stack` can go through `op` to its operands.
  static bool canStack(mlir::Operation *op);
  /// Whether `sum` can.
  static bool canSum(mlir::Operation *op);

  /// Says that `sequence` holds each iteration's `value`.
  void define(mlir::Value value, mlir::Value sequence) { sequences[value] = sequence; }
  /// Each iteration's `value`, along a new first axis.
  mlir::Value stack(mlir::Value value);
  /// The sum of each iteration's `value`.
  mlir::Value sum(mlir::Value value);

private:
  bool isInside(mlir::Value value) const { return value.getParentBlock() == body; }
  mlir::Value stackResult(mlir::Operation *op);
  mlir::Value contract(prim::ContractOp op, bool sumsIterations);
  prim::Shape stackedShape(mlir::Value value) const {
    return prim::shapeOf(prim::sequenceType(length, value.getType()));
  }

  prim::Builder b;
  mlir::Block *body;
  prim::Extent length;
  llvm::DenseMap<mlir::Value, mlir::Value> sequences;
  llvm::DenseMap<mlir::Value, mlir::Value> sums;
};

} // namespace smallnn

#endif

#ifndef SMALLNN_COMPILER_ANALYSIS_NESTLOOPS_H
#define SMALLNN_COMPILER_ANALYSIS_NESTLOOPS_H

#include "dialects/Kernel/KernelOps.h"

namespace smallnn {

/// The extent that a loop is assumed to have when a batch, or a tile, has `rows` rows.
int64_t assumedExtent(prim::Extent extent, int64_t rows);
int64_t assumedPoints(llvm::ArrayRef<prim::Extent> shape, int64_t rows);

/// How often the loops around `op` are assumed to run it.
int64_t assumedTrips(mlir::Operation *op, int64_t rows);

/// Whether `op` takes a polynomial or a library call, and not an instruction.
bool isTranscendental(mlir::Operation *op);

/// How a nest maps onto registers. Axes are numbered as in `NestLoops`.
struct RegisterPlan {
  /// The nest's axis that its vectors run along, if it uses vectors.
  std::optional<int64_t> laneAxis;
  /// The reduction's axis that the reduction's vectors run along instead, as in a dot product.
  std::optional<int64_t> dotAxis;
  int64_t lanes = 1;
  int64_t dotLanes = 1;
  /// For each of the nest's axes.
  llvm::SmallVector<int64_t> block;

  static RegisterPlan of(kernel::NestOp nest);
  void applyTo(kernel::NestOp nest) const;
};

/// The loops of a nest and then those of its reduction, and which of them each value varies with.
class NestLoops {
public:
  explicit NestLoops(kernel::NestOp nest);

  bool variesWith(mlir::Value value, int64_t axis) const { return axesOf(value) >> axis & 1; }
  /// One bit for each axis.
  uint64_t axesOf(mlir::Value value) const { return axes.lookup(value); }
  int64_t axisOf(mlir::Value variable) const { return llvm::countr_zero(axesOf(variable)); }
  /// For one of these variables, or that of a `kernel.loop`.
  bool runsOverRows(mlir::Value variable) const;

  /// The nest's own axes, outermost first.
  llvm::SmallVector<int64_t> order(std::optional<int64_t> laneAxis) const;
  /// The reduction's axes, outermost first, so the one with lanes is last.
  llvm::SmallVector<int64_t> reductionOrder(std::optional<int64_t> dotAxis) const;

  /// As in "[rows, 8] sum over [32]", which inside a loop may follow "time x ".
  std::string describe() const;

  kernel::NestOp nest;
  kernel::ReduceOp reduction;
  /// The number of the nest's own axes.
  int64_t rank;
  prim::Shape extents;
  llvm::SmallVector<mlir::Value> variables;

private:
  llvm::DenseMap<mlir::Value, uint64_t> axes;
};

/// The line of the model that `op` comes from, or 0.
unsigned lineOf(mlir::Operation *op);

} // namespace smallnn

#endif

#ifndef SMALLNN_COMPILER_ANALYSIS_THREADPLAN_H
#define SMALLNN_COMPILER_ANALYSIS_THREADPLAN_H

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/NestLoops.h"

namespace smallnn {

inline constexpr int64_t kWarpThreads = 32;

/// How a nest maps onto a worker's threads: its `block` and its `#kernel.threads`, which documents
/// the fields. Axes are numbered as in `NestLoops`.
struct ThreadPlan {
  /// A point for each thread, if the nest has no plan yet.
  static ThreadPlan of(kernel::NestOp nest);
  void applyTo(kernel::NestOp nest) const;

  /// The nest's own axes, from the one that neighbouring threads differ in.
  llvm::SmallVector<int64_t> order() const;
  /// The points along one of the nest's axes that the sharers of a reduction have together.
  int64_t groupPoints(int64_t axis) const;

  llvm::SmallVector<int64_t> block;
  llvm::SmallVector<int64_t> runs;
  int64_t fastestAxis = 0;
  int64_t sharers = 1;
  int64_t sharedAxis = 0;
  int64_t unroll = 1;
  int64_t firstWarp = 0;
  bool scattersWarps = false;
  bool usesTensorCores = false;
};

/// Points that are neighbours along a loop axis, and one aligned vector in memory.
struct Run {
  int64_t axis;
  int64_t length;
};

/// The longest run that one instruction can load or store for `access`, if any.
std::optional<Run> longestRun(const Access &access, const NestLoops &loops);

/// The two factors of a matrix product: the one that varies with the nest's first axis, and the one
/// that varies with its second. None if the nest is anything else.
std::optional<std::pair<mlir::Value, mlir::Value>> matrixFactors(const NestLoops &loops);

/// Whether one thread does all of `op`.
bool isSingleThreaded(mlir::Operation *op);

} // namespace smallnn

#endif

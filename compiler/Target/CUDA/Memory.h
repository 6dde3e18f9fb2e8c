#ifndef SMALLNN_COMPILER_TARGET_CUDA_MEMORY_H
#define SMALLNN_COMPILER_TARGET_CUDA_MEMORY_H

#include "dialects/Kernel/KernelOps.h"

namespace smallnn::cuda {

/// A number times some of the call's sizes, with `rows` for its longest step.
struct Term {
  int64_t factor;
  llvm::SmallVector<prim::Symbol, 2> symbols;

  Term times(prim::Extent extent) const;
  /// In a kernel; 64 bits wide if it has symbols.
  std::string spell(llvm::StringRef rows = "launch.batch_rows",
                    llvm::StringRef workers = "gridDim.x") const;
};

/// A part of the workspace. Each starts where the one before it ends.
struct Region {
  std::string name;
  llvm::SmallVector<Term, 2> bytes;
};

/// Where one schedule's buffers lie: in the caller's arrays, in shared memory or in the workspace.
/// It spells that in the variables which a schedule's function declares.
class Memory {
public:
  explicit Memory(kernel::ScheduleOp schedule);

  llvm::ArrayRef<Region> workspace() const { return regions; }
  /// The first byte of this worker's copy of a temporary; of the first worker's, for a partial one.
  std::string start(kernel::BufferOp buffer) const;
  /// The region that a temporary has to itself, or null.
  const Region *regionOf(mlir::Value buffer) const;
  /// The first byte of a region, without the names of those before it.
  std::string start(const Region &region, llvm::StringRef rows, llvm::StringRef workers) const;
  /// The elements between neighbours along each axis.
  llvm::SmallVector<std::string> strides(mlir::Value buffer) const;

  /// The region with a `Fault` for each thread, if the schedule has checks.
  static constexpr std::string_view kFaults = "faults";

private:
  /// The bytes from one worker's copy of a temporary to the next one's.
  Term workerStride(kernel::BufferOp buffer) const;

  kernel::ScheduleOp schedule;
  llvm::SmallVector<Region> regions;
  llvm::DenseMap<mlir::Operation *, size_t> ownRegion;
};

} // namespace smallnn::cuda

#endif

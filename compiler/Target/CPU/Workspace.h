#ifndef SMALLNN_COMPILER_TARGET_CPU_WORKSPACE_H
#define SMALLNN_COMPILER_TARGET_CPU_WORKSPACE_H

#include "compiler/Analysis/Layout.h"
#include "compiler/Target/CPU/Frame.h"

namespace smallnn::cpu {

/// The offsets of one call's workspace: the shared part, then each worker's fault record and part,
/// then the buffers that are sized at run time.
class Workspace {
public:
  /// `frame` gives the call's sizes, with `batchRows` for its longest step.
  Workspace(CodeBuilder &builder, kernel::ScheduleOp schedule, const Frame &frame);

  /// The strides of a buffer's axes and its whole size, in bytes, if `rows` has `rowCount` places.
  std::pair<llvm::SmallVector<Index>, Index> measure(const Layout &layout, Index rowCount) const;
  Index faultOffset(Index worker) const;
  View view(kernel::BufferOp buffer, mlir::Value start, const Frame &user) const;
  /// The whole size, or INT64_MAX where computing that may have overflowed.
  mlir::Value saturatedBytes(kernel::ScheduleOp schedule) const;

  /// Of `Frame::positions`.
  Index positionsOffset;

private:
  struct Placement {
    Index offset;
    Index workerStride;
    Index tileStride;
  };

  CodeBuilder &builder;
  Frame frame;
  Index bytes;
  int64_t sharedBytes;
  int64_t workerStride;
  llvm::DenseMap<mlir::Value, Placement> placements;
};

} // namespace smallnn::cpu

#endif

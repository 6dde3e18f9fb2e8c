// Which of the caller's rows a tile works on.
#ifndef SMALLNN_COMPILER_TARGET_CPU_ROWORDER_H
#define SMALLNN_COMPILER_TARGET_CPU_ROWORDER_H

#include "compiler/Target/CPU/Frame.h"
#include "dialects/Kernel/KernelOps.h"

namespace smallnn::cpu {

/// Where a step's batch lies in the call.
struct Batch {
  /// The call's `order`, which may be null at run time.
  mlir::Value order;
  Index start;
};

/// Fills `frame.rowTable` for as many places as the longest block of rows in `scope` can touch.
void fillRowTable(CodeBuilder &builder, mlir::Operation *scope, const Frame &frame,
                  const Batch &batch);

/// Writes the positions `[begin, end)` to the same places of `frame.positions`, longest first.
/// `lengths` is the caller's array. `counts` has room for `kLengthClasses` i64.
void sortByLength(CodeBuilder &builder, const Frame &frame, const Batch &batch, mlir::Value lengths,
                  mlir::Value counts, Index begin, Index end);

inline constexpr int64_t kLengthClasses = 64;

} // namespace smallnn::cpu

#endif

#ifndef SMALLNN_COMPILER_ANALYSIS_LAYOUT_H
#define SMALLNN_COMPILER_ANALYSIS_LAYOUT_H

#include "dialects/Kernel/KernelOps.h"

namespace smallnn {

/// Where a buffer's elements lie, as its defining op and its schedule state it.
struct Layout {
  explicit Layout(mlir::Value buffer);

  /// The axis whose neighbouring elements are neighbours in memory.
  std::optional<int64_t> contiguousAxis() const;
  /// The bytes between neighbours along `axis`, unless that depends on a run-time size.
  std::optional<int64_t> strideBytes(int64_t axis) const;
  /// The bytes of one copy, unless that depends on a run-time size.
  std::optional<int64_t> bytes() const;

  /// The type in memory, which for a bool is wider.
  mlir::Type storedType;
  int64_t elementBytes;
  /// The room along each axis, padding included.
  prim::Shape sizes;
  /// The axes, innermost first. A `workers` axis is not among them: it chooses a copy.
  llvm::SmallVector<int64_t> order;
  std::optional<int64_t> scatteredAxis;
};

} // namespace smallnn

#endif

// Sizes and names of the types in the public headers.
#ifndef SMALLNN_RUNTIME_SUPPORT_TENSOR_H
#define SMALLNN_RUNTIME_SUPPORT_TENSOR_H

#include "smallnn/smallnn.h"

#include <fmt/core.h>

#include <optional>
#include <span>

namespace smallnn::runtime {

/// Formats as "[rows, 784]".
struct Shape : std::span<const int64_t> {
  using span::span;
  Shape(span extents) : span(extents) {}
  Shape(const snn_slot &slot) : span(slot.shape, slot.rank) {}
  Shape(const snn_tensor &tensor) : span(tensor.shape, tensor.rank) {}
};

constexpr size_t elementBytes(int32_t dtype) {
  return dtype == SNN_BOOL ? 1 : dtype == SNN_F32 ? 4 : 8;
}

/// The size of an array, unless an extent is negative or the size is beyond any address space.
std::optional<size_t> checkedBytes(Shape shape, size_t elementBytes);

/// The product of the extents of an array that exists.
size_t elementCount(Shape shape);

inline size_t tensorBytes(const snn_tensor &tensor) {
  return elementCount(tensor) * elementBytes(tensor.dtype);
}

/// An element, counted in C order.
double elementAt(const snn_tensor &tensor, size_t index);

/// The axis of `slot` whose extent is SNN_ROWS.
std::optional<size_t> rowAxis(const snn_slot &slot);

/// An array seen as [outer, rows, inner]. One without rows has a single row.
struct RowLayout {
  size_t outer;
  size_t rows;
  size_t inner;
};

RowLayout rowLayout(const snn_slot &slot, const snn_tensor &tensor);

constexpr bool isUsedBy(const snn_slot &slot, snn_entry entry) {
  return ((slot.entries >> entry) & 1) != 0;
}

inline std::span<const snn_slot> slotsOf(const snn_artifact &artifact) {
  return {artifact.slots, static_cast<size_t>(artifact.slot_count)};
}

const char *dtypeName(int32_t dtype);
const char *roleName(int32_t role);

/// The slot with this role and name, or an error that lists the names there are.
snn_status findSlot(const snn_artifact &artifact, snn_role role, const char *name,
                    const snn_slot *&found, snn_error *error);

} // namespace smallnn::runtime

template <>
struct fmt::formatter<smallnn::runtime::Shape> {
  static constexpr auto parse(format_parse_context &context) { return context.begin(); }
  static appender format(smallnn::runtime::Shape shape, format_context &context);
};

#endif

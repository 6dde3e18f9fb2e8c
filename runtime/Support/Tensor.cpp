#include "runtime/Support/Tensor.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <numeric>

namespace smallnn::runtime {
namespace {

const char *nameAt(std::span<const char *const> names, size_t index) {
  return index < names.size() ? names[index] : "unknown";
}

/// Formats as the names of the artifact's slots with one role.
struct SlotNames {
  const snn_artifact &artifact;
  snn_role role;
};

} // namespace
} // namespace smallnn::runtime

template <>
struct fmt::formatter<smallnn::runtime::SlotNames> {
  static constexpr auto parse(format_parse_context &context) { return context.begin(); }
  static appender format(smallnn::runtime::SlotNames names, format_context &context) {
    constexpr int kMaxListed = 12;
    appender out = context.out();
    int count = 0;
    for (const snn_slot &slot : smallnn::runtime::slotsOf(names.artifact))
      if (slot.role == names.role && ++count <= kMaxListed)
        out = fmt::format_to(out, "{}'{}'", count > 1 ? ", " : "", slot.name);
    if (count > kMaxListed)
      return fmt::format_to(out, " and {} more", count - kMaxListed);
    return count == 0 ? fmt::format_to(out, "none") : out;
  }
};

fmt::appender fmt::formatter<smallnn::runtime::Shape>::format(smallnn::runtime::Shape shape,
                                                              format_context &context) {
  appender out = fmt::format_to(context.out(), "[");
  const char *separator = "";
  for (const int64_t extent : shape) {
    if (extent == SNN_ROWS || extent == SNN_TIME)
      out = fmt::format_to(out, "{}{}", separator, extent == SNN_ROWS ? "rows" : "time");
    else
      out = fmt::format_to(out, "{}{}", separator, extent);
    separator = ", ";
  }
  return fmt::format_to(out, "]");
}

namespace smallnn::runtime {

std::optional<size_t> checkedBytes(Shape shape, size_t elementBytes) {
  // Low enough that callers can add sizes without a further check.
  constexpr size_t kMaxBytes = size_t{1} << 48;
  size_t bytes = elementBytes;
  for (const int64_t extent : shape)
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes) || bytes > kMaxBytes)
      return std::nullopt;
  return bytes;
}

size_t elementCount(Shape shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>());
}

double elementAt(const snn_tensor &tensor, size_t index) {
  switch (tensor.dtype) {
  case SNN_F32:
    return static_cast<const float *>(tensor.data)[index];
  case SNN_F64:
    return static_cast<const double *>(tensor.data)[index];
  case SNN_I64:
    return static_cast<double>(static_cast<const int64_t *>(tensor.data)[index]);
  case SNN_BOOL:
    break;
  }
  return static_cast<const uint8_t *>(tensor.data)[index];
}

std::optional<size_t> rowAxis(const snn_slot &slot) {
  const Shape shape(slot);
  const auto axis = std::ranges::find(shape, SNN_ROWS);
  return axis == shape.end() ? std::nullopt : std::optional<size_t>(axis - shape.begin());
}

RowLayout rowLayout(const snn_slot &slot, const snn_tensor &tensor) {
  const Shape shape(tensor);
  const std::optional<size_t> axis = rowAxis(slot);
  if (!axis)
    return {1, 1, elementCount(shape)};
  return {elementCount(shape.first(*axis)), static_cast<size_t>(shape[*axis]),
          elementCount(shape.subspan(*axis + 1))};
}

const char *dtypeName(int32_t dtype) {
  static constexpr std::array kNames = {"f32", "f64", "i64", "bool"};
  return nameAt(kNames, dtype);
}

const char *roleName(int32_t role) {
  static constexpr std::array kNames = {"input", "output",         "parameter", "gradient",
                                        "state", "hyperparameter", "seed",      "loss sum"};
  return nameAt(kNames, role);
}

snn_status findSlot(const snn_artifact &artifact, snn_role role, const char *name,
                    const snn_slot *&found, snn_error *error) {
  if (!name)
    return fail(error, SNN_BAD_ARGUMENT, "the {}'s name is NULL", roleName(role));
  for (const snn_slot &slot : slotsOf(artifact)) {
    if (slot.role == role && std::strcmp(slot.name, name) == 0) {
      found = &slot;
      return SNN_OK;
    }
  }
  return fail(error, SNN_BAD_ARGUMENT, "the model has no {} '{}'; it has {}", roleName(role), name,
              SlotNames{artifact, role});
}

} // namespace smallnn::runtime

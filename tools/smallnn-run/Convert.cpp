#include "tools/smallnn-run/Convert.h"

#include "runtime/Support/Float16.h"
#include "runtime/Support/Tensor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace smallnn::run {
namespace {

using namespace runtime;

constexpr size_t kChunkElements = size_t{1} << 14;

/// Follows a file in Fortran order, where the first axis runs fastest, and gives each element's
/// place in C order.
class FortranWalk {
public:
  explicit FortranWalk(Shape shape) {
    size_t stride = elementCount(shape);
    for (const int64_t extent : shape)
      if (extent > 1)
        axes.push_back({static_cast<size_t>(extent), stride /= extent});
  }

  size_t next() {
    const size_t current = place;
    for (Axis &axis : axes) {
      place += axis.stride;
      if (++axis.index < axis.extent)
        break;
      place -= axis.extent * axis.stride;
      axis.index = 0;
    }
    return current;
  }

private:
  struct Axis {
    size_t extent;
    size_t stride;
    size_t index = 0;
  };

  std::vector<Axis> axes;
  size_t place = 0;
};

template <typename To, typename From>
bool keepsMeaning(From value) {
  if constexpr (std::is_same_v<To, bool>)
    return value == 0 || value == 1;
  else if constexpr (std::is_floating_point_v<To>)
    return std::abs(static_cast<double>(value)) <= std::numeric_limits<To>::max();
  else if constexpr (std::is_integral_v<From>)
    return std::in_range<To>(value);
  else
    return value >= -0x1p63 && value < 0x1p63 && value == std::trunc(value);
}

snn_status refuse(double value, size_t place, Shape shape, snn_dtype dtype, snn_error *error) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; place /= shape[axis])
    index[axis] = static_cast<int64_t>(place % shape[axis]);
  if (!std::isfinite(value))
    return fail(error, SNN_BAD_DATA, "element {} is {}; data must be finite", Shape(index),
                std::isnan(value) ? "NaN" : "infinite");
  return fail(error, SNN_BAD_DATA, "element {} is {}, which the model's {} cannot hold",
              Shape(index), value, dtypeName(dtype));
}

template <typename From, typename To>
snn_status convert(const File &file, const NpyHeader &header, snn_dtype dtype, To *array,
                   snn_error *error) {
  using Value = std::conditional_t<std::is_arithmetic_v<From>, From, double>;
  const size_t count = elementCount(header.shape);
  FortranWalk walk(header.shape);
  std::vector<From> chunk;
  for (size_t first = 0; first < count; first += chunk.size()) {
    chunk.resize(std::min(kChunkElements, count - first));
    const std::span bytes = std::as_writable_bytes(std::span(chunk));
    if (snn_status status = file.read(bytes, error))
      return status;
    if (header.bigEndian)
      for (size_t offset = 0; offset < bytes.size(); offset += sizeof(From))
        std::ranges::reverse(bytes.subspan(offset, sizeof(From)));
    for (size_t i = 0; i < chunk.size(); ++i) {
      const size_t place = header.fortranOrder ? walk.next() : first + i;
      const auto value = static_cast<Value>(chunk[i]);
      if (!keepsMeaning<To>(value))
        return refuse(static_cast<double>(value), place, header.shape, dtype, error);
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8_t here is a number.
      array[place] = static_cast<To>(value);
    }
  }
  return SNN_OK;
}

/// Converts from whichever of the types `From` has the size that the header gives.
template <typename... From, typename To>
snn_status convertOneOf(const File &file, const NpyHeader &header, snn_dtype dtype, To *array,
                        snn_error *error) {
  snn_status status = SNN_OK;
  ((sizeof(From) == header.elementBytes ? status = convert<From>(file, header, dtype, array, error)
                                        : status),
   ...);
  return status;
}

template <typename To>
snn_status convertTo(const File &file, const NpyHeader &header, snn_dtype dtype, To *array,
                     snn_error *error) {
  if (header.kind == 'f')
    return convertOneOf<Float16, float, double>(file, header, dtype, array, error);
  if (header.kind == 'i')
    return convertOneOf<int8_t, int16_t, int32_t, int64_t>(file, header, dtype, array, error);
  return convertOneOf<uint8_t, uint16_t, uint32_t, uint64_t>(file, header, dtype, array, error);
}

} // namespace

snn_status readElements(const File &file, const NpyHeader &header, snn_dtype dtype, void *array,
                        snn_error *error) {
  switch (dtype) {
  case SNN_F32:
    return convertTo(file, header, dtype, static_cast<float *>(array), error);
  case SNN_F64:
    return convertTo(file, header, dtype, static_cast<double *>(array), error);
  case SNN_I64:
    return convertTo(file, header, dtype, static_cast<int64_t *>(array), error);
  case SNN_BOOL:
    break;
  }
  return convertTo(file, header, dtype, static_cast<bool *>(array), error);
}

} // namespace smallnn::run

// PyTorch's tensors, through DLPack's table of C functions and without linking to PyTorch.
#ifndef SMALLNN_PYTHON_NATIVE_TORCH_H
#define SMALLNN_PYTHON_NATIVE_TORCH_H

#include "smallnn/smallnn.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <optional>
#include <span>
#include <vector>

namespace smallnn::python {

namespace nb = nanobind;

/// Where a tensor's elements lie. It is valid until Python next changes the tensor.
struct View : nb::dlpack::dltensor {
  [[nodiscard]] std::span<const int64_t> extents() const {
    return {shape, static_cast<size_t>(ndim)};
  }
  [[nodiscard]] std::byte *begin() const { return static_cast<std::byte *>(data) + byte_offset; }
  [[nodiscard]] bool isOnCuda() const { return device.device_type == nb::device::cuda::value; }
  /// Whether compiled code can take it as an array of `type`.
  [[nodiscard]] bool isPlain(snn_dtype type) const;
};

/// Nothing for a tensor that DLPack cannot describe, such as a sparse one.
std::optional<View> viewOf(nb::handle tensor);
/// Throws where `viewOf` gives nothing.
View requireView(nb::handle tensor);

/// The addresses from a tensor's first element to its last.
struct Range {
  Range() = default;
  explicit Range(const View &view);

  [[nodiscard]] bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
  bool operator==(const Range &) const = default;

  const std::byte *begin = nullptr;
  const std::byte *end = nullptr;
};

/// What recorded code may depend on, of a tensor whose values it reads at run time.
class TensorKind {
public:
  explicit TensorKind(nb::handle tensor);

  /// If `rows` is not 0, it stands in for the first extent of `tensor`.
  [[nodiscard]] bool describes(nb::handle tensor, const View &view, int64_t rows = 0) const;

private:
  enum class Autograd : uint8_t { Off, Leaf, Result };
  static Autograd autogradOf(nb::handle tensor);

  nb::dlpack::dtype dtype;
  nb::dlpack::device device;
  std::vector<int64_t> shape;
  Autograd autograd;
};

bool isTensor(nb::handle object);
bool isNumpyArray(nb::handle object);
/// Whether `a` is `b`, or an equal number, string or the like of the same type.
bool isSameValue(nb::handle a, nb::handle b);
bool hasGradientHooks(nb::handle tensor);

/// Shares the array's memory where it can.
nb::object fromNumpy(nb::handle array);
/// A contiguous copy.
nb::object plainCopy(nb::handle tensor, snn_dtype type);
/// Makes autograd refuse a graph that saved one of these tensors.
void markChanged(nb::handle tensors);
/// From PyTorch's default generator.
uint64_t drawSeed();
void *currentStream(int32_t gpu);

/// Throws a smallnn.Error.
[[noreturn]] void refuse(const std::string &message);

/// Looks up all that the functions above need.
void importTorch();

} // namespace smallnn::python

#endif

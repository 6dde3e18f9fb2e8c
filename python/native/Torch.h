// PyTorch's tensors, through its stable C functions and without linking to it.
#ifndef SMALLNN_PYTHON_NATIVE_TORCH_H
#define SMALLNN_PYTHON_NATIVE_TORCH_H

#include "smallnn/smallnn.h"

#include <nanobind/nanobind.h>

#include <optional>
#include <span>
#include <vector>

namespace smallnn::python {

namespace nb = nanobind;

/// Where a tensor's elements lie. It is valid until Python next changes the tensor.
struct View {
  /// Whether compiled code can take it as an array of `type`.
  [[nodiscard]] bool isPlain(snn_dtype type) const;
  [[nodiscard]] bool isOnCuda() const;

  std::byte *data;
  std::span<const int64_t> shape;
  const int64_t *strides;
  /// PyTorch's numbers for these.
  int32_t dtype;
  int32_t deviceType;
  int32_t deviceIndex;
  /// PyTorch negates some views lazily, so their memory has the other sign.
  bool isNegated;
};

/// Nothing for what is not a dense tensor.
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

  /// If `rows` is not 0, it stands in for the view's first extent.
  [[nodiscard]] bool describes(nb::handle tensor, const View &view, int64_t rows = 0) const;
  /// A new, contiguous tensor of this type, device and shape.
  [[nodiscard]] nb::object allocate() const;

private:
  /// Its pointers are stale.
  View recorded;
  std::vector<int64_t> shape;
  /// Those of a contiguous tensor.
  std::vector<int64_t> strides;
  bool requiresGrad;
};

/// A tensor of the optimizer's. Most of a step's tensors are, and PyTorch changes only their
/// values, so one call tells whether it is as it was. The tensor must outlive this.
class StateTensor {
public:
  explicit StateTensor(nb::handle tensor);

  [[nodiscard]] bool hasMoved() const;
  [[nodiscard]] nb::handle object() const { return tensor; }
  [[nodiscard]] const View &view() const { return recorded; }

private:
  nb::handle tensor;
  /// Keeps the memory, so that its address cannot be reused, and the view's shape.
  nb::object alias;
  View recorded;
};

bool isTensor(nb::handle object);
bool isNumpyArray(nb::handle object);
/// Whether they are equal numbers, strings or the like, of one type.
bool isEqualValue(nb::handle a, nb::handle b);
inline bool isSameValue(nb::handle a, nb::handle b) { return a.is(b) || isEqualValue(a, b); }
bool hasGradientHooks(nb::handle tensor);

/// Shares the array's memory where it can.
nb::object fromNumpy(nb::handle array);
/// A contiguous copy.
nb::object plainCopy(nb::handle tensor, snn_dtype type);
/// Makes autograd refuse a graph that saved this tensor.
void markChanged(nb::handle tensor);
/// From PyTorch's default generator.
uint64_t drawSeed();
void *currentStream(int32_t gpu);

/// Throws a smallnn.Error, unless an exception is set already: that is then the cause.
[[noreturn]] void refuse(const std::string &message);

/// Looks up all that the functions above need.
void importTorch();

} // namespace smallnn::python

#endif

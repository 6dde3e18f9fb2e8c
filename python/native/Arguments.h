#ifndef SMALLNN_PYTHON_NATIVE_ARGUMENTS_H
#define SMALLNN_PYTHON_NATIVE_ARGUMENTS_H

#include "python/native/Torch.h"

#include <array>
#include <memory_resource>

namespace smallnn::python {

/// A call's arguments, taken apart in the order of smallnn/capture/trees.py.
class Arguments {
public:
  /// A container's type and size, a dict's key, or a leaf's type.
  struct Token {
    nb::object object;
    size_t size = 0;

    bool operator==(const Token &other) const {
      return size == other.size && isSameValue(object, other.object);
    }
  };

  struct Leaf {
    nb::object given;
    /// Filled in on first use, since most calls ignore some of their fields.
    nb::object tensor;
    std::optional<View> view;
  };

  /// `keywords` may be null.
  Arguments(nb::handle positional, nb::handle keywords);

  /// For lists that last as long as the call. It spares a usual call the heap.
  [[nodiscard]] std::pmr::memory_resource *scratch() { return &arena; }

  [[nodiscard]] std::span<const Token> structure() const { return tokens; }
  [[nodiscard]] nb::handle operator[](size_t index) const { return leaves[index].given; }
  /// The leaf must be a tensor or a NumPy array.
  const Leaf &asTensor(size_t index);
  [[nodiscard]] nb::list allLeaves() const;

  /// The first extent of the arrays that have one. They must agree.
  [[nodiscard]] int64_t rows() const;

private:
  void add(nb::handle tree, int depth);

  std::array<std::byte, 8192> room;
  std::pmr::monotonic_buffer_resource arena{room.data(), room.size()};
  std::pmr::vector<Token> tokens{&arena};
  std::pmr::vector<Leaf> leaves{&arena};
};

} // namespace smallnn::python

#endif

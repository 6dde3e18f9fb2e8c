#ifndef SMALLNN_RUNTIME_SUPPORT_BUFFER_H
#define SMALLNN_RUNTIME_SUPPORT_BUFFER_H

#include "runtime/Support/Error.h"

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>

namespace smallnn::runtime {

constexpr size_t kCacheLineBytes = 64;

/// An array of trivial elements that starts on a cache line, and whose allocation is checked.
template <typename T>
class Buffer {
public:
  /// Allocates only at first and to pass the largest size so far; then every element becomes zero.
  /// A failure leaves the buffer empty.
  snn_status resize(size_t newCount, snn_error *error) {
    if (!block || newCount > capacity)
      if (snn_status status = allocate(newCount, error))
        return status;
    count = newCount;
    return SNN_OK;
  }

  [[nodiscard]] T *data() const { return elements; }
  [[nodiscard]] size_t size() const { return count; }
  [[nodiscard]] T *begin() const { return elements; }
  [[nodiscard]] T *end() const { return elements + count; }
  T &operator[](size_t index) const { return elements[index]; }

private:
  struct Free {
    void operator()(void *block) const { std::free(block); }
  };

  snn_status allocate(size_t newCount, snn_error *error) {
    *this = {};
    // calloc leaves large blocks untouched, so what is never used takes no memory.
    size_t space = 0;
    if (!__builtin_mul_overflow(newCount, sizeof(T), &space) &&
        !__builtin_add_overflow(space, kCacheLineBytes, &space))
      block.reset(std::calloc(space, 1));
    if (!block)
      return fail(error, SNN_NO_MEMORY, "out of memory: cannot allocate {:.0f} bytes",
                  static_cast<double>(newCount) * sizeof(T));
    void *start = block.get();
    elements = static_cast<T *>(std::align(kCacheLineBytes, newCount * sizeof(T), start, space));
    capacity = newCount;
    return SNN_OK;
  }

  std::unique_ptr<void, Free> block;
  T *elements = nullptr;
  size_t count = 0;
  size_t capacity = 0;
};

} // namespace smallnn::runtime

#endif

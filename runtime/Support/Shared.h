#ifndef SMALLNN_RUNTIME_SUPPORT_SHARED_H
#define SMALLNN_RUNTIME_SUPPORT_SHARED_H

#include "runtime/Support/Error.h"

#include <atomic>
#include <new>
#include <utility>

namespace smallnn::runtime {

/// As std::shared_ptr, whose allocation cannot be checked without exceptions.
template <typename T>
class Shared {
public:
  Shared() = default;
  Shared(const Shared &other) : block(other.block) {
    if (block)
      ++block->owners;
  }
  Shared &operator=(Shared other) {
    std::swap(block, other.block);
    return *this;
  }
  ~Shared() {
    if (block && --block->owners == 0)
      delete block;
  }

  template <typename... Arguments>
  snn_status create(snn_error *error, Arguments &&...arguments) {
    *this = {};
    block = new (std::nothrow) Block{T(std::forward<Arguments>(arguments)...)};
    return block ? SNN_OK : fail(error, SNN_NO_MEMORY, "out of memory");
  }

  T &operator*() const { return block->value; }
  T *operator->() const { return &block->value; }

private:
  struct Block {
    T value;
    std::atomic<size_t> owners = 1;
  };

  Block *block = nullptr;
};

} // namespace smallnn::runtime

#endif

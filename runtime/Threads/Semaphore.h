#ifndef SMALLNN_RUNTIME_THREADS_SEMAPHORE_H
#define SMALLNN_RUNTIME_THREADS_SEMAPHORE_H

#include "runtime/Support/Buffer.h"

#include <atomic>
#include <chrono>

namespace smallnn::runtime {

using Clock = std::chrono::steady_clock;

/// How long a waiter stays awake. It must exceed the time that a wake-up takes: otherwise one
/// sleeper comes so late to the next barrier that the others sleep too, and so on for ever.
constexpr std::chrono::microseconds kAwakeTime(300);

/// A counting semaphore with one waiter. Passing it costs one transfer of a cache line.
class Semaphore {
public:
  void post() {
    posted.fetch_add(1);
    if (sleeping.load())
      wake();
  }

  /// Spins, then yields, then sleeps. It does not spin if `crowded`, since the thread that is to
  /// post may be waiting for this core.
  void wait(bool crowded) {
    if (!isPosted())
      block(crowded);
    ++taken;
  }

  [[nodiscard]] bool hasSleeper() const { return sleeping.load(std::memory_order_relaxed); }

private:
  [[nodiscard]] bool isPosted() const { return posted.load(std::memory_order_acquire) != taken; }
  void block(bool crowded);
  void wake();

  alignas(kCacheLineBytes) std::atomic<uint32_t> posted = 0;
  alignas(kCacheLineBytes) std::atomic<bool> sleeping = false;
  alignas(kCacheLineBytes) uint32_t taken = 0;
};

} // namespace smallnn::runtime

#endif

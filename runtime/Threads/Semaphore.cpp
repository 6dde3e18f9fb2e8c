#include "runtime/Threads/Semaphore.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace smallnn::runtime {
namespace {

constexpr std::chrono::microseconds kSpinTime(30);
constexpr int kSpinsPerClockRead = 32;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

} // namespace

void Semaphore::block(bool crowded) {
  const Clock::time_point start = Clock::now();
  while (!crowded && Clock::now() - start < kSpinTime) {
    for (int i = 0; i < kSpinsPerClockRead; ++i) {
      if (isPosted())
        return;
      relax();
    }
  }
  while (Clock::now() - start < kAwakeTime) {
    if (isPosted())
      return;
    sched_yield();
  }
  // In sequential consistency, either this sees the post or the poster sees the sleeper.
  sleeping.store(true);
  while (posted.load() == taken)
    syscall(SYS_futex, &posted, FUTEX_WAIT_PRIVATE, taken, nullptr);
  sleeping.store(false, std::memory_order_relaxed);
}

void Semaphore::wake() { syscall(SYS_futex, &posted, FUTEX_WAKE_PRIVATE, 1); }

} // namespace smallnn::runtime

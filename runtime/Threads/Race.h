#ifndef SMALLNN_RUNTIME_THREADS_RACE_H
#define SMALLNN_RUNTIME_THREADS_RACE_H

#include "runtime/Threads/Semaphore.h"

#include <algorithm>
#include <array>

namespace smallnn::runtime {

/// Decides from measured times whether a job runs on threads or alone. No estimate can: cores may
/// be busy or far apart, and in a virtual machine that changes from one minute to the next.
class Race {
public:
  enum Way : uint8_t { OnThreads, Alone };

  Race() = default;
  /// Takes estimates. The first call on threads has to start them, so it gets a second chance.
  Race(double onThreadsStepNs, double aloneStepNs)
      : recentStepNs{{{onThreadsStepNs, onThreadsStepNs}, {aloneStepNs, aloneStepNs}}} {}

  [[nodiscard]] Way choose(Clock::time_point now) const {
    return now >= nextTrial ? slower() : faster();
  }

  void record(Way way, double steps, Clock::time_point start, Clock::time_point end) {
    const Way fasterBefore = faster();
    std::array<double, 2> &recent = recentStepNs[way];
    recent = {Nanoseconds(end - start).count() / steps, recent[0]};
    if (way == fasterBefore && way == faster() && nextTrial != kNever)
      return;
    const Nanoseconds lost(steps * (stepNs(slower()) - stepNs(faster())));
    nextTrial = end + std::chrono::duration_cast<Clock::duration>(
                          std::min<Nanoseconds>(kPatience * lost, kLongestWait));
  }

private:
  using Nanoseconds = std::chrono::duration<double, std::nano>;
  static constexpr Clock::time_point kNever = Clock::time_point::max();
  /// The slower way is tried again after this many times what the trial is expected to lose.
  static constexpr double kPatience = 64;
  /// Keeps a wild estimate from overflowing the clock.
  static constexpr std::chrono::hours kLongestWait{1};

  /// The better of two, so that one interruption decides nothing.
  [[nodiscard]] double stepNs(Way way) const { return std::ranges::min(recentStepNs[way]); }
  [[nodiscard]] Way faster() const { return stepNs(Alone) < stepNs(OnThreads) ? Alone : OnThreads; }
  [[nodiscard]] Way slower() const { return faster() == Alone ? OnThreads : Alone; }

  std::array<std::array<double, 2>, 2> recentStepNs{};
  Clock::time_point nextTrial = kNever;
};

} // namespace smallnn::runtime

#endif

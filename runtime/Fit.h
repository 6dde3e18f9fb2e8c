#ifndef SMALLNN_RUNTIME_FIT_H
#define SMALLNN_RUNTIME_FIT_H

#include "runtime/Backend.h"

#include <chrono>

namespace smallnn::runtime {

/// One model's way through some epochs: which steps come next, and what their results mean.
class Fit {
public:
  Fit() = default;
  /// `progress` is the model's, and must outlive the fit.
  Fit(snn_progress &progress, const Batching &batching, const snn_fit_options &options);

  [[nodiscard]] bool isDone() const { return epochsLeft == 0; }
  [[nodiscard]] double stepsLeft() const;

  /// Lays out the next `steps` steps, one stretch for each epoch that they touch, as far as `room`
  /// goes.
  [[nodiscard]] std::span<Stretch> layOut(int64_t steps, std::span<Stretch> room) const;
  /// Moves past what the stretches completed, and gives the number of their steps.
  int64_t advance(std::span<const Stretch> stretches);
  /// Runs up to `steps` steps, and lowers `steps` by those that it completes.
  snn_status run(Backend &backend, int64_t &steps, snn_error *error);

private:
  snn_progress *progress = nullptr;
  Batching batching;
  bool shuffles = false;
  int64_t epochsLeft = 0;
  /// Where the next epoch to finish writes its loss, or null.
  double *epochLoss = nullptr;
};

/// Finds how many steps fill a time. It counts steps, since reading the clock after every epoch
/// would show in a tiny model's time.
class Pacer {
public:
  Pacer() = default;
  /// The first count is small, in case the estimate is far too low.
  Pacer(double ns, double estimatedStepNs) : ns(ns), count(stepsIn(ns / 64, estimatedStepNs)) {}

  /// Calls `run` with a number of steps, and learns from its time.
  template <typename Run>
  auto pace(Run run) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    const auto result = run(count);
    const std::chrono::duration<double, std::nano> elapsed = Clock::now() - start;
    count = stepsIn(ns, elapsed.count() / static_cast<double>(count));
    return result;
  }

private:
  double ns = 0;
  int64_t count = 1;
};

} // namespace smallnn::runtime

#endif

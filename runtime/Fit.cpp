// The training loop.
#include "runtime/Model.h"
#include "runtime/Shuffle.h"

#include <algorithm>

namespace smallnn::runtime {
namespace {

/// Cuts a fit into intervals, between which it reports progress and the executor can take up or
/// leave its threads. It counts steps, since reading the clock after every epoch would show in a
/// tiny model's time.
class Pacer {
public:
  /// The first interval is short, in case the estimate is far too low.
  explicit Pacer(double estimatedStepNs) { begin(kIntervalNs / 64 / estimatedStepNs); }

  [[nodiscard]] int64_t stepsLeft() const { return left; }
  void count(int64_t steps) { left -= steps; }

  /// Calls `report`, whose time counts toward no interval.
  template <typename Report>
  bool pauseFor(Report report) {
    const double elapsedNs = std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    const bool result = report();
    begin(static_cast<double>(planned) * kIntervalNs / elapsedNs);
    return result;
  }

private:
  static constexpr double kIntervalNs = 25e6;

  void begin(double steps) {
    // No step takes less than a nanosecond.
    left = planned = static_cast<int64_t>(std::clamp(steps, 1.0, kIntervalNs));
    start = Clock::now();
  }

  int64_t planned = 0;
  int64_t left = 0;
  Clock::time_point start;
};

void beginEpoch(snn_progress &progress) {
  progress.rows_done = 0;
  progress.loss_sum = 0;
}

} // namespace

snn_status Model::advanceEpoch(snn_call &call, int64_t maxSteps, snn_error *error) {
  // `batch_rows` stays as it is even for a short last batch: with it go the schedule and the worker
  // count, and so the bits, which must not depend on where calls are split.
  call.first = position.rows_done;
  call.end = call.first + std::min(position.rows - call.first,
                                   std::min(maxSteps, position.rows) * call.batch_rows);
  call.steps_done = 0;
  *lossSum = position.loss_sum;
  const snn_status status = run(call, error);
  position.steps += call.steps_done;
  position.rows_done = std::min(call.first + call.steps_done * call.batch_rows, call.end);
  position.loss_sum = *lossSum;
  if (status == SNN_OK)
    return status;
  std::array<char, 64> place;
  const char *end = fmt::format_to(place.data(), "step {} of epoch {}",
                                   position.rows_done / call.batch_rows + 1, position.epochs + 1);
  return locate(status, fmt::string_view(place.data(), end - place.data()), error);
}

snn_status Model::fit(Inputs inputs, const snn_fit_options &options, snn_error *error) {
  if (options.epochs < 0)
    return fail(error, SNN_BAD_ARGUMENT, "cannot train for {} epochs", options.epochs);
  snn_call call;
  if (snn_status status = prepare(SNN_ENTRY_TRAIN, inputs, options.batch_rows, call, error))
    return status;
  if (options.shuffle) {
    if (snn_status status = order.resize(call.data_rows, error))
      return status;
    call.order = order.data();
  }
  if (options.epochs > 0 && position.rows != call.data_rows) {
    position.rows = call.data_rows;
    beginEpoch(position);
  }

  const auto report = [&] {
    fitting = true;
    const bool goOn = !options.on_progress || options.on_progress(&position, options.context);
    fitting = false;
    return goOn;
  };
  Pacer pacer(executor.serialStepNs());
  for (int64_t epoch = 0; epoch < options.epochs; ++epoch) {
    if (options.shuffle)
      shuffle(order, position.seed, position.epochs);
    while (position.rows_done < position.rows) {
      if (pacer.stepsLeft() <= 0 && !pacer.pauseFor(report))
        return SNN_OK;
      if (snn_status status = advanceEpoch(call, pacer.stepsLeft(), error))
        return status;
      pacer.count(call.steps_done);
    }
    if (options.epoch_losses)
      options.epoch_losses[epoch] = position.loss_sum / static_cast<double>(position.rows);
    ++position.epochs;
    beginEpoch(position);
  }
  return SNN_OK;
}

} // namespace smallnn::runtime

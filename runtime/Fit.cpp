// The training loop.
#include "runtime/Model.h"
#include "runtime/Shuffle.h"

#include <algorithm>
#include <array>
#include <chrono>

namespace smallnn::runtime {
namespace {

/// Cuts a fit into intervals, between which it reports progress and the CPU can take up or
/// leave its threads. It counts steps, since reading the clock after every epoch would show in a
/// tiny model's time.
class Pacer {
public:
  /// The first interval is short, in case the estimate is far too low.
  explicit Pacer(double estimatedStepNs) { begin(stepsIn(kIntervalNs / 64, estimatedStepNs)); }

  [[nodiscard]] int64_t stepsLeft() const { return left; }
  void count(int64_t steps) { left -= steps; }

  /// Calls `report`, whose time counts toward no interval.
  template <typename Report>
  bool pauseFor(Report report) {
    const double elapsedNs = std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    const bool result = report();
    begin(stepsIn(kIntervalNs, elapsedNs / static_cast<double>(planned)));
    return result;
  }

private:
  using Clock = std::chrono::steady_clock;

  void begin(int64_t steps) {
    left = planned = steps;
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

/// Lays out the next `steps` steps, one stretch for each epoch that they touch, as far as `room`
/// goes. The batch size stays as it is even for a short last batch: with it go the schedule and the
/// worker count, and so the bits, which must not depend on where stretches are split.
std::span<Stretch> layOut(const snn_progress &from, const Batching &batching, bool shuffle,
                          int64_t steps, std::span<Stretch> room) {
  const int64_t epochSteps = batching.steps();
  int64_t stepsToEnd = batching.steps(from.rows_done);
  int64_t first = from.rows_done;
  double lossSum = from.loss_sum;
  size_t count = 0;
  for (; count < room.size() && steps > 0; ++count) {
    room[count] = {.first = first,
                   .end = steps < stepsToEnd ? first + steps * batching.batchRows : from.rows,
                   .shuffleKey = shuffle ? shuffleKey(from.seed, from.epochs + count) : 0,
                   .lossSum = lossSum};
    steps -= stepsToEnd;
    stepsToEnd = epochSteps;
    first = 0;
    lossSum = 0;
  }
  return room.first(count);
}

/// Moves `progress` past what the stretches completed. The first one's epoch is due to write its
/// loss at `epochLosses`, unless that is null.
void advance(snn_progress &progress, std::span<const Stretch> stretches, int64_t batchRows,
             double *epochLosses) {
  for (const Stretch &stretch : stretches) {
    progress.steps += stretch.stepsDone;
    progress.rows_done = std::min(stretch.first + stretch.stepsDone * batchRows, stretch.end);
    progress.loss_sum = stretch.lossSum;
    if (progress.rows_done < progress.rows)
      return;
    if (epochLosses)
      *epochLosses++ = progress.loss_sum / static_cast<double>(progress.rows);
    ++progress.epochs;
    beginEpoch(progress);
  }
}

snn_status locateStep(snn_status status, const snn_progress &progress, int64_t batchRows,
                      snn_error *error) {
  std::array<char, 64> place;
  const char *end = fmt::format_to(place.data(), "step {} of epoch {}",
                                   progress.rows_done / batchRows + 1, progress.epochs + 1);
  return locate(status, fmt::string_view(place.data(), end - place.data()), error);
}

} // namespace

snn_status Model::fit(Inputs inputs, const snn_fit_options &options, snn_error *error) {
  if (options.epochs < 0)
    return fail(error, SNN_BAD_ARGUMENT, "cannot train for {} epochs", options.epochs);
  Batching batching;
  if (snn_status status = prepare(SNN_ENTRY_TRAIN, inputs, options.batch_rows, batching, error))
    return status;
  if (options.epochs > 0 && position.rows != batching.extents.rows) {
    position.rows = batching.extents.rows;
    beginEpoch(position);
  }

  const auto report = [&] {
    fitting = true;
    const bool goOn = !options.on_progress || options.on_progress(&position, options.context);
    fitting = false;
    return goOn;
  };
  Pacer pacer(backend->stepNs());
  std::array<Stretch, kMaxStretches> room;
  const int64_t firstEpoch = position.epochs;
  for (int64_t done = 0; done < options.epochs; done = position.epochs - firstEpoch) {
    if (pacer.stepsLeft() <= 0 && !pacer.pauseFor(report))
      return SNN_OK;
    const std::span<Stretch> stretches =
        layOut(position, batching, options.shuffle, pacer.stepsLeft(),
               std::span(room).first(std::min<size_t>(room.size(), options.epochs - done)));
    const snn_status status = backend->run(stretches, Results::Needed, error);
    const int64_t stepsBefore = position.steps;
    advance(position, stretches, batching.batchRows,
            options.epoch_losses ? options.epoch_losses + done : nullptr);
    if (status != SNN_OK)
      return locateStep(status, position, batching.batchRows, error);
    pacer.count(position.steps - stepsBefore);
  }
  return SNN_OK;
}

} // namespace smallnn::runtime

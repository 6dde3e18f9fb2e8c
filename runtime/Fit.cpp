#include "runtime/Fit.h"

#include "runtime/Shuffle.h"

#include <algorithm>
#include <array>

namespace smallnn::runtime {
namespace {

void beginEpoch(snn_progress &progress) {
  progress.rows_done = 0;
  progress.loss_sum = 0;
}

snn_status locateStep(snn_status status, const snn_progress &progress, int64_t batchRows,
                      snn_error *error) {
  std::array<char, 64> place;
  const char *end = fmt::format_to(place.data(), "step {} of epoch {}",
                                   progress.rows_done / batchRows + 1, progress.epochs + 1);
  return locate(status, fmt::string_view(place.data(), end - place.data()), error);
}

} // namespace

Fit::Fit(snn_progress &progress, const Batching &batching, const snn_fit_options &options)
    : progress(&progress), batching(batching), shuffles(options.shuffle),
      epochsLeft(options.epochs), epochLoss(options.epoch_losses) {
  if (!isDone() && progress.rows != batching.extents.rows) {
    progress.rows = batching.extents.rows;
    beginEpoch(progress);
  }
}

double Fit::stepsLeft() const {
  if (isDone())
    return 0;
  return static_cast<double>(epochsLeft - 1) * static_cast<double>(batching.steps()) +
         static_cast<double>(batching.steps(progress->rows_done));
}

/// The batch size stays as it is even for a short last batch: with it go the schedule and the
/// worker count, and so the bits, which must not depend on where stretches are split.
std::span<Stretch> Fit::layOut(int64_t steps, std::span<Stretch> room) const {
  const snn_progress &from = *progress;
  const int64_t epochSteps = batching.steps();
  int64_t stepsToEnd = batching.steps(from.rows_done);
  int64_t first = from.rows_done;
  double lossSum = from.loss_sum;
  int64_t count = 0;
  for (; count < std::min(std::ssize(room), epochsLeft) && steps > 0; ++count) {
    room[count] = {.first = first,
                   .end = steps < stepsToEnd ? first + steps * batching.batchRows : from.rows,
                   .shuffleKey = shuffles ? shuffleKey(from.seed, from.epochs + count) : 0,
                   .lossSum = lossSum};
    steps -= stepsToEnd;
    stepsToEnd = epochSteps;
    first = 0;
    lossSum = 0;
  }
  return room.first(count);
}

int64_t Fit::advance(std::span<const Stretch> stretches) {
  const int64_t stepsBefore = progress->steps;
  for (const Stretch &stretch : stretches) {
    progress->steps += stretch.stepsDone;
    progress->rows_done =
        std::min(stretch.first + stretch.stepsDone * batching.batchRows, stretch.end);
    progress->loss_sum = stretch.lossSum;
    if (progress->rows_done < progress->rows)
      break;
    if (epochLoss)
      *epochLoss++ = progress->loss_sum / static_cast<double>(progress->rows);
    ++progress->epochs;
    --epochsLeft;
    beginEpoch(*progress);
  }
  return progress->steps - stepsBefore;
}

snn_status Fit::run(Backend &backend, int64_t &steps, snn_error *error) {
  std::array<Stretch, kMaxStretches> room;
  while (steps > 0 && !isDone()) {
    const std::span<Stretch> stretches = layOut(steps, room);
    const snn_status status = backend.run(stretches, Results::Needed, error);
    steps -= advance(stretches);
    if (status != SNN_OK)
      return locateStep(status, *progress, batching.batchRows, error);
  }
  return SNN_OK;
}

} // namespace smallnn::runtime

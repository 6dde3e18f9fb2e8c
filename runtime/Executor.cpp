#include "runtime/Executor.h"

#include <algorithm>
#include <cmath>

namespace smallnn::runtime {
namespace {

static_assert(kCacheLineBytes % SNN_WORKSPACE_ALIGNMENT == 0);

/// About twice the time that a sleeping thread takes to wake: shorter calls cannot win it back.
constexpr double kWorthWakingNs = 300e3;

double estimateStepNs(const snn_schedule &schedule, int64_t batchRows, int32_t workers) {
  const auto rows = static_cast<double>(std::max(batchRows, schedule.worker_rows * workers));
  return (schedule.fixed_ns + schedule.row_ns * rows) / workers +
         schedule.team_ns * std::log2(workers);
}

const char *purpose(snn_entry entry) {
  static constexpr std::array kPurposes = {
      "initialise", "train: that takes a loss and an optimizer",
      "compute gradients: that takes a loss", "evaluate: that takes a loss",
      "predict: that takes an output"};
  return kPurposes[entry];
}

} // namespace

int32_t chooseWorkers(const snn_schedule &schedule, int64_t batchRows, int32_t maxThreads) {
  int32_t best = 1;
  for (int32_t workers = 2; workers <= std::min(maxThreads, schedule.max_workers); ++workers)
    if (estimateStepNs(schedule, batchRows, workers) < estimateStepNs(schedule, batchRows, best))
      best = workers;
  return best;
}

Executor::Executor(int32_t threads)
    : maxThreads(std::min(threads == 0 ? availableCores() : threads, kMaxWorkers)) {}

snn_status Executor::makePlan(const snn_artifact &artifact, snn_entry entry, const snn_call &call,
                              snn_error *error) {
  const snn_schedule *schedule = snn_artifact_schedule(&artifact, entry, call.batch_rows);
  if (!schedule && snn_artifact_schedule(&artifact, entry, 1))
    return fail(error, SNN_BAD_ARGUMENT, "the model takes no batch as large as {} rows",
                call.batch_rows);
  if (!schedule)
    return fail(error, SNN_BAD_ARGUMENT, "model '{}' cannot {}", artifact.name, purpose(entry));

  const int32_t workers = chooseWorkers(*schedule, call.batch_rows, maxThreads);
  const size_t bytes = schedule->workspace_bytes(&call, workers);
  if (snn_status status = workspace.resize(std::max(bytes, workspace.size()), error)) {
    plans = {};
    return fail(error, status, "out of memory: a batch of {} rows needs a workspace of {} bytes",
                call.batch_rows, bytes);
  }
  const double serialStepNs = estimateStepNs(*schedule, call.batch_rows, 1);
  const Race race(estimateStepNs(*schedule, call.batch_rows, workers), serialStepNs);
  *plan = {call.batch_rows, call.time, schedule, workers, serialStepNs, race};
  return SNN_OK;
}

snn_status Executor::runAlone(const Job &job, snn_error *error) {
  // Only workers that divide the rows leave a mark of their count on the sums.
  if (job.schedule->worker_rows > 0)
    return fibers.run(job, error);
  Job{job.schedule, job.call}.run(0, nullptr, nullptr);
  return SNN_OK;
}

snn_status Executor::runTeam(const Job &job, snn_error *error) {
  const snn_call &call = *job.call;
  const double steps =
      static_cast<double>(call.end - call.first) / static_cast<double>(call.batch_rows);
  const Clock::time_point start = Clock::now();
  const Race::Way way = plan->race.choose(start);
  if (way == Race::OnThreads && steps * plan->serialStepNs < kWorthWakingNs &&
      !pool.isAwake(job.workers)) {
    // When short calls follow each other closely, the next one should find the threads awake.
    if (start - lastEnd < kAwakeTime / 2)
      if (snn_status status = pool.wake(job.workers, error))
        return status;
    const snn_status status = runAlone(job, error);
    lastEnd = Clock::now();
    return status;
  }

  const snn_status status = way == Race::Alone ? runAlone(job, error) : pool.run(job, error);
  lastEnd = Clock::now();
  if (status == SNN_OK && !call.fault.message)
    plan->race.record(way, steps, start, lastEnd);
  return status;
}

} // namespace smallnn::runtime

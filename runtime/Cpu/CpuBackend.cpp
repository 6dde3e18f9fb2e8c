#include "runtime/Cpu/CpuBackend.h"

#include "runtime/Shuffle.h"

#include <algorithm>
#include <cmath>

namespace smallnn::runtime {
namespace {

static_assert(kCacheLineBytes % SNN_WORKSPACE_ALIGNMENT == 0);

/// About twice the time that a sleeping thread takes to wake: shorter calls cannot win it back.
constexpr double kWorthWakingNs = 300e3;

} // namespace

double estimateStepNs(const snn_schedule &schedule, int64_t batchRows, int32_t workers) {
  return dividedNs(schedule, batchRows, workers) + schedule.team_ns * std::log2(workers);
}

int32_t chooseWorkers(const snn_schedule &schedule, int64_t batchRows, int32_t maxThreads) {
  int32_t best = 1;
  for (int32_t workers = 2; workers <= std::min(maxThreads, schedule.max_workers); ++workers)
    if (estimateStepNs(schedule, batchRows, workers) < estimateStepNs(schedule, batchRows, best))
      best = workers;
  return best;
}

CpuBackend::CpuBackend(const snn_artifact &artifact, const Slots &slots, int32_t threads)
    : artifact(artifact),
      ownThreads(std::min(threads == 0 ? availableCores() : threads, kMaxWorkers)) {
  call.slots = slots.table();
  if (const snn_slot *slot = slots.withRole(SNN_ROLE_LOSS_SUM))
    lossSum = static_cast<double *>(slots.data(*slot));
}

bool CpuBackend::changeLimits(int32_t threads, Buffer<std::byte> *lent) {
  const int32_t allowed = threads == 0 ? ownThreads : std::min(threads, ownThreads);
  if (allowed == maxThreads && !lent && workspace == &ownWorkspace)
    return false;
  maxThreads = allowed;
  workspace = lent ? lent : &ownWorkspace;
  plans = {};
  return true;
}

snn_status CpuBackend::choosePlan(snn_entry entry, const Batching &batching, snn_error *error) {
  call.batch_rows = batching.batchRows;
  call.data_rows = batching.extents.rows;
  call.time = batching.extents.time;
  call.tape = batching.tape;
  plan = &plans[entry];
  if (plan->batchRows != call.batch_rows || plan->time != call.time || plan->tape != call.tape ||
      plan->fixedWorkers != fixedWorkers)
    return makePlan(entry, batching, error);
  return SNN_OK;
}

[[gnu::noinline]] snn_status CpuBackend::makePlan(snn_entry entry, const Batching &batching,
                                                  snn_error *error) {
  const int64_t batchRows = batching.batchRows;
  const snn_schedule *schedule = nullptr;
  if (snn_status status = findSchedule(artifact, entry, batchRows, schedule, error))
    return status;
  const int32_t workers = fixedWorkers > 0 ? std::min(fixedWorkers, schedule->max_workers)
                                           : chooseWorkers(*schedule, batchRows, maxThreads);
  const size_t bytes = workspaceBytes(*schedule, batching, workers);
  if (snn_status status = checkWorkspace(batching, bytes, error))
    return status;
  if (workspace->resize(std::max(bytes, workspace->size()), error) != SNN_OK) {
    plans = {};
    return failWorkspace(batchRows, bytes, error);
  }
  call.workspace = workspace->data();
  const double serialStepNs = estimateStepNs(*schedule, batchRows, 1);
  // A fixed count may go against the estimate, and its threads must still get the first turn.
  const Race race(std::min(estimateStepNs(*schedule, batchRows, workers), serialStepNs),
                  serialStepNs);
  *plan = {batchRows, batching.extents.time, batching.tape, schedule,
           workers,   serialStepNs,          race,          fixedWorkers};
  return SNN_OK;
}

snn_status CpuBackend::findOrder(uint64_t shuffleKey, const int64_t *&found, snn_error *error) {
  if (shuffleKey != orderKey || order.size() != static_cast<size_t>(call.data_rows)) {
    if (snn_status status = order.resize(call.data_rows, error))
      return status;
    shuffle(order, shuffleKey);
    orderKey = shuffleKey;
  }
  found = order.data();
  return SNN_OK;
}

snn_status CpuBackend::execute(std::span<Stretch> stretches, Results results, snn_error *error) {
  job = {plan->schedule, &call, plan->workers};
  call.fault.message = nullptr;
  for (Stretch &stretch : stretches) {
    call.order = nullptr;
    if (stretch.shuffleKey != 0)
      if (snn_status status = findOrder(stretch.shuffleKey, call.order, error))
        return status;
    call.first = stretch.first;
    call.end = stretch.end;
    call.steps_done = 0;
    *lossSum = stretch.lossSum;
    if (job.workers == 1)
      job.run(0, nullptr, nullptr);
    else if (snn_status status = runTeam(error))
      return status;
    stretch.lossSum = *lossSum;
    stretch.stepsDone = call.steps_done;
    if (call.fault.message)
      return failFault(call.fault, error);
  }
  return SNN_OK;
}

snn_status CpuBackend::runAlone(snn_error *error) {
  // Only workers that divide the rows leave a mark of their count on the sums.
  if (job.schedule->worker_rows > 0)
    return fibers.run(job, error);
  Job{job.schedule, job.call}.run(0, nullptr, nullptr);
  return SNN_OK;
}

[[gnu::noinline]] snn_status CpuBackend::runTeam(snn_error *error) {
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
    const snn_status status = runAlone(error);
    lastEnd = Clock::now();
    return status;
  }

  const snn_status status = way == Race::Alone ? runAlone(error) : pool.run(job, error);
  lastEnd = Clock::now();
  if (status == SNN_OK && !call.fault.message)
    plan->race.record(way, steps, start, lastEnd);
  return status;
}

snn_run_info CpuBackend::runInfo() const {
  if (!job.schedule)
    return {};
  return {.schedule = static_cast<int32_t>(job.schedule - artifact.schedules),
          .workers = job.workers};
}

} // namespace smallnn::runtime

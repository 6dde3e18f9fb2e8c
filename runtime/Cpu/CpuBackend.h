#ifndef SMALLNN_RUNTIME_CPU_CPUBACKEND_H
#define SMALLNN_RUNTIME_CPU_CPUBACKEND_H

#include "runtime/Backend.h"
#include "runtime/Threads/Fibers.h"
#include "runtime/Threads/Race.h"
#include "runtime/Threads/ThreadPool.h"

namespace smallnn::runtime {

double estimateStepNs(const snn_schedule &schedule, int64_t batchRows, int32_t workers);

/// The worker count with the lowest estimate for one step; the smallest of those that tie.
int32_t chooseWorkers(const snn_schedule &schedule, int64_t batchRows, int32_t maxThreads);

/// Runs calls on the slots where they lie. It owns the workspace, the workers and their threads.
class CpuBackend final : public Backend {
public:
  /// `threads` is as in snn_model_options.
  CpuBackend(const snn_artifact &artifact, const Slots &slots, int32_t threads);

  /// On one thread, since that is how any call may end up running.
  [[nodiscard]] double stepNs() const override { return plan->serialStepNs; }
  [[nodiscard]] snn_run_info runInfo() const override;
  /// Calls that are prepared from now on take this many workers, whatever the estimate says.
  void fixWorkers(int32_t workers) { fixedWorkers = workers; }
  /// Calls that are prepared from now on try their threads first, however those fared before.
  void forgetRaces() { plans = {}; }

  /// The order of the prepared call's rows. It lasts until another is asked for.
  snn_status findOrder(uint64_t shuffleKey, const int64_t *&found, snn_error *error);

private:
  struct Plan {
    int64_t batchRows = 0;
    int64_t time = 0;
    int64_t tape = 0;
    const snn_schedule *schedule = nullptr;
    int32_t workers = 1;
    double serialStepNs = 0;
    Race race;
    int32_t fixedWorkers = 0;
  };

  bool changeLimits(int32_t threads, Buffer<std::byte> *lent) override;
  snn_status choosePlan(snn_entry entry, const Batching &batching, snn_error *error) override;
  snn_status execute(std::span<Stretch> stretches, Results results, snn_error *error) override;
  snn_status makePlan(snn_entry entry, const Batching &batching, snn_error *error);
  /// Gives the bits that threads would give.
  snn_status runAlone(snn_error *error);
  snn_status runTeam(snn_error *error);

  const snn_artifact &artifact;
  int32_t ownThreads;
  int32_t maxThreads = ownThreads;
  /// 0 to follow the estimate.
  int32_t fixedWorkers = 0;
  /// Stands in for the slot in a model with no loss.
  double noLoss = 0;
  double *lossSum = &noLoss;
  /// The latest for each entry. The workspace is large enough for all of them.
  std::array<Plan, SNN_ENTRY_PREDICT + 1> plans;
  Plan *plan = nullptr;
  snn_call call{};
  /// The latest that ran.
  Job job;
  Buffer<std::byte> ownWorkspace;
  Buffer<std::byte> *workspace = &ownWorkspace;
  Buffer<int64_t> order;
  uint64_t orderKey = 0;
  Clock::time_point lastEnd;
  Fibers fibers;
  ThreadPool pool;
};

} // namespace smallnn::runtime

#endif

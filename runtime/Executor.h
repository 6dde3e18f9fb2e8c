#ifndef SMALLNN_RUNTIME_EXECUTOR_H
#define SMALLNN_RUNTIME_EXECUTOR_H

#include "runtime/Threads/Fibers.h"
#include "runtime/Threads/Race.h"
#include "runtime/Threads/ThreadPool.h"

namespace smallnn::runtime {

/// The worker count with the lowest estimate for one step; the smallest of those that tie.
int32_t chooseWorkers(const snn_schedule &schedule, int64_t batchRows, int32_t maxThreads);

/// Runs calls on the CPU. It owns all that is particular to that: workspace, workers and threads.
class Executor {
public:
  /// `threads` is as in snn_model_options.
  explicit Executor(int32_t threads);

  /// Chooses how `run` will run `entry` on calls with this one's `batch_rows` and `time`.
  snn_status prepare(const snn_artifact &artifact, snn_entry entry, const snn_call &call,
                     snn_error *error) {
    plan = &plans[entry];
    if (plan->batchRows != call.batch_rows || plan->time != call.time)
      return makePlan(artifact, entry, call, error);
    return SNN_OK;
  }

  /// The prepared step's estimated time on one thread.
  [[nodiscard]] double serialStepNs() const { return plan->serialStepNs; }

  /// Success says that the code ran: a fault is left in `call`.
  snn_status run(snn_call &call, snn_error *error) {
    call.workspace = workspace.data();
    const Job job{plan->schedule, &call, plan->workers};
    if (job.workers > 1)
      return runTeam(job, error);
    job.run(0, nullptr, nullptr);
    return SNN_OK;
  }

private:
  struct Plan {
    int64_t batchRows = 0;
    int64_t time = 0;
    const snn_schedule *schedule = nullptr;
    int32_t workers = 1;
    double serialStepNs = 0;
    Race race;
  };

  snn_status makePlan(const snn_artifact &artifact, snn_entry entry, const snn_call &call,
                      snn_error *error);
  /// Gives the bits that threads would give.
  snn_status runAlone(const Job &job, snn_error *error);
  snn_status runTeam(const Job &job, snn_error *error);

  int32_t maxThreads;
  /// The latest for each entry. The workspace is large enough for all of them.
  std::array<Plan, SNN_ENTRY_PREDICT + 1> plans;
  Plan *plan = nullptr;
  Buffer<std::byte> workspace;
  Clock::time_point lastEnd;
  Fibers fibers;
  ThreadPool pool;
};

} // namespace smallnn::runtime

#endif

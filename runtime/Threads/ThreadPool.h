#ifndef SMALLNN_RUNTIME_THREADS_THREADPOOL_H
#define SMALLNN_RUNTIME_THREADS_THREADPOOL_H

#include "runtime/Threads/Job.h"
#include "runtime/Threads/Semaphore.h"

#include <array>
#include <memory>

namespace smallnn::runtime {

/// The number of cores in this thread's affinity mask.
int32_t availableCores();

/// Runs a job's workers on threads that persist. The caller is worker 0. In the child of a fork,
/// the pool starts new threads.
class ThreadPool {
public:
  ThreadPool();
  ~ThreadPool();

  snn_status run(const Job &newJob, snn_error *error);

  /// Whether a job could start at once, with no thread to create or to wake.
  bool isAwake(int32_t workerCount);
  /// Wakes threads without waiting for them.
  snn_status wake(int32_t workerCount, snn_error *error);

private:
  struct Worker;

  void dropThreadsLostInFork();
  snn_status grow(int32_t workerCount, snn_error *error);
  void serve(Worker &worker);
  static void barrier(void *team, int32_t index);

  Job job;
  int32_t cores;
  int32_t size = 0;
  unsigned forksSeen;
  std::array<std::unique_ptr<Worker>, kMaxWorkers> workers;
  Semaphore finished;
};

} // namespace smallnn::runtime

#endif

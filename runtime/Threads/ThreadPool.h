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
  /// Calls `body` with each worker's index. These workers have no barrier.
  template <typename Body>
  snn_status run(int32_t workerCount, Body &body, snn_error *error) {
    const auto call = [](void *context, int32_t index) { (*static_cast<Body *>(context))(index); };
    return run(Task{call, &body, workerCount}, error);
  }

  /// Whether a job could start at once, with no thread to create or to wake.
  bool isAwake(int32_t workerCount);
  /// Wakes threads without waiting for them.
  snn_status wake(int32_t workerCount, snn_error *error);

private:
  struct Worker;
  struct Task {
    void (*body)(void *context, int32_t index);
    void *context;
    int32_t workers;
  };

  snn_status run(Task newTask, snn_error *error);
  void dropThreadsLostInFork();
  snn_status grow(int32_t workerCount, snn_error *error);
  void serve(Worker &worker);
  static void barrier(void *team, int32_t index);

  Task task{};
  Job job;
  int32_t cores;
  int32_t size = 0;
  unsigned forksSeen;
  std::array<std::unique_ptr<Worker>, kMaxWorkers> workers;
  Semaphore finished;
};

} // namespace smallnn::runtime

#endif

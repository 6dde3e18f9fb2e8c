#include "runtime/Threads/ThreadPool.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <new>

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

namespace smallnn::runtime {
namespace {

unsigned countForks() {
  static unsigned forks = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

/// Starts a thread that takes none of the application's signals. Returns an error number.
int startThread(pthread_t &thread, void *(*body)(void *), void *argument) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const int result = pthread_create(&thread, nullptr, body, argument);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return result;
}

} // namespace

int32_t availableCores() {
  cpu_set_t mask;
  // The call fails where the machine has more cores than a mask has bits.
  return sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : kMaxWorkers;
}

struct ThreadPool::Worker {
  enum class Order : uint8_t { None, Run, Exit };

  void send(Order newOrder) {
    order.store(newOrder, std::memory_order_release);
    called.post();
  }

  ThreadPool &pool;
  int32_t index;
  pthread_t thread{};
  /// A post with no order only wakes the thread. An earlier such post may be the one that makes the
  /// thread find an order, so the order itself publishes the job.
  std::atomic<Order> order = Order::None;
  Semaphore called;
  std::array<Semaphore, kLog2MaxWorkers> rounds;
};

ThreadPool::ThreadPool() : cores(availableCores()), forksSeen(countForks()) {}

ThreadPool::~ThreadPool() {
  dropThreadsLostInFork();
  for (int32_t i = 1; i < size; ++i)
    workers[i]->send(Worker::Order::Exit);
  for (int32_t i = 1; i < size; ++i)
    pthread_join(workers[i]->thread, nullptr);
}

void ThreadPool::dropThreadsLostInFork() {
  if (forksSeen == countForks())
    return;
  forksSeen = countForks();
  size = 0;
}

snn_status ThreadPool::grow(int32_t workerCount, snn_error *error) {
  dropThreadsLostInFork();
  for (; size < workerCount; ++size) {
    workers[size].reset(new (std::nothrow) Worker{*this, size});
    if (!workers[size])
      return fail(error, SNN_NO_MEMORY, "out of memory for thread {}", size + 1);
    if (size == 0)
      continue;
    const auto body = [](void *argument) -> void * {
      Worker &worker = *static_cast<Worker *>(argument);
      worker.pool.serve(worker);
      return nullptr;
    };
    if (const int cause = startThread(workers[size]->thread, body, workers[size].get()))
      return fail(error, SNN_SYSTEM_ERROR, "cannot start thread {} of {}: {}; allow fewer threads",
                  size + 1, workerCount, std::strerror(cause));
  }
  return SNN_OK;
}

void ThreadPool::serve(Worker &worker) {
  pthread_setname_np(pthread_self(), "smallnn");
  for (;;) {
    worker.called.wait(/*crowded=*/worker.index >= cores);
    switch (worker.order.exchange(Worker::Order::None, std::memory_order_acquire)) {
    case Worker::Order::None:
      break;
    case Worker::Order::Run:
      task.body(task.context, worker.index);
      finished.post();
      break;
    case Worker::Order::Exit:
      return;
    }
  }
}

/// A dissemination barrier: after round r, a worker has heard from the 2^(r+1) - 1 before it. No
/// line is written by all, and two workers exchange their single messages at the same time.
void ThreadPool::barrier(void *team, int32_t index) {
  const ThreadPool &pool = *static_cast<ThreadPool *>(team);
  Worker &self = *pool.workers[index];
  const int32_t count = pool.job.workers;
  for (int round = 0; (1 << round) < count; ++round) {
    pool.workers[(index + (1 << round)) % count]->rounds[round].post();
    self.rounds[round].wait(/*crowded=*/count > pool.cores);
  }
}

snn_status ThreadPool::run(const Job &newJob, snn_error *error) {
  job = newJob;
  const auto body = [](void *pool, int32_t index) {
    static_cast<ThreadPool *>(pool)->job.run(index, barrier, pool);
  };
  return run(Task{body, this, job.workers}, error);
}

snn_status ThreadPool::run(Task newTask, snn_error *error) {
  if (snn_status status = grow(newTask.workers, error))
    return status;
  task = newTask;
  for (int32_t i = 1; i < task.workers; ++i)
    workers[i]->send(Worker::Order::Run);
  task.body(task.context, 0);
  for (int32_t i = 1; i < task.workers; ++i)
    finished.wait(/*crowded=*/task.workers > cores);
  return SNN_OK;
}

bool ThreadPool::isAwake(int32_t workerCount) {
  dropThreadsLostInFork();
  if (size < workerCount)
    return false;
  for (int32_t i = 1; i < workerCount; ++i)
    if (workers[i]->called.hasSleeper())
      return false;
  return true;
}

snn_status ThreadPool::wake(int32_t workerCount, snn_error *error) {
  if (snn_status status = grow(workerCount, error))
    return status;
  for (int32_t i = 1; i < workerCount; ++i)
    workers[i]->called.post();
  return SNN_OK;
}

} // namespace smallnn::runtime

#ifndef SMALLNN_RUNTIME_THREADS_FIBERS_H
#define SMALLNN_RUNTIME_THREADS_FIBERS_H

#include "runtime/Threads/Job.h"
#include "smallnn/smallnn.h"

#include <array>
#include <memory>

namespace smallnn::runtime {

/// Runs all of a job's workers on the calling thread, each in turn up to its next barrier. The
/// results have the same bits as on threads, which one worker doing all the work would not give.
class Fibers {
public:
  Fibers();
  ~Fibers();

  snn_status run(const Job &newJob, snn_error *error);

private:
  struct Fiber;

  snn_status grow(int32_t workerCount, snn_error *error);
  static void serve();
  static void switchToNext(void *team, int32_t index);

  Job job;
  int32_t size = 0;
  int32_t running = 0;
  std::array<std::unique_ptr<Fiber>, kMaxWorkers> fibers;
};

} // namespace smallnn::runtime

#endif

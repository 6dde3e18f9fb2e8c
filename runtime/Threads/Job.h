#ifndef SMALLNN_RUNTIME_THREADS_JOB_H
#define SMALLNN_RUNTIME_THREADS_JOB_H

#include "smallnn/abi.h"

namespace smallnn::runtime {

constexpr int kLog2MaxWorkers = 8;
constexpr int32_t kMaxWorkers = 1 << kLog2MaxWorkers;

/// A call of compiled code, to be shared among workers.
struct Job {
  const snn_schedule *schedule = nullptr;
  snn_call *call = nullptr;
  int32_t workers = 1;

  void run(int32_t worker, snn_barrier *barrier, void *team) const {
    schedule->run(call, worker, workers, barrier, team);
  }
};

} // namespace smallnn::runtime

#endif

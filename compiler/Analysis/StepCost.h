// The cost of a whole step of a finished schedule.
#ifndef SMALLNN_COMPILER_ANALYSIS_STEPCOST_H
#define SMALLNN_COMPILER_ANALYSIS_STEPCOST_H

#include "dialects/Kernel/KernelOps.h"

namespace smallnn {

/// The terms of the estimate by which a caller chooses how many workers to use; see `snn_schedule`.
struct TeamEstimate {
  int64_t workerRows = 0;
  double fixedNs = 0;
  double rowNs = 0;
  double teamNs = 0;
  /// Only where workers have threads; see `snn_cuda_schedule`.
  double serialNs = 0;
  double clusterNs = 0;
};

/// The cycles that one worker takes for all of a nest, under the plan written on it.
double plannedCycles(kernel::NestOp nest, int64_t rows);

/// The same, for all trips of the loops around it.
double repeatedCycles(kernel::NestOp nest, int64_t rows);

TeamEstimate estimateTeam(kernel::ScheduleOp schedule);

/// The floating-point operations in a nest's contraction, a multiply-add counting as two.
double contractionFlops(kernel::NestOp nest, int64_t rows);
double stepFlops(kernel::ScheduleOp schedule, int64_t rows);

/// The bytes of the caller's arrays that one step must read, plus those it must write.
double trafficBytes(kernel::ScheduleOp schedule, int64_t rows);

/// The cycles that one worker is expected to spend in `nest` during a step of `rows`.
double stepCycles(kernel::NestOp nest, int64_t rows);

/// The first of the module's schedules that runs an entry on `rows`, or null.
kernel::ScheduleOp scheduleFor(mlir::ModuleOp module, prim::EntryKind kind, int64_t rows);

} // namespace smallnn

#endif

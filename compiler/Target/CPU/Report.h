#ifndef SMALLNN_COMPILER_TARGET_CPU_REPORT_H
#define SMALLNN_COMPILER_TARGET_CPU_REPORT_H

#include "compiler/Target/CPU/Cpu.h"

namespace smallnn::cpu {

/// Describes what training and predicting on a batch of `rows` cost, and how they are scheduled.
std::string writeReport(mlir::ModuleOp schedules, const Cpu &cpu, int64_t rows);

/// For one step on one core, with all data in cache.
double estimateMicroseconds(kernel::ScheduleOp schedule, int64_t rows);

} // namespace smallnn::cpu

#endif

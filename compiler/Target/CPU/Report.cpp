#include "compiler/Target/CPU/Report.h"

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/CostModel.h"
#include "compiler/Analysis/StepCost.h"
#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>

using namespace mlir;

namespace smallnn::cpu {

/// What one core can stream from each level of memory.
static double bytesPerCycle(double footprint, kernel::TargetAttr target) {
  if (footprint <= static_cast<double>(target.getFastBytes()))
    return kMultipliersPerCycle * static_cast<double>(target.getVectorBytes());
  return footprint <= static_cast<double>(target.getLocalBytes()) ? 32 : 24;
}

static double microseconds(double cycles) { return cycles / kCyclesPerNanosecond / 1000; }

static std::string describeNest(kernel::NestOp nest, int64_t rows) {
  NestLoops loops(nest);
  RegisterPlan plan = RegisterPlan::of(nest);
  std::string registers = "scalar";
  if (std::optional<int64_t> axis = plan.dotAxis ? plan.dotAxis : plan.laneAxis)
    registers = fmt::format("{} along {}, block {}", plan.dotAxis ? "dot" : "lanes",
                            prim::toString(loops.extents[*axis]),
                            prim::toString(prim::Shape(plan.block.begin(), plan.block.end())));
  return fmt::format("    line {:<4} {:<34} {:<36} {:>9.3f} us\n", lineOf(nest), loops.describe(),
                     registers, microseconds(stepCycles(nest, rows)));
}

static std::string describePhases(kernel::ScheduleOp schedule, int64_t rows) {
  std::string text;
  int phase = 0;
  bool startsPhase = true;
  for (Operation &op : *schedule.getSteps().getBody()) {
    startsPhase |= isa<kernel::BarrierOp>(op);
    if (!isa<kernel::NestOp, kernel::LoopOp, kernel::TilesOp>(op))
      continue;
    if (std::exchange(startsPhase, false))
      text += fmt::format("  phase {}\n", ++phase);
    if (isa<kernel::TilesOp>(op))
      text += fmt::format("   on tiles of {} rows:\n", *schedule.getRowCapacity());
    op.walk([&](kernel::NestOp nest) {
      if (!NestLoops(nest).extents.empty())
        text += describeNest(nest, rows);
    });
  }
  return text;
}

double estimateMicroseconds(kernel::ScheduleOp schedule, int64_t rows) {
  double cycles = 0;
  schedule.getSteps().walk([&](kernel::NestOp nest) { cycles += stepCycles(nest, rows); });
  return microseconds(cycles);
}

static std::string describeSchedule(kernel::ScheduleOp schedule, int64_t rows) {
  kernel::TargetAttr target = kernel::TargetAttr::of(schedule);
  double arithmeticCycles = 0;
  schedule.getSteps().walk([&](kernel::NestOp nest) {
    if (double more = contractionFlops(nest, rows); more > 0) {
      auto lanes = static_cast<double>(target.getLanes(nest.getReduction().getType()));
      arithmeticCycles += more / (2 * kMultipliersPerCycle * lanes);
    }
  });
  double bytes = trafficBytes(schedule, rows);
  double memoryCycles = bytes / bytesPerCycle(bytes, target);

  return fmt::format("\n{}, one step of {} rows\n"
                     "  flops      {:.0f} in contractions\n"
                     "  bytes      {:.0f} of data and state, read or written\n"
                     "  workspace  {} bytes shared, {} for each worker\n"
                     "  floor      {:.3f} us, set by {}\n"
                     "  estimate   {:.3f} us with all data in cache\n{}",
                     stringifyEntryKind(schedule.getKind()).str(), rows, stepFlops(schedule, rows),
                     bytes, schedule.getSharedBytes(), schedule.getWorkerBytes(),
                     microseconds(std::max(arithmeticCycles, memoryCycles)),
                     arithmeticCycles >= memoryCycles ? "arithmetic" : "memory",
                     estimateMicroseconds(schedule, rows), describePhases(schedule, rows));
}

std::string writeReport(ModuleOp schedules, const Cpu &cpu, int64_t rows) {
  std::string text =
      fmt::format("{} for {} ({}). Times are for one core at {} GHz with {} vector multipliers.\n",
                  schedules.getName().value_or("model").str(), cpu.name,
                  cpu.instructions->name.str(), kCyclesPerNanosecond, kMultipliersPerCycle);
  for (prim::EntryKind kind : {prim::EntryKind::Train, prim::EntryKind::Predict})
    if (kernel::ScheduleOp schedule = scheduleFor(schedules, kind, rows))
      text += describeSchedule(schedule, rows);
  return text;
}

} // namespace smallnn::cpu

#include "compiler/Analysis/StepCost.h"

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/CostModel.h"
#include "compiler/Analysis/Layout.h"
#include "compiler/Analysis/ThreadCost.h"

using namespace mlir;

namespace smallnn {

constexpr double kBarrierNs = 250;
/// For a shared buffer, half of which one core writes and another reads.
constexpr double kSharedNsPerByte = 0.03;
/// A partial gradient crosses to the worker that updates its weights, and the weights cross back.
/// The price is that between cores with no cache in common: a team that divides the rows cannot be
/// dissolved at run time without changing the bits.
constexpr double kPartialNsPerByte = 0.6;

/// Between a GPU's blocks: the barrier itself, and the misses that follow it.
constexpr double kClusterBarrierNs = 450;
constexpr double kGridBarrierNs = 1500;

static double elementsOf(ArrayRef<prim::Extent> shape, int64_t rows) {
  return static_cast<double>(assumedPoints(shape, rows));
}

static double bytesOf(Value buffer, int64_t rows) {
  return elementsOf(cast<kernel::BufferType>(buffer.getType()).getShape(), rows) *
         static_cast<double>(Layout(buffer).elementBytes);
}

double plannedCycles(kernel::NestOp nest, int64_t rows) {
  if (kernel::TargetAttr::of(nest).hasThreads())
    return ThreadCost(nest, rows, /*workers=*/1).cycles(ThreadPlan::of(nest));
  return NestCost(nest, NestCost::Layouts::Chosen).cycles(RegisterPlan::of(nest), rows);
}

double repeatedCycles(kernel::NestOp nest, int64_t rows) {
  return plannedCycles(nest, rows) * static_cast<double>(assumedTrips(nest, rows));
}

double stepCycles(kernel::NestOp nest, int64_t rows) {
  if (!isInTiles(nest))
    return repeatedCycles(nest, rows);
  int64_t tile = *nest->getParentOfType<kernel::ScheduleOp>().getRowCapacity();
  int64_t wholeTiles = rows / tile;
  return (static_cast<double>(wholeTiles) * repeatedCycles(nest, tile)) +
         (rows % tile ? repeatedCycles(nest, rows % tile) : 0);
}

TeamEstimate estimateTeam(kernel::ScheduleOp schedule) {
  TeamEstimate estimate;
  kernel::TargetAttr target = kernel::TargetAttr::of(schedule);
  kernel::StepsOp steps = schedule.getSteps();
  int64_t many = schedule.getRowCapacity().value_or(schedule.getTypicalRows());
  auto nanoseconds = [&](kernel::NestOp nest, int64_t rows) {
    return repeatedCycles(nest, rows) /
           (target.hasThreads() ? kGpuCyclesPerNanosecond : kCyclesPerNanosecond);
  };
  // The CPU's estimate has no such term, which only a team can do without.
  bool hasSerialTerm = target.hasThreads() || schedule.getMaxWorkers() > 1;
  steps.walk([&](kernel::NestOp nest) {
    double forMany = nanoseconds(nest, many);
    if (isInTiles(nest)) {
      estimate.workerRows = target.getRowGranule();
      estimate.rowNs += forMany / static_cast<double>(many);
    } else if (nest.getOwner() != kernel::Owner::Split && hasSerialTerm) {
      estimate.serialNs += nanoseconds(nest, schedule.getTypicalRows());
    } else if (target.hasThreads() && llvm::any_of(Effects(nest).reads, isPartial)) {
      // Each worker that shares the sum also adds a term to it.
      estimate.serialNs += forMany / static_cast<double>(schedule.getTypicalWorkers());
    } else {
      double forOne = nanoseconds(nest, 1);
      estimate.fixedNs += forOne;
      estimate.rowNs += (forMany - forOne) / static_cast<double>(many);
    }
  });

  double barriers = 0;
  steps.walk([&](kernel::BarrierOp barrier) {
    barriers += static_cast<double>(assumedTrips(barrier, schedule.getTypicalRows()));
  });
  if (target.hasThreads()) {
    estimate.clusterNs = kClusterBarrierNs * barriers;
    estimate.teamNs = kGridBarrierNs * barriers;
    return estimate;
  }
  estimate.teamNs = kBarrierNs * barriers;
  for (auto buffer : schedule.getOps<kernel::BufferOp>()) {
    if (isPartial(buffer) || buffer.getShared())
      estimate.teamNs +=
          bytesOf(buffer, schedule.getTypicalRows()) *
          (isPartial(buffer) && !isTable(buffer) ? kPartialNsPerByte : kSharedNsPerByte);
  }
  return estimate;
}

double contractionFlops(kernel::NestOp nest, int64_t rows) {
  kernel::ReduceOp reduction = nest.getReduction();
  if (!reduction || !reduction.isContraction())
    return 0;
  return 2 * elementsOf(NestLoops(nest).extents, rows) *
         static_cast<double>(assumedTrips(nest, rows));
}

double stepFlops(kernel::ScheduleOp schedule, int64_t rows) {
  double flops = 0;
  schedule.getSteps().walk([&](kernel::NestOp nest) { flops += contractionFlops(nest, rows); });
  return flops;
}

double trafficBytes(kernel::ScheduleOp schedule, int64_t rows) {
  Effects effects(schedule);
  double bytes = 0;
  for (Value buffer : llvm::concat<const Value>(effects.reads, effects.writes))
    if (buffer.getDefiningOp<kernel::SlotOp>())
      bytes += bytesOf(buffer, rows);
  return bytes;
}

kernel::ScheduleOp scheduleFor(ModuleOp module, prim::EntryKind kind, int64_t rows) {
  for (auto schedule : module.getOps<kernel::ScheduleOp>())
    if (schedule.getKind() == kind && rows <= schedule.getMaxRows().value_or(rows))
      return schedule;
  return {};
}

} // namespace smallnn

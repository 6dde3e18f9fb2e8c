#include "compiler/Analysis/StepCost.h"

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/CostModel.h"
#include "compiler/Analysis/Layout.h"

using namespace mlir;

namespace smallnn {

constexpr double kBarrierNs = 250;
/// For a shared buffer, half of which one core writes and another reads.
constexpr double kSharedNsPerByte = 0.03;
/// A partial gradient crosses to the worker that updates its weights, and the weights cross back.
/// The price is that between cores with no cache in common: a team that divides the rows cannot be
/// dissolved at run time without changing the bits.
constexpr double kPartialNsPerByte = 0.35;

static double elementsOf(ArrayRef<prim::Extent> shape, int64_t rows) {
  double elements = 1;
  for (prim::Extent extent : shape)
    elements *= static_cast<double>(assumedExtent(extent, rows));
  return elements;
}

static double bytesOf(Value buffer, int64_t rows) {
  return elementsOf(cast<kernel::BufferType>(buffer.getType()).getShape(), rows) *
         static_cast<double>(Layout(buffer).elementBytes);
}

double stepCycles(kernel::NestOp nest, int64_t rows) {
  if (!isa<kernel::TilesOp>(nest->getParentOp()))
    return plannedCycles(nest, rows);
  int64_t tile = *nest->getParentOfType<kernel::ScheduleOp>().getRowCapacity();
  int64_t wholeTiles = rows / tile;
  return (static_cast<double>(wholeTiles) * plannedCycles(nest, tile)) +
         (rows % tile ? plannedCycles(nest, rows % tile) : 0);
}

TeamEstimate estimateTeam(kernel::ScheduleOp schedule) {
  TeamEstimate estimate;
  kernel::StepsOp steps = schedule.getSteps();
  int64_t many = schedule.getRowCapacity().value_or(schedule.getTypicalRows());
  auto perRow = static_cast<double>(many);
  steps.walk([&](kernel::NestOp nest) {
    double forMany = plannedCycles(nest, many) / kCyclesPerNanosecond;
    if (isa<kernel::TilesOp>(nest->getParentOp())) {
      estimate.workerRows = kernel::TargetAttr::of(schedule).getRowGranule();
      estimate.rowNs += forMany / perRow;
    } else if (nest.getOwner() == kernel::Owner::Split) {
      double forOne = plannedCycles(nest, 1) / kCyclesPerNanosecond;
      estimate.fixedNs += forOne;
      estimate.rowNs += (forMany - forOne) / perRow;
    }
  });

  estimate.teamNs =
      kBarrierNs * static_cast<double>(llvm::range_size(steps.getOps<kernel::BarrierOp>()));
  for (auto buffer : schedule.getOps<kernel::BufferOp>()) {
    bool isPartial = llvm::is_contained(buffer.getType().getShape(), prim::Symbol::Workers);
    if (isPartial || buffer.getShared())
      estimate.teamNs += bytesOf(buffer, schedule.getTypicalRows()) *
                         (isPartial ? kPartialNsPerByte : kSharedNsPerByte);
  }
  return estimate;
}

double contractionFlops(kernel::NestOp nest, int64_t rows) {
  kernel::ReduceOp reduction = nest.getReduction();
  if (!reduction || !reduction.isContraction())
    return 0;
  return 2 * elementsOf(NestLoops(nest).extents, rows);
}

double trafficBytes(kernel::ScheduleOp schedule, int64_t rows) {
  Effects effects(schedule);
  double bytes = 0;
  for (Value buffer : llvm::concat<const Value>(effects.reads, effects.writes))
    if (buffer.getDefiningOp<kernel::SlotOp>())
      bytes += bytesOf(buffer, rows);
  return bytes;
}

} // namespace smallnn

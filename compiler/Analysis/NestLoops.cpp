#include "compiler/Analysis/NestLoops.h"

#include "compiler/Analysis/Access.h"

using namespace mlir;

namespace smallnn {

constexpr int64_t kTypicalTime = 32;

int64_t assumedExtent(prim::Extent extent, int64_t rows) {
  if (extent.isStatic())
    return extent.size();
  if (extent == prim::Symbol::Rows)
    return rows;
  return extent.isLength() ? kTypicalTime : 1;
}

int64_t assumedPoints(ArrayRef<prim::Extent> shape, int64_t rows) {
  int64_t points = 1;
  for (prim::Extent extent : shape)
    points *= assumedExtent(extent, rows);
  return points;
}

int64_t assumedTrips(Operation *op, int64_t rows) {
  auto loop = op->getParentOfType<kernel::LoopOp>();
  return loop ? assumedExtent(loop.getExtent(), rows) * assumedTrips(loop, rows) : 1;
}

bool isTranscendental(Operation *op) {
  return isa<math::MathDialect>(op->getDialect()) &&
         !isa<math::AbsFOp, math::SqrtOp, math::FloorOp, math::CeilOp, math::RoundEvenOp>(op);
}

RegisterPlan RegisterPlan::of(kernel::NestOp nest) {
  int64_t rank = std::ssize(nest.getExtents());
  RegisterPlan plan{.laneAxis = nest.getLaneAxis(), .lanes = nest.getLanes().value_or(1)};
  plan.block.assign(rank, 1);
  if (auto block = nest.getBlock())
    plan.block.assign(*block);
  else if (plan.laneAxis)
    plan.block[*plan.laneAxis] = plan.lanes;
  if (kernel::ReduceOp reduction = nest.getReduction(); reduction && reduction.getLanes()) {
    plan.dotAxis = rank + *reduction.getLaneAxis();
    plan.dotLanes = *reduction.getLanes();
  }
  return plan;
}

void RegisterPlan::applyTo(kernel::NestOp nest) const {
  if (laneAxis) {
    nest.setLaneAxis(laneAxis);
    nest.setLanes(lanes);
  }
  if (!block.empty())
    nest.setBlock(block);
  if (dotAxis) {
    nest.getReduction().setLaneAxis(*dotAxis - std::ssize(nest.getExtents()));
    nest.getReduction().setLanes(dotLanes);
  }
}

NestLoops::NestLoops(kernel::NestOp nest)
    : nest(nest), reduction(nest.getReduction()), rank(std::ssize(nest.getExtents())),
      extents(nest.getShape()) {
  llvm::append_range(variables, nest.getBody()->getArguments());
  if (reduction) {
    llvm::append_range(variables, reduction.getBody()->getArguments());
    llvm::append_range(extents, reduction.getShape());
  }
  for (auto [axis, variable] : llvm::enumerate(variables))
    axes[variable] = uint64_t{1} << axis;

  nest.getBody()->walk([&](Operation *op) {
    if (op->getNumResults() == 0)
      return;
    uint64_t varying = 0;
    auto map = op->getAttrOfType<AffineMapAttr>("map");
    unsigned position = 0;
    for (Value operand : op->getOperands())
      if (!operand.getType().isIndex() || map.getValue().isFunctionOfDim(position++))
        varying |= axesOf(operand);
    // A reduction has an accumulator for every point of the block.
    axes[op->getResult(0)] = op == reduction ? llvm::maskTrailingOnes<uint64_t>(rank) : varying;
  });
}

bool NestLoops::runsOverRows(Value variable) const {
  kernel::LoopOp loop = kernel::LoopOp::of(variable);
  return (loop ? loop.getExtent() : extents[axisOf(variable)]) == prim::Symbol::Rows;
}

/// Whether the operand with lanes is too large to be swept for each few points of the other.
static bool lanesOutgrowCache(const NestLoops &loops, int64_t laneAxis) {
  int64_t rows = loops.nest->getParentOfType<kernel::ScheduleOp>().getTypicalRows();
  int64_t bytes = loops.reduction->getResult(0).getType().getIntOrFloatBitWidth() / 8;
  for (auto [axis, extent] : llvm::enumerate(loops.extents))
    if (std::cmp_equal(axis, laneAxis) || std::cmp_greater_equal(axis, loops.rank))
      bytes *= assumedExtent(extent, rows);
  return bytes > kernel::TargetAttr::of(loops.nest).getFastBytes();
}

SmallVector<int64_t> NestLoops::order(std::optional<int64_t> laneAxis) const {
  SmallVector<int64_t> nesting = llvm::to_vector(llvm::seq(rank));
  auto isLanes = [&](int64_t axis) { return axis == laneAxis; };
  // A contraction sweeps all rows past each few weights, which then stay in the first cache. It
  // finishes one position of the rows, in time or in an image, before the next. Anything else walks
  // memory in order.
  if (auto rows = rowsAxisOf(ArrayRef(extents).take_front(rank)); reduction && rows) {
    uint64_t positions = 0;
    for (auto load : kernel::ReduceOp(reduction).getOps<kernel::LoadOp>())
      positions |= variesWith(load, *rows) ? axesOf(load) : 0;
    std::ranges::stable_sort(
        nesting, {}, [&](int64_t axis) { return axis == rows ? 2 : !(positions >> axis & 1); });
  } else if (reduction && laneAxis && lanesOutgrowCache(*this, *laneAxis)) {
    std::ranges::stable_partition(nesting, isLanes);
  } else {
    std::ranges::stable_partition(nesting, std::not_fn(isLanes));
  }
  return nesting;
}

SmallVector<int64_t> NestLoops::reductionOrder(std::optional<int64_t> dotAxis) const {
  auto nesting = llvm::to_vector(llvm::seq(rank, std::ssize(extents)));
  std::ranges::stable_partition(nesting, [&](int64_t axis) { return axis != dotAxis; });
  return nesting;
}

std::string NestLoops::describe() const {
  std::string own = prim::toString(ArrayRef(extents).take_front(rank));
  for (Operation *op = nest; (op = op->getParentOfType<kernel::LoopOp>());)
    own = prim::toString(cast<kernel::LoopOp>(op).getExtent()) + " x " + own;
  if (!reduction)
    return own;
  return own + " " + stringifyCombiner(kernel::ReduceOp(reduction).getCombiner()).str() + " over " +
         prim::toString(ArrayRef(extents).drop_front(rank));
}

unsigned lineOf(Operation *op) {
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  return place ? place.getLine() : 0;
}

} // namespace smallnn

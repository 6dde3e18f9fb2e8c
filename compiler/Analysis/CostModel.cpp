#include "compiler/Analysis/CostModel.h"

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/Layout.h"

using namespace mlir;

namespace smallnn {

using prim::Symbol;

constexpr double kLoadsPerCycle = 2;
constexpr double kInstructionsPerCycle = 4;
constexpr double kAccumulateLatency = 4;
/// When operands come from the second cache, it takes more accumulators to keep the units busy.
constexpr double kStreamingLatency = 6;
/// An out-of-order core runs this many iterations of a reduction beside the previous block's end.
constexpr double kOverlappedIterations = 8;
constexpr double kLoopInstructions = 2;
constexpr double kDivisionCycles = 4;
/// Compile time and instruction cache: 100 more instructions must save 1% of the time.
constexpr double kPricePerInstruction = 1e-4;
constexpr double kCompactPricePerInstruction = 2e-3;

/// In units of one multiplication.
static double arithmeticOf(Operation *op) {
  if (isa<arith::MulFOp>(op) && op->hasOneUse() &&
      isa<arith::AddFOp, arith::SubFOp, kernel::YieldOp>(*op->user_begin()))
    return 0; // Part of a fused multiply-add.
  if (isa<arith::ConstantOp, arith::IndexCastOp, kernel::WorkerOp, kernel::ReduceOp>(op))
    return 0;
  return isTranscendental(op) ? 13 : 1;
}

NestCost::NestCost(kernel::NestOp nest, Layouts layouts)
    : loops(nest), target(kernel::TargetAttr::of(nest)) {
  auto schedule = nest->getParentOfType<kernel::ScheduleOp>();
  typicalRows = schedule.getTypicalRows();
  rowCapacity = schedule.getRowCapacity();
  pricePerInstruction = schedule.getCompact() ? kCompactPricePerInstruction : kPricePerInstruction;
  vectorLanes = target.getLanes(Float32Type::get(nest.getContext()));
  nest.getBody()->walk([&](Operation *op) {
    (isa<kernel::NestOp>(op->getParentOp()) ? afterReduction : inReduction)
        .push_back(describe(op, layouts));
    for (Value result : op->getResults())
      if (result.getType().isF64() && loops.axesOf(result))
        vectorLanes = target.getLanes(result.getType());
    checks |= isa<kernel::CheckOp>(op);
    if (auto store = dyn_cast<kernel::StoreOp>(op))
      needsExactRows |= hasScatteredRows(store.getBuffer());
  });
}

NestCost::Work NestCost::describe(Operation *op, Layouts layouts) const {
  Work work{.axes = op->getNumResults() ? loops.axesOf(op->getResult(0)) : ~uint64_t{0}};
  if (!isa<kernel::LoadOp, kernel::StoreOp>(op)) {
    work.arithmetic = arithmeticOf(op);
    work.divides = isa<arith::DivFOp, math::SqrtOp>(op);
    return work;
  }
  Access access = Access::of(op);
  (access.isStore() ? work.stores : work.loads) = true;
  std::optional<int64_t> contiguous = Layout(access.buffer).contiguousAxis();
  for (auto [axis, variable] : llvm::enumerate(loops.variables)) {
    std::optional<int64_t> walked = access.axisWalkedBy(variable);
    if (walked && (layouts == Layouts::Open || walked == contiguous))
      work.contiguousAxes |= uint64_t{1} << axis;
  }
  return work;
}

/// Whether a block may run past the end of the axis, or a static tail can finish it.
bool NestCost::canPad(int64_t axis) const {
  prim::Extent extent = loops.extents[axis];
  return !checks &&
         (extent.isStatic() || (extent == Symbol::Rows && rowCapacity && !needsExactRows));
}

int64_t NestCost::fullLanes(int64_t axis) const {
  prim::Extent extent = loops.extents[axis];
  int64_t room = extent.isStatic() ? extent.size() : *rowCapacity;
  return std::min<int64_t>(vectorLanes, llvm::PowerOf2Ceil(room));
}

SmallVector<RegisterPlan> NestCost::lanePlacements() const {
  SmallVector<std::optional<int64_t>> laneAxes;
  SmallVector<std::optional<int64_t>> dotAxes = {std::nullopt};
  for (int64_t axis : llvm::reverse(llvm::seq(std::ssize(loops.extents))))
    if (canPad(axis))
      (axis < loops.rank ? laneAxes : dotAxes).push_back(axis);
  laneAxes.push_back(std::nullopt);

  SmallVector<RegisterPlan> placements;
  for (std::optional<int64_t> dotAxis : dotAxes)
    for (std::optional<int64_t> laneAxis : laneAxes)
      placements.push_back({.laneAxis = laneAxis, .dotAxis = dotAxis});
  return placements;
}

/// The vectors or scalars along each axis that `points` take within the reduction.
static SmallVector<int64_t> accumulatorsAlong(const RegisterPlan &plan, ArrayRef<int64_t> points) {
  SmallVector<int64_t> counts(points);
  if (plan.laneAxis && !plan.dotAxis)
    counts[*plan.laneAxis] = llvm::divideCeilSigned(counts[*plan.laneAxis], plan.lanes);
  return counts;
}

bool NestCost::fitsRegisters(const RegisterPlan &plan) const {
  SmallVector<int64_t> counts = accumulatorsAlong(plan, plan.block);
  int64_t accumulators = llvm::product_of(counts);
  // The operands along the block's shorter side stay in registers while the others stream by.
  int64_t operands = counts.empty() ? 1 : accumulators / *llvm::max_element(counts);
  return accumulators + operands + 1 <= target.getRegisters();
}

double NestCost::Demand::cycles() const {
  double issue = (instructions() + control) / kInstructionsPerCycle;
  double busiest = std::max({arithmetic / kMultipliersPerCycle, loads / kLoadsPerCycle, stores,
                             divisions * kDivisionCycles, issue});
  // No unit stays fully busy, so fewer instructions are somewhat faster all the same.
  return busiest + (issue / 16);
}

void NestCost::Demand::add(const Demand &other, double times) {
  arithmetic += other.arithmetic * times;
  loads += other.loads * times;
  stores += other.stores * times;
  divisions += other.divisions * times;
  control += other.control * times;
}

NestCost::Demand NestCost::demand(ArrayRef<Work> work, ArrayRef<int64_t> counts,
                                  std::optional<int64_t> laneAxis, int64_t lanes) const {
  uint64_t blocked = 0;
  for (auto [axis, count] : llvm::enumerate(counts))
    blocked |= uint64_t{count >= 2} << axis;

  Demand total{.control = kLoopInstructions};
  for (const Work &op : work) {
    double instances = 1;
    for (auto [axis, count] : llvm::enumerate(counts))
      instances *= op.axes >> axis & 1 ? static_cast<double>(count) : 1;
    total.arithmetic += op.arithmetic * instances;
    total.divisions += op.divides ? instances : 0;
    if (!op.loads && !op.stores)
      continue;
    if (laneAxis && (op.axes & ~op.contiguousAxes) >> *laneAxis & 1) {
      // Neighbours in the block can be loaded together and transposed; else it is lane by lane.
      uint64_t transposable = op.loads ? op.contiguousAxes & blocked : 0;
      instances *= static_cast<double>(lanes);
      if (transposable) {
        auto count = static_cast<double>(counts[llvm::countr_zero(transposable)]);
        instances *= std::ceil(count / 4) / count;
      }
      total.arithmetic += instances * 1.5;
    }
    (op.loads ? total.loads : total.stores) += instances;
  }
  return total;
}

NestCost::Estimate NestCost::estimateBlock(const RegisterPlan &plan, ArrayRef<int64_t> points,
                                           int64_t rows) const {
  SmallVector<int64_t> vectors(points);
  if (plan.laneAxis)
    vectors[*plan.laneAxis] = llvm::divideCeilSigned(vectors[*plan.laneAxis], plan.lanes);
  Demand after = demand(afterReduction, vectors, plan.laneAxis, plan.lanes);
  if (!loops.reduction)
    return {after.cycles(), after.instructions()};

  double iterations = 1;
  for (int64_t axis : llvm::seq(loops.rank, std::ssize(loops.extents)))
    iterations *= static_cast<double>(llvm::divideCeilSigned(
        assumedExtent(loops.extents[axis], rows), axis == plan.dotAxis ? plan.dotLanes : 1));
  SmallVector<int64_t> counts = accumulatorsAlong(plan, points);
  Demand each = plan.dotAxis ? demand(inReduction, counts, plan.dotAxis, plan.dotLanes)
                             : demand(inReduction, counts, plan.laneAxis, plan.lanes);
  if (plan.dotAxis) { // Folding takes two shuffles and an addition for each pair, at each level.
    auto results = static_cast<double>(llvm::product_of(vectors));
    double unpaired = std::max(0, llvm::countr_zero<uint64_t>(plan.dotLanes) -
                                      llvm::countr_zero<uint64_t>(plan.lanes));
    after.arithmetic += 3 * results * (static_cast<double>(plan.lanes) - 1 + unpaired);
  }
  double instructions = each.instructions() + after.instructions();
  double overlapped = std::min(iterations, kOverlappedIterations);
  after.add(each, overlapped);
  after.control += kLoopInstructions;
  bool streams =
      2 * iterations * kernel::kCacheLineBytes >= static_cast<double>(target.getFastBytes());
  double iteration = std::max(each.cycles(), streams ? kStreamingLatency : kAccumulateLatency);
  return {after.cycles() + ((iterations - overlapped) * iteration), instructions};
}

NestCost::Estimate NestCost::estimate(const RegisterPlan &plan, int64_t rows) const {
  // Each static axis has whole blocks and perhaps a shorter one, with code of its own.
  struct Piece {
    SmallVector<int64_t> points;
    double repeats;
  };
  SmallVector<Piece> pieces = {{{}, 1}};
  for (auto [extent, block] : llvm::zip(loops.extents, plan.block)) {
    int64_t size = assumedExtent(extent, rows);
    if (!extent.isStatic())
      size = llvm::divideCeilSigned(size, block) * block;
    SmallVector<Piece> longer;
    for (auto [points, repeats] : {std::pair(block, size / block), {size % block, 1}}) {
      if (points == 0 || repeats == 0)
        continue;
      for (Piece piece : pieces) {
        piece.points.push_back(points);
        piece.repeats *= static_cast<double>(repeats);
        longer.push_back(piece);
      }
    }
    pieces = longer;
  }

  Estimate total;
  for (const Piece &piece : pieces) {
    Estimate one = estimateBlock(plan, piece.points, rows);
    total.cycles += one.cycles * piece.repeats;
    total.instructions += one.instructions;
  }
  return total;
}

double NestCost::cycles(const RegisterPlan &plan, int64_t rows) const {
  return estimate(plan, rows).cycles;
}

std::pair<RegisterPlan, double> NestCost::bestBlock(RegisterPlan placement) const {
  // In f64 half as many rows fill the same vectors, and a batch's last block wastes less.
  int64_t granule =
      target.getRowGranule() * vectorLanes / target.getLanes(Float32Type::get(target.getContext()));
  auto allows = [&](int64_t axis, int64_t block, int64_t lanes) {
    prim::Extent extent = loops.extents[axis];
    if (block == 1 || !canPad(axis))
      return block == 1;
    if (extent.isStatic())
      return block - lanes < extent.size();
    return std::min(*rowCapacity, granule) % block == 0;
  };

  RegisterPlan plan = placement;
  plan.dotLanes = plan.dotAxis ? fullLanes(*plan.dotAxis) : 1;
  plan.block.assign(loops.rank, 1);
  RegisterPlan best = plan;
  double bestScore = INFINITY;
  auto consider = [&] {
    if (!fitsRegisters(plan))
      return false;
    Estimate cost = estimate(plan, typicalRows);
    double score = cost.cycles * (1 + pricePerInstruction * cost.instructions);
    if (score < bestScore)
      std::tie(best, bestScore) = std::tie(plan, score);
    return true;
  };
  // Besides the lane axis, one more axis is blocked: two sides give all the reuse there is.
  auto considerOtherSides = [&] {
    if (!consider())
      return false;
    for (int64_t axis : llvm::seq(loops.rank)) {
      if (axis == plan.laneAxis)
        continue;
      for (int64_t block : llvm::seq<int64_t>(2, target.getRegisters())) {
        plan.block[axis] = block;
        if (allows(axis, block, 1) && !consider())
          break;
      }
      plan.block[axis] = 1;
    }
    return true;
  };

  if (!plan.laneAxis) {
    considerOtherSides();
    return {best, bestScore};
  }
  int64_t axis = *plan.laneAxis;
  // A dot product has an accumulator for each lane of its result, so narrow results pay there.
  for (plan.lanes = fullLanes(axis); plan.lanes >= (plan.dotAxis ? 2 : fullLanes(axis));
       plan.lanes /= 2) {
    for (int64_t vectors : llvm::seq<int64_t>(1, target.getRegisters())) {
      plan.block[axis] = vectors * plan.lanes;
      if (allows(axis, plan.block[axis], plan.lanes) && !considerOtherSides())
        break;
    }
  }
  return {best, bestScore};
}

} // namespace smallnn

#include "compiler/Analysis/CostModel.h"
#include "compiler/Analysis/Layout.h"
#include "compiler/Passes.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_BLOCKREGISTERS
#include "compiler/Passes.h.inc"

namespace {

/// Starts the accumulators at a bias, which saves adding it afterwards.
void startFromAddend(kernel::ReduceOp reduction) {
  if (reduction.getCombiner() != prim::Combiner::Sum || reduction.getLanes() ||
      reduction.getInitial() || !reduction->hasOneUse())
    return;
  auto sum = dyn_cast<arith::AddFOp>(*reduction->user_begin());
  if (!sum)
    return;
  auto addend =
      (sum.getLhs() == reduction ? sum.getRhs() : sum.getLhs()).getDefiningOp<kernel::LoadOp>();
  if (!addend)
    return;
  if (reduction->isBeforeInBlock(addend))
    addend->moveBefore(reduction);
  reduction.getInitialMutable().assign(addend);
  sum.replaceAllUsesWith(reduction.getResult());
  sum.erase();
}

/// A block comes back to one operand's panel for each panel of the other. A sum that is added to a
/// partial result anyway can be cut where those panels still fit the first cache.
void cutIntoChunks(kernel::NestOp nest) {
  NestLoops loops(nest);
  if (nest.getOps<kernel::FirstTileOp>().empty() || !loops.reduction.isContraction())
    return;
  RegisterPlan plan = RegisterPlan::of(nest);
  SmallVector<int64_t> order = loops.reductionOrder(plan.dotAxis);
  if (order.size() < 2)
    return;
  int64_t rows = *nest->getParentOfType<kernel::ScheduleOp>().getRowCapacity();
  int64_t bytesPerTrip = 0;
  for (auto load : loops.reduction.getOps<kernel::LoadOp>()) {
    int64_t bytes = Layout(load.getBuffer()).elementBytes;
    for (int64_t axis : llvm::seq(std::ssize(loops.extents)))
      if (axis != order.front() && loops.variesWith(load, axis))
        bytes *= axis < loops.rank ? plan.block[axis] : assumedExtent(loops.extents[axis], rows);
    bytesPerTrip += bytes;
  }
  int64_t room = kernel::TargetAttr::of(nest).getFastBytes() * 9 / 16;
  int64_t trips = std::max<int64_t>(room / std::max<int64_t>(bytesPerTrip, 1), 1);
  if (prim::Extent extent = loops.extents[order.front()];
      !extent.isStatic() || trips < extent.size())
    loops.reduction.setChunk(trips);
}

struct BlockRegistersPass : impl::BlockRegistersBase<BlockRegistersPass> {
  void runOnOperation() override {
    getOperation().walk([](kernel::NestOp nest) {
      if (kernel::ReduceOp reduction = nest.getReduction())
        startFromAddend(reduction);
      NestCost(nest, NestCost::Layouts::Chosen)
          .bestBlock(RegisterPlan::of(nest))
          .first.applyTo(nest);
      if (nest.getReduction())
        cutIntoChunks(nest);
    });
  }
};

} // namespace
} // namespace smallnn

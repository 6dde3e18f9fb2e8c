#include "compiler/Analysis/CostModel.h"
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

struct BlockRegistersPass : impl::BlockRegistersBase<BlockRegistersPass> {
  void runOnOperation() override {
    getOperation().walk([](kernel::NestOp nest) {
      if (kernel::ReduceOp reduction = nest.getReduction())
        startFromAddend(reduction);
      NestCost(nest, NestCost::Layouts::Chosen)
          .bestBlock(RegisterPlan::of(nest))
          .first.applyTo(nest);
    });
  }
};

} // namespace
} // namespace smallnn

#include "compiler/Analysis/ThreadPlan.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/Phases.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_SYNCHRONIZE
#include "compiler/Passes.h.inc"

namespace {

bool needsSync(Operation *earlier, Operation *later, Value) {
  return !isSingleThreaded(earlier) || !isSingleThreaded(later);
}

/// Every loop's body ends with all threads together. So do the steps and the tiles, which run at
/// least once.
void synchronize(Block &block) {
  for (Operation &op : block)
    if (isa<kernel::StepsOp, kernel::TilesOp, kernel::LoopOp>(op))
      synchronize(op.getRegion(0).front());

  for (Block::iterator begin = block.begin();;) {
    auto end = std::find_if(begin, block.end(), llvm::IsaPred<kernel::BarrierOp, kernel::CommitOp>);
    bool lastNeedsNone = end == block.end() ? isa<kernel::ScheduleOp>(block.getParentOp())
                                            : isa<kernel::BarrierOp>(*end);
    SmallVector<Phase> phases = sortIntoPhases(block, begin, end, needsSync);
    if (lastNeedsNone && !phases.empty())
      phases.pop_back();
    for (const Phase &phase : phases)
      if (isa<kernel::NestOp, kernel::LoopOp>(phase.back()))
        endWith<kernel::SyncOp>(phase);
    if (end == block.end())
      break;
    begin = std::next(end);
  }
  for (auto loop : block.getOps<kernel::LoopOp>()) {
    // Buffers take turns at an address across the syncs in a loop, but these may not run at all.
    if ((loop.getLimit() || loop.getExtent() == prim::Symbol::Rows) &&
        isa_and_present<kernel::NestOp, kernel::LoopOp>(loop->getNextNode()))
      endWith<kernel::SyncOp>({loop});
    guardLimit<kernel::SyncOp>(loop);
  }
  // A fault in the next step must not reach a thread that is still looking at this one.
  if (!block.empty() && isa<kernel::CommitOp>(block.back()))
    endWith<kernel::SyncOp>({&block.back()});
}

struct SynchronizePass : impl::SynchronizeBase<SynchronizePass> {
  void runOnOperation() override { synchronize(*getOperation().getBody()); }
};

} // namespace
} // namespace smallnn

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

/// Every loop's body ends with all threads together, and so does the loop.
void synchronize(Block &block) {
  for (Operation &op : block)
    if (isa<kernel::StepsOp, kernel::TilesOp, kernel::LoopOp>(op))
      synchronize(op.getRegion(0).front());

  // Nothing moves past a `kernel.loop`, so what is staged for one takes no room before its turn.
  for (Block::iterator begin = block.begin();;) {
    auto end = std::find_if(begin, block.end(),
                            llvm::IsaPred<kernel::BarrierOp, kernel::CommitOp, kernel::LoopOp>);
    bool lastNeedsNone = end == block.end() ? isa<kernel::ScheduleOp>(block.getParentOp())
                                            : isa<kernel::BarrierOp>(*end);
    SmallVector<Phase> phases = sortIntoPhases(block, begin, end, needsSync);
    if (lastNeedsNone && !phases.empty())
      phases.pop_back();
    for (const Phase &phase : phases)
      if (isa<kernel::NestOp>(phase.back()))
        endWith<kernel::SyncOp>(phase);
    if (end == block.end())
      break;
    begin = std::next(end);
    if (auto loop = dyn_cast<kernel::LoopOp>(*end); loop && loop.getLimit()) {
      guardLimit<kernel::SyncOp>(loop);
      // Its last look at its limit follows its last sync.
      endWith<kernel::SyncOp>({loop});
    }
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

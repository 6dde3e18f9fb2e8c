#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/StepCost.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/Phases.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_DISTRIBUTE
#include "compiler/Passes.h.inc"

namespace {

using kernel::Owner;

constexpr int64_t kMaxWorkers = 256;
/// A shorter nest is not worth dividing even where its barrier is there already.
constexpr double kSplitCycles = 500;
/// A GPU's barrier takes longer.
constexpr double kSplitCyclesOnThreads = 2000;
/// In a loop, a nest must also pay for a barrier of its own.
constexpr double kSplitCyclesInLoop = 6000;
/// A shorter step cannot pay for its barriers.
constexpr double kTeamCycles = 10'000;

bool isShared(Value buffer) {
  auto temporary = buffer.getDefiningOp<kernel::BufferOp>();
  return !temporary || temporary.getShared();
}

bool hasReadersBeyondFirst(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation *user) {
    return !isa<kernel::StoreOp>(user) && ownerOf(statementOf(user)) != Owner::First;
  });
}

/// Whether the nest only repacks for the tiles. Each worker reads all of the result, and fetching
/// half of it from another core would take longer than making all of it.
bool packsForTiles(kernel::NestOp nest) {
  auto isOwnOrTiled = [&](Operation *user) {
    return nest->isAncestor(user) || user->getParentOfType<kernel::TilesOp>();
  };
  auto store = dyn_cast<kernel::StoreOp>(nest.getBody()->back());
  return store && nest.getBody()->getOperations().size() == 2 && !isShared(store.getBuffer()) &&
         llvm::all_of(store.getBuffer().getUsers(), isOwnOrTiled);
}

/// Splits long nests. A short one is repeated by each worker that needs its result, which is
/// cheaper than a barrier.
Owner chooseOwner(kernel::NestOp nest, int64_t rows) {
  if (std::optional<Owner> given = nest.getOwner())
    return *given;
  if (nest->getParentOfType<kernel::LoopOp>())
    return !nest.getExtents().empty() && plannedCycles(nest, rows) >= kSplitCyclesInLoop
               ? Owner::Split
               : Owner::First;
  if (packsForTiles(nest))
    return Owner::Each;
  bool hasThreads = kernel::TargetAttr::of(nest).hasThreads();
  if (!nest.getExtents().empty() &&
      plannedCycles(nest, rows) >= (hasThreads ? kSplitCyclesOnThreads : kSplitCycles))
    return Owner::Split;
  Effects effects(nest);
  if (llvm::any_of(effects.writes, isShared) ||
      llvm::none_of(effects.writes, hasReadersBeyondFirst))
    return Owner::First;
  return Owner::Each;
}

void assignOwners(ArrayRef<kernel::NestOp> nests, int64_t rows) {
  for (kernel::NestOp nest : llvm::reverse(nests))
    nest.setOwner(chooseOwner(nest, rows));
  // Sharing a buffer stops its other writers from repeating, which may share their buffers too.
  for (bool changed = true; changed;) {
    changed = false;
    for (kernel::NestOp nest : nests) {
      Effects effects(nest);
      if (ownerOf(nest) == Owner::Each && llvm::any_of(effects.writes, isShared))
        nest.setOwner(Owner::First);
      for (Value buffer : effects.writes) {
        if (isShared(buffer) || isPartial(buffer) || ownerOf(nest) == Owner::Each ||
            (ownerOf(nest) == Owner::First && !hasReadersBeyondFirst(buffer)))
          continue;
        buffer.getDefiningOp<kernel::BufferOp>().setShared(true);
        changed = true;
      }
    }
  }
}

bool needsBarrier(Operation *earlier, Operation *later, Value buffer) {
  bool sameWorker = ownerOf(earlier) == Owner::First && ownerOf(later) == Owner::First;
  return (isShared(buffer) || isPartial(buffer)) && !sameWorker;
}

void placeBarriers(kernel::ScheduleOp schedule) {
  auto phasesOf = [](Block *block) {
    return sortIntoPhases(*block, block->begin(), block->end(), needsBarrier);
  };
  SmallVector<kernel::LoopOp> loops;
  schedule.walk([&](kernel::LoopOp loop) { loops.push_back(loop); });
  for (kernel::LoopOp loop : loops)
    if (!isInTiles(loop) && ownerOf(loop) != Owner::First) {
      llvm::for_each(phasesOf(loop.getBody()), endWith<kernel::BarrierOp>);
      guardLimit<kernel::BarrierOp>(loop);
    }
  llvm::for_each(phasesOf(schedule.getSteps().getBody()), endWith<kernel::BarrierOp>);
  // The steps end with a barrier of their own, and the caller waits for the last phase.
  SmallVector<Phase> phases = phasesOf(schedule.getBody());
  for (const Phase &phase : llvm::drop_end(phases))
    if (!isa<kernel::StepsOp>(phase.back()))
      endWith<kernel::BarrierOp>(phase);
}

/// After the barrier that follows the last check, where there is one.
void placeCommit(kernel::StepsOp steps, bool hasBarriers) {
  auto ops = llvm::reverse(*steps.getBody());
  auto lastCheck = llvm::find_if(ops, [](Operation &op) { return Effects(&op).checks; });
  if (lastCheck == ops.end())
    return;
  Operation *after = &*lastCheck;
  while (hasBarriers && !isa<kernel::BarrierOp>(after))
    after = after->getNextNode();
  OpBuilder builder(steps.getContext());
  builder.setInsertionPointAfter(after);
  // A fault in the next step must not reach a worker that is still looking at this one.
  if (!kernel::CommitOp::create(builder, steps.getLoc())->getNextNode() && hasBarriers)
    kernel::BarrierOp::create(builder, steps.getLoc());
}

struct DistributePass : impl::DistributeBase<DistributePass> {
  void runOnOperation() override {
    kernel::ScheduleOp schedule = getOperation();
    kernel::StepsOp steps = schedule.getSteps();
    int64_t rows = schedule.getRowCapacity().value_or(schedule.getTypicalRows());
    SmallVector<kernel::NestOp> nests;
    double cycles = 0;
    schedule.walk([&](kernel::NestOp nest) {
      if (!isInTiles(nest))
        nests.push_back(nest);
      cycles += repeatedCycles(nest, rows);
    });

    bool hasThreads = kernel::TargetAttr::of(schedule).hasThreads();
    // Waking a CPU's threads would take longer than a call that runs once.
    bool mayPay = !schedule.getResident() && schedule.getKind() != prim::EntryKind::Ensemble &&
                  (hasThreads || schedule.getKind() != prim::EntryKind::Initialize);
    bool usesTeam = !steps.getOps<kernel::TilesOp>().empty() || (mayPay && cycles >= kTeamCycles);
    if (usesTeam) {
      schedule.setMaxWorkers(kMaxWorkers);
      assignOwners(nests, schedule.getTypicalRows());
      placeBarriers(schedule);
    }
    placeCommit(steps, usesTeam);
  }
};

} // namespace
} // namespace smallnn

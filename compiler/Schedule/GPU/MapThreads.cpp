#include "compiler/Analysis/ThreadCost.h"
#include "compiler/Passes.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_MAPTHREADS
#include "compiler/Passes.h.inc"

namespace {

/// In cycles for each instruction. It is fetched in every step, and NVRTC spends 0.3 ms on it,
/// which pays least in the entries that run least.
double priceOfCode(kernel::ScheduleOp schedule) {
  if (schedule.getKind() == prim::EntryKind::Initialize)
    return 1000;
  return llvm::is_contained({prim::EntryKind::Train, prim::EntryKind::Ensemble}, schedule.getKind())
             ? 2
             : 16;
}

/// Groups the nests that depend on each other. Within a phase, those are single-threaded.
llvm::EquivalenceClasses<Operation *> findChains(ArrayRef<kernel::NestOp> phase) {
  llvm::EquivalenceClasses<Operation *> chains;
  for (kernel::NestOp nest : phase) {
    chains.insert(nest);
    for (Value buffer : Effects(nest).writes)
      chains.unionSets(nest, buffer.getDefiningOp());
  }
  for (kernel::NestOp nest : phase)
    for (Value buffer : Effects(nest).reads)
      if (chains.contains(buffer.getDefiningOp()))
        chains.unionSets(nest, buffer.getDefiningOp());
  return chains;
}

/// Independent nests run side by side, each from the warp after the last one's.
void mapPhase(kernel::ScheduleOp schedule, ArrayRef<kernel::NestOp> phase) {
  int64_t workerWarps = kernel::TargetAttr::of(schedule).getThreads() / kWarpThreads;
  llvm::EquivalenceClasses<Operation *> chains = findChains(phase);
  DenseMap<Operation *, int64_t> firstWarps;
  int64_t nextWarp = 0;
  for (kernel::NestOp nest : phase) {
    ThreadCost cost(nest, schedule.getTypicalRows(), schedule.getTypicalWorkers());
    ThreadPlan plan = cost.best(priceOfCode(schedule));
    int64_t warps = cost.warps(plan);
    auto [first, isNew] = firstWarps.try_emplace(chains.getLeaderValue(nest), nextWarp);
    if (isNew)
      nextWarp = (nextWarp + warps) % workerWarps;
    plan.firstWarp = first->second;
    plan.scattersWarps = nest.getOwner() == kernel::Owner::Split && warps < workerWarps;
    plan.applyTo(nest);
  }
}

struct MapThreadsPass : impl::MapThreadsBase<MapThreadsPass> {
  void runOnOperation() override {
    SmallVector<kernel::NestOp> phase;
    getOperation().walk([&](Operation *op) {
      if (auto nest = dyn_cast<kernel::NestOp>(op))
        phase.push_back(nest);
      else if (isa<kernel::SyncOp, kernel::BarrierOp, kernel::ScheduleOp>(op))
        mapPhase(getOperation(), std::exchange(phase, {}));
    });
  }
};

} // namespace
} // namespace smallnn

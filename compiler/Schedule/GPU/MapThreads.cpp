#include "compiler/Analysis/ThreadCost.h"
#include "compiler/Passes.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_MAPTHREADS
#include "compiler/Passes.h.inc"

namespace {

struct MapThreadsPass : impl::MapThreadsBase<MapThreadsPass> {
  void runOnOperation() override {
    kernel::ScheduleOp schedule = getOperation();
    int64_t workerWarps = kernel::TargetAttr::of(schedule).getThreads() / kWarpThreads;
    // The nests of a phase are independent, so they run side by side on the warps that are left.
    int64_t nextWarp = 0;
    schedule.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<kernel::SyncOp, kernel::BarrierOp>(op))
        nextWarp = 0;
      auto nest = dyn_cast<kernel::NestOp>(op);
      if (!nest)
        return WalkResult::advance();

      ThreadCost cost(nest, schedule.getTypicalRows(), schedule.getTypicalWorkers());
      ThreadPlan plan = cost.best();
      int64_t warps = cost.warps(plan);
      plan.scattersWarps = nest.getOwner() == kernel::Owner::Split && warps < workerWarps;
      // Scalars share one thread, since they have no barriers between them.
      plan.firstWarp = isSingleThreaded(nest)
                           ? workerWarps - 1
                           : std::exchange(nextWarp, (nextWarp + warps) % workerWarps);
      plan.applyTo(nest);
      return WalkResult::skip();
    });
  }
};

} // namespace
} // namespace smallnn

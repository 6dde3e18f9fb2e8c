#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/NestLoops.h"
#include "compiler/Passes.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_HOISTINVARIANTS
#include "compiler/Passes.h.inc"

namespace {

bool dependsOnBatch(kernel::NestOp nest) {
  bool readsExtent = false;
  nest.walk([&](kernel::ExtentOp) { readsExtent = true; });
  return readsExtent || rowsAxisOf(NestLoops(nest).extents);
}

struct HoistInvariantsPass : impl::HoistInvariantsBase<HoistInvariantsPass> {
  void runOnOperation() override {
    // It runs a single step, and its values should fuse with their writes.
    if (getOperation().getKind() == prim::EntryKind::Initialize)
      return;
    kernel::StepsOp steps = getOperation().getSteps();
    DenseSet<Value> varying;
    for (Value buffer : Effects(steps).writes)
      if (buffer.getDefiningOp<kernel::SlotOp>() || isWrittenInLoop(buffer) || isPartial(buffer))
        varying.insert(buffer);
    auto varies = [&](Value buffer) { return varying.contains(buffer); };

    for (auto nest : llvm::make_early_inc_range(steps.getOps<kernel::NestOp>())) {
      Effects effects(nest);
      if (effects.checks || dependsOnBatch(nest) || llvm::any_of(effects.reads, varies) ||
          llvm::any_of(effects.writes, varies))
        varying.insert_range(effects.writes);
      else
        nest->moveBefore(steps);
    }
  }
};

} // namespace
} // namespace smallnn

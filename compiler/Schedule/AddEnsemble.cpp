#include "compiler/Analysis/Access.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/NestBuilder.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_ADDENSEMBLE
#include "compiler/Passes.h.inc"

namespace {

bool isUnread(Value buffer) {
  return buffer.getDefiningOp<kernel::BufferOp>() &&
         llvm::all_of(buffer.getUsers(), llvm::IsaPred<kernel::StoreOp>);
}

void dropOutputs(kernel::ScheduleOp schedule, SymbolTable &symbols) {
  NestBuilder builder(schedule.getLoc(), schedule.getContext());
  kernel::StepsOp steps = schedule.getSteps();
  for (auto slot : schedule.getOps<kernel::SlotOp>()) {
    if (symbols.lookup<prim::SlotOp>(slot.getSlot()).getRole() != prim::Role::Output)
      continue;
    for (Operation *user : slot->getUsers())
      user->getParentOfType<kernel::NestOp>().setCommits(false);
    slot.replaceAllUsesWith(builder.temporary(steps, slot.getType()).getResult());
  }
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*steps.getBody())))
    if (Effects effects(&op); !effects.checks && llvm::all_of(effects.writes, isUnread))
      op.erase();
  for (Operation &op : llvm::make_early_inc_range(*schedule.getBody()))
    if (op.getNumResults() == 1 && op.use_empty())
      op.erase();
}

struct AddEnsemblePass : impl::AddEnsembleBase<AddEnsemblePass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto builder = OpBuilder::atBlockEnd(getOperation().getBody());
    for (auto schedule : llvm::to_vector(getOperation().getOps<kernel::ScheduleOp>())) {
      if (schedule.getKind() != prim::EntryKind::Train)
        continue;
      auto copy = cast<kernel::ScheduleOp>(builder.clone(*schedule));
      copy.setKind(prim::EntryKind::Ensemble);
      dropOutputs(copy, symbols);
    }
  }
};

} // namespace
} // namespace smallnn

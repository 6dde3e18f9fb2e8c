#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/Layout.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/NestBuilder.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "compiler/Passes.h.inc"

namespace {

class Stager {
public:
  Stager(kernel::ScheduleOp schedule, kernel::SlotOp slot)
      : schedule(schedule), steps(schedule.getSteps()), slot(slot),
        builder(slot.getLoc(), slot.getContext()) {
    for (Operation *user : slot->getUsers())
      if (steps->isAncestor(user))
        (isa<kernel::LoadOp>(user) ? loads : stores).push_back(user);
  }

  void stage(prim::Role role) {
    if (loads.empty())
      return;
    if (hasScatteredRows(slot))
      gatherRows();
    else if (role == prim::Role::LossSum || (schedule.getResident() && Layout(slot).bytes()))
      keepForCall();
    else if (Layout(slot).bytes())
      copyForTiles();
  }

private:
  /// Copies the slot at the builder's position, for `accesses` to use instead.
  Value copyFor(ArrayRef<Operation *> accesses) {
    Value copy = builder.temporary(steps, slot.getType());
    builder.copy(slot, copy);
    for (Operation *access : accesses)
      access->replaceUsesOfWith(slot, copy);
    return copy;
  }

  void keepForCall() {
    builder.setInsertionPoint(steps);
    Value copy = copyFor(llvm::to_vector(llvm::concat<Operation *const>(loads, stores)));
    builder.setInsertionPointAfter(steps);
    if (!stores.empty())
      builder.copy(copy, slot);
  }

  void copyForTiles() {
    llvm::erase_if(loads,
                   [](Operation *load) { return !load->getParentOfType<kernel::TilesOp>(); });
    if (loads.empty())
      return;
    if (stores.empty())
      builder.setInsertionPoint(steps);
    else
      builder.setInsertionPointToStart(steps.getBody());
    copyFor(loads);
  }

  /// On chip, all inputs then arrive in one wait. Off chip, a copy pays only for a reduction, which
  /// would look up a row for every term.
  void gatherRows() {
    llvm::MapVector<Block *, SmallVector<Operation *>> byPass;
    for (Operation *load : loads)
      byPass[Access::of(load).nest()->getBlock()].push_back(load);
    for (auto &[pass, readers] : byPass) {
      bool isOnChip = schedule.getResident() || isa<kernel::TilesOp>(pass->getParentOp());
      auto reduces = [](Operation *load) { return isa<kernel::ReduceOp>(load->getParentOp()); };
      builder.setInsertionPointToStart(pass);
      if (isOnChip || llvm::any_of(readers, reduces))
        copyFor(readers);
    }
  }

  kernel::ScheduleOp schedule;
  kernel::StepsOp steps;
  kernel::SlotOp slot;
  NestBuilder builder;
  /// Inside the steps.
  SmallVector<Operation *> loads;
  SmallVector<Operation *> stores;
};

struct StageOperandsPass : impl::StageOperandsBase<StageOperandsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto schedule : getOperation().getOps<kernel::ScheduleOp>()) {
      for (auto slot : schedule.getOps<kernel::SlotOp>()) {
        prim::Role role = symbols.lookup<prim::SlotOp>(slot.getSlot()).getRole();
        slot.setAligned(role != prim::Role::Input && role != prim::Role::Output);
        Stager(schedule, slot).stage(role);
      }
    }
  }
};

} // namespace
} // namespace smallnn

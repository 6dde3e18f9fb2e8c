#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/Layout.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/NestBuilder.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "compiler/Passes.h.inc"

namespace {

Operation *outermostStatement(Operation *access) {
  Operation *op = statementOf(access);
  while (isa<kernel::LoopOp>(op->getParentOp()))
    op = op->getParentOp();
  return op;
}

/// Padding and the rows of a tile take the rest.
bool fitsOnChip(int64_t bytes, kernel::ScheduleOp schedule) {
  return bytes * 8 / 7 <= kernel::TargetAttr::of(schedule).getFastBytes();
}

class Stager {
public:
  Stager(kernel::ScheduleOp schedule, kernel::SlotOp slot)
      : schedule(schedule), steps(schedule.getSteps()), slot(slot),
        builder(slot.getLoc(), slot.getContext()) {
    for (Operation *user : slot->getUsers())
      if (steps->isAncestor(user))
        (isa<kernel::LoadOp>(user) ? loads : stores).push_back(user);
  }

  void stage(prim::Role role, bool weightsFit) {
    if (loads.empty())
      return;
    if (hasScatteredRows(slot))
      gatherRows();
    else if (role == prim::Role::LossSum || (schedule.getResident() && Layout(slot).bytes()))
      keepForCall();
    else if (Layout(slot).bytes() && !isTable(slot))
      weightsFit ? copyForTiles() : copyForLoops();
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
    llvm::erase_if(loads, std::not_fn(isInTiles));
    if (loads.empty())
      return;
    if (stores.empty())
      builder.setInsertionPoint(steps);
    else
      builder.setInsertionPointToStart(steps.getBody());
    copyFor(loads);
  }

  /// A recurrent weight needs its place on chip only while its own loop runs.
  void copyForLoops() {
    llvm::MapVector<Operation *, SmallVector<Operation *>> byLoop;
    for (Operation *load : loads)
      if (Operation *loop = outermostStatement(load); isa<kernel::LoopOp>(loop) && isInTiles(loop))
        byLoop[loop].push_back(load);
    if (!fitsOnChip(*Layout(slot).bytes(), schedule))
      return;
    for (auto &[loop, readers] : byLoop) {
      builder.setInsertionPoint(loop);
      copyFor(readers);
    }
  }

  /// On chip, all inputs then arrive in one wait. Off chip, a copy pays only for a reduction, which
  /// would look up a row for every term.
  void gatherRows() {
    llvm::MapVector<Block *, SmallVector<Operation *>> byPass;
    for (Operation *load : loads)
      byPass[outermostStatement(load)->getBlock()].push_back(load);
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
      int64_t weightBytes = 0;
      for (auto slot : schedule.getOps<kernel::SlotOp>())
        if (llvm::any_of(slot->getUsers(), isInTiles) && !isTable(slot))
          weightBytes += Layout(slot).bytes().value_or(0);
      for (auto slot : schedule.getOps<kernel::SlotOp>()) {
        prim::Role role = symbols.lookup<prim::SlotOp>(slot.getSlot()).getRole();
        slot.setAligned(role != prim::Role::Input && role != prim::Role::Output);
        Stager(schedule, slot).stage(role, fitsOnChip(weightBytes, schedule));
      }
    }
  }
};

} // namespace
} // namespace smallnn

#include "compiler/Analysis/NestLoops.h"
#include "compiler/Passes.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_SPECIALIZE
#include "compiler/Passes.h.inc"

namespace {

/// Rows in a tile: enough to pay for reading each weight and each partial gradient once a tile.
constexpr int64_t kTileRows = 64;
/// A loss over all pairs of rows needs gigabytes past this.
constexpr int64_t kMaxPairedRows = 32768;

/// The most `rows` loops that any one point of the schedule lies in.
int64_t deepestRows(kernel::ScheduleOp schedule) {
  int64_t deepest = 0;
  for (auto nest : schedule.getSteps().getOps<kernel::NestOp>())
    deepest = std::max(deepest, llvm::count(NestLoops(nest).extents, prim::Symbol::Rows));
  return deepest;
}

int64_t parameterBytes(kernel::ScheduleOp schedule, SymbolTable &symbols) {
  int64_t bytes = 0;
  for (auto slot : schedule.getOps<kernel::SlotOp>())
    if (symbols.lookup<prim::SlotOp>(slot.getSlot()).getRole() == prim::Role::Parameter)
      bytes += prim::staticElements(slot.getType().getShape()) *
               slot.getType().getElementType().getIntOrFloatBitWidth() / 8;
  return bytes;
}

/// Puts a copy for batches of up to `maxRows` ahead of `general`.
void addWholeBatchSchedule(kernel::ScheduleOp general, int64_t maxRows, int64_t typicalRows) {
  auto schedule = cast<kernel::ScheduleOp>(OpBuilder(general).clone(*general));
  schedule.setMaxRows(maxRows);
  schedule.setRowCapacity(maxRows);
  schedule.setTypicalRows(typicalRows);
}

void specialize(kernel::ScheduleOp schedule, SymbolTable &symbols) {
  int64_t depth = deepestRows(schedule);
  if (depth == 0)
    return;
  if (depth > 1) { // Rows meet other rows, so no tile stands alone.
    schedule.setMaxRows(kMaxPairedRows);
    schedule.setTypicalRows(kTileRows);
    return;
  }

  kernel::TargetAttr target = kernel::TargetAttr::of(schedule);
  prim::EntryKind kind = schedule.getKind();
  // Lanes over rows would be mostly empty.
  if (kind == prim::EntryKind::Train || kind == prim::EntryKind::Predict)
    addWholeBatchSchedule(schedule, target.getRowGranule() / 2, 1);
  // Partial gradients for each worker would cost more in memory traffic than the rows do.
  if (kind == prim::EntryKind::Train &&
      2 * parameterBytes(schedule, symbols) > target.getLocalBytes())
    addWholeBatchSchedule(schedule, 2 * kTileRows, kTileRows);
  schedule.setRowCapacity(kTileRows);
  schedule.setTypicalRows(kTileRows);
}

struct SpecializePass : impl::SpecializeBase<SpecializePass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto schedule : llvm::to_vector(getOperation().getOps<kernel::ScheduleOp>()))
      specialize(schedule, symbols);
  }
};

} // namespace
} // namespace smallnn

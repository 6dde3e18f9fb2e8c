#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/NestLoops.h"
#include "compiler/Analysis/StepCost.h"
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

/// What one block does in the time that a team of blocks spends on barriers and partial sums, and
/// what an update counts toward that.
constexpr double kOneBlockFlops = 1e6;
constexpr double kFlopsPerStateByte = 3;
/// Up to this batch, a block has only a few rows, and its time goes in latency.
constexpr int64_t kManyRows = 1024;
constexpr int64_t kShortCodeReductions = 16;
constexpr int64_t kSmallTileRows = 16;
constexpr int64_t kClusterBlocks = 8;
constexpr int64_t kGridBlocks = 128;

/// The most `rows` loops that any one point of the schedule lies in.
int64_t deepestRows(kernel::ScheduleOp schedule) {
  int64_t deepest = 0;
  for (auto nest : schedule.getSteps().getOps<kernel::NestOp>())
    deepest = std::max(deepest, llvm::count(NestLoops(nest).extents, prim::Symbol::Rows));
  return deepest;
}

/// What a step works on, before any pass has planned it.
struct Demand {
  Demand(kernel::ScheduleOp schedule, SymbolTable &symbols) : rowFlops(stepFlops(schedule, 1)) {
    auto bytesOf = [](Value buffer) {
      auto type = cast<kernel::BufferType>(buffer.getType());
      return assumedPoints(type.getShape(), 1) *
             llvm::divideCeilSigned(type.getElementType().getIntOrFloatBitWidth(), 8);
    };
    for (auto slot : schedule.getOps<kernel::SlotOp>()) {
      (hasScatteredRows(slot) ? rowBytes : stateBytes) += bytesOf(slot);
      if (symbols.lookup<prim::SlotOp>(slot.getSlot()).getRole() == prim::Role::Parameter)
        parameterBytes += bytesOf(slot);
    }
    for (auto nest : schedule.getSteps().getOps<kernel::NestOp>()) {
      reductions += nest.getReduction() ? 1 : 0;
      if (nest.getReduction() && rowsAxisOf(nest.getShape()))
        rowBytes += bytesOf(Effects(nest).writes.front());
    }
  }

  int64_t parameterBytes = 0;
  /// Parameters too.
  int64_t stateBytes = 0;
  /// Of inputs, outputs and the results of reductions. Fusion removes most other values.
  int64_t rowBytes = 0;
  double rowFlops;
  /// A measure of the length of its code.
  int64_t reductions = 0;
};

/// The attributes that a schedule gets here.
struct Form {
  std::optional<int64_t> maxRows;
  std::optional<int64_t> rowCapacity;
  int64_t typicalRows;
  int64_t typicalWorkers = 1;
  bool isResident = false;
};

SmallVector<Form> formsForCores(prim::EntryKind kind, const Demand &demand,
                                kernel::TargetAttr target) {
  SmallVector<Form> forms;
  // Lanes over rows would be mostly empty.
  if (int64_t few = target.getRowGranule() / 2;
      kind == prim::EntryKind::Train || kind == prim::EntryKind::Predict)
    forms.push_back({.maxRows = few, .rowCapacity = few, .typicalRows = 1});
  // Partial gradients for each worker would cost more in memory traffic than the rows do.
  if (kind == prim::EntryKind::Train && 2 * demand.parameterBytes > target.getLocalBytes())
    forms.push_back(
        {.maxRows = 2 * kTileRows, .rowCapacity = 2 * kTileRows, .typicalRows = kTileRows});
  forms.push_back({.rowCapacity = kTileRows, .typicalRows = kTileRows});
  return forms;
}

/// The most rows, as a power of two up to `most`, that fit in fast memory beside `fixedBytes`.
int64_t rowsOnChip(const Demand &demand, int64_t fixedBytes, int64_t most,
                   kernel::TargetAttr target) {
  // Padding and the values that `rowBytes` leaves out take the rest.
  int64_t room = target.getFastBytes() - fixedBytes * 8 / 7;
  int64_t rows = room / std::max<int64_t>(demand.rowBytes * 5 / 4, 1);
  return rows < target.getRowGranule() ? 0 : std::bit_floor<uint64_t>(std::min(rows, most));
}

/// Each form takes NVRTC a second or so. Only training gets two, and only if its code is short.
SmallVector<Form> formsForBlocks(prim::EntryKind kind, const Demand &demand,
                                 kernel::TargetAttr target) {
  bool getsTwo = kind == prim::EntryKind::Train && demand.reductions <= kShortCodeReductions;
  // Only light rows need a long tile to hide its latency.
  bool isLight = 2 * kTileRows * demand.rowFlops <= kOneBlockFlops;
  int64_t tile = rowsOnChip(demand, demand.parameterBytes, (isLight ? 2 : 1) * kTileRows, target);
  if (tile == 0) { // The weights stay off chip, and the blocks divide each product.
    Form few = {.typicalRows = kTileRows, .typicalWorkers = kGridBlocks};
    if (!getsTwo)
      return {few};
    few.maxRows = few.rowCapacity = 4 * kTileRows;
    return {few, {.typicalRows = kManyRows, .typicalWorkers = kGridBlocks}};
  }

  Form few = {.rowCapacity = std::min(tile, kSmallTileRows),
              .typicalRows = std::min(tile, kSmallTileRows / 2),
              .typicalWorkers = kClusterBlocks};
  if (!getsTwo || tile <= kSmallTileRows) {
    few.rowCapacity = std::min(tile, kTileRows);
    return {few};
  }
  few.maxRows = kManyRows;
  Form many = {.rowCapacity = tile, .typicalRows = tile / 2, .typicalWorkers = kGridBlocks};

  double spareFlops = kOneBlockFlops - kFlopsPerStateByte * static_cast<double>(demand.stateBytes);
  auto affordable = static_cast<int64_t>(spareFlops / (demand.rowFlops + 1));
  if (int64_t rows = rowsOnChip(demand, demand.stateBytes, std::min(affordable, kTileRows), target);
      rows > kSmallTileRows)
    few = {.maxRows = rows, .rowCapacity = rows, .typicalRows = rows / 4, .isResident = true};
  return {few, many};
}

void specialize(kernel::ScheduleOp general, SymbolTable &symbols) {
  kernel::TargetAttr target = kernel::TargetAttr::of(general);
  int64_t team = target.hasThreads() ? kGridBlocks : 1;
  int64_t depth = deepestRows(general);
  SmallVector<Form> forms;
  if (depth == 0)
    forms = {{.typicalRows = 1, .typicalWorkers = team}};
  else if (depth > 1) // Rows meet other rows, so no tile stands alone.
    forms = {{.maxRows = kMaxPairedRows, .typicalRows = kTileRows, .typicalWorkers = team}};
  else
    forms = (target.hasThreads() ? formsForBlocks : formsForCores)(
        general.getKind(), Demand(general, symbols), target);

  for (const Form &form : forms) {
    auto schedule = &form == &forms.back()
                        ? general
                        : cast<kernel::ScheduleOp>(OpBuilder(general).clone(*general));
    schedule.setMaxRows(form.maxRows);
    schedule.setRowCapacity(form.rowCapacity);
    schedule.setTypicalRows(form.typicalRows);
    schedule.setTypicalWorkers(form.typicalWorkers);
    schedule.setResident(form.isResident);
  }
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

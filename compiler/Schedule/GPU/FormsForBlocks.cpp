#include "compiler/Schedule/Form.h"
#include "smallnn/launch.h"

using namespace mlir;

namespace smallnn {

/// What one block does in the time that a team of blocks spends on barriers and partial sums, and
/// what an update counts toward that.
constexpr double kOneBlockFlops = 1e6;
constexpr double kFlopsPerStateByte = 3;
/// Up to this batch, a block has only a few rows, and its time goes in latency.
constexpr int64_t kManyRows = 1024;
constexpr int64_t kShortCodeReductions = 16;
constexpr int64_t kSmallTileRows = 16;

/// The most rows, as a power of two up to `most`, that fit in fast memory beside `fixedBytes`.
static int64_t rowsOnChip(const Demand &demand, int64_t fixedBytes, int64_t most,
                          kernel::TargetAttr target) {
  // Padding and the values that `rowBytes` leaves out take the rest.
  int64_t room = target.getFastBytes() - fixedBytes * 8 / 7;
  int64_t rows = room / std::max<int64_t>(demand.rowBytes * 5 / 4, 1);
  return rows < target.getRowGranule() ? 0 : std::bit_floor<uint64_t>(std::min(rows, most));
}

/// Each form takes NVRTC a second or so. Only training gets two, and only if its code is short.
SmallVector<Form> formsForBlocks(const Demand &demand, kernel::TargetAttr target) {
  bool getsTwo = demand.kind == prim::EntryKind::Train && demand.reductions <= kShortCodeReductions;
  // Only light rows need a long tile to hide its latency.
  bool isLight = 2 * kTileRows * demand.rowFlops <= kOneBlockFlops;
  int64_t tile = rowsOnChip(demand, demand.parameterBytes, (isLight ? 2 : 1) * kTileRows, target);
  // A few rows keep a block busy, and blocks that divided each product would wait for each other in
  // every iteration of a loop.
  if (int64_t granule = target.getRowGranule(); tile == 0 && demand.reusesWeights())
    return {{.rowCapacity = 2 * granule, .typicalRows = granule, .typicalWorkers = kGridBlocks}};
  if (tile == 0) { // The weights stay off chip, and the blocks divide each product.
    Form few = {.typicalRows = kTileRows, .typicalWorkers = kGridBlocks};
    if (!getsTwo)
      return {few};
    few.maxRows = few.rowCapacity = 4 * kTileRows;
    return {few, {.typicalRows = kManyRows, .typicalWorkers = kGridBlocks}};
  }

  Form few = {.rowCapacity = std::min(tile, kSmallTileRows),
              .typicalRows = std::min(tile, kSmallTileRows / 2),
              .typicalWorkers = SNN_MAX_CLUSTER_BLOCKS};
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

SmallVector<Form> formsForOneBlock(const Demand &demand, kernel::TargetAttr target) {
  SmallVector<Form> forms;
  if (int64_t rows = rowsOnChip(demand, demand.stateBytes, kTileRows, target);
      rows > 0 && demand.reductions <= kShortCodeReductions)
    forms.push_back(
        {.maxRows = rows, .rowCapacity = rows, .typicalRows = rows / 4, .isResident = true});
  int64_t tile = rowsOnChip(demand, demand.parameterBytes, kTileRows, target);
  tile = std::max(tile, kSmallTileRows);
  forms.push_back({.rowCapacity = tile, .typicalRows = tile});
  return forms;
}

} // namespace smallnn

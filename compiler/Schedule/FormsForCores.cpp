#include "compiler/Schedule/Form.h"
#include "smallnn/abi.h"

using namespace mlir;

namespace smallnn {

/// A tile shrinks to keep its values near the core: within the second cache where each row pays for
/// the weights by itself, and near the first where the weights are small beside the values.
static int64_t tileRows(const Demand &demand, kernel::TargetAttr target) {
  // Plain dense layers, with 1.5 flops for each byte of f32, gain nothing.
  if (demand.rowFlops <= 2 * static_cast<double>(demand.parameterBytes))
    return kTileRows;
  int64_t room = std::max(3 * target.getFastBytes() / 2, 4 * demand.parameterBytes);
  if (demand.reusesWeights())
    room = std::min(room, target.getLocalBytes());
  int64_t rows = kTileRows;
  while (rows > target.getRowGranule() && rows * demand.rowBytes > room)
    rows /= 2;
  return rows;
}

SmallVector<Form> formsForCores(const Demand &demand, kernel::TargetAttr target) {
  bool trains = demand.kind == prim::EntryKind::Train;
  int64_t few = target.getRowGranule() / 2;
  SmallVector<Form> forms;
  // Lanes over rows would be mostly empty. Heavy rows are worth one more form in between.
  bool isHeavy = trains && demand.reusesWeights();
  int64_t halfVector = target.getVectorBytes() / int64_t{2 * sizeof(float)};
  if (int64_t most = isHeavy ? halfVector : few; trains || demand.kind == prim::EntryKind::Predict)
    forms.push_back({.maxRows = most, .rowCapacity = most, .typicalRows = 1});
  if (isHeavy && !demand.hasLongCode())
    forms.push_back({.maxRows = few, .rowCapacity = few, .typicalRows = few});
  // Partial gradients for each worker would cost more in memory traffic than the rows do.
  if (trains && 2 * demand.parameterBytes > target.getLocalBytes() &&
      2 * demand.parameterBytes > target.getRowGranule() * demand.rowBytes)
    forms.push_back(
        {.maxRows = 2 * kTileRows, .rowCapacity = 2 * kTileRows, .typicalRows = kTileRows});
  int64_t tile = tileRows(demand, target);
  forms.push_back({.rowCapacity = tile, .typicalRows = tile});
  return forms;
}

/// Beyond these rows, or with a pack that outgrows the core, a member fills vectors by itself.
SmallVector<Form> formsForPack(const Demand &demand, kernel::TargetAttr target) {
  int64_t rows = target.getRowGranule();
  // A row is as many vectors as a member's row is numbers, so a few rows fill the registers.
  constexpr int64_t kTypicalRows = 4;
  if (SNN_PACK_MEMBERS * (demand.stateBytes + rows * demand.rowBytes) > target.getLocalBytes())
    return {};
  return {{.maxRows = rows, .rowCapacity = rows, .typicalRows = kTypicalRows}};
}

} // namespace smallnn

// Which schedules an entry gets, for which batches.
#ifndef SMALLNN_COMPILER_SCHEDULE_FORM_H
#define SMALLNN_COMPILER_SCHEDULE_FORM_H

#include "dialects/Kernel/KernelOps.h"

namespace smallnn {

/// Rows in a tile: enough to pay for reading each weight and each partial gradient once a tile.
inline constexpr int64_t kTileRows = 64;
/// The blocks that a GPU's large team is assumed to have.
inline constexpr int64_t kGridBlocks = 128;

/// What a step works on, before any pass has planned it.
struct Demand {
  Demand(kernel::ScheduleOp schedule, mlir::SymbolTable &symbols);

  /// Whether one row uses each weight many times, as in a scan or a convolution.
  bool reusesWeights() const;
  bool hasLongCode() const { return reductions > 40; }

  prim::EntryKind kind;
  /// Without tables, of which a step reads little.
  int64_t parameterBytes = 0;
  /// All parameters too.
  int64_t stateBytes = 0;
  /// Of inputs, outputs, and the results of reductions and loops. Fusion removes most other values.
  int64_t rowBytes = 0;
  double rowFlops;
  /// A measure of the length of its code.
  int64_t reductions = 0;
};

/// The attributes that a schedule gets from snn-specialize.
struct Form {
  std::optional<int64_t> maxRows;
  std::optional<int64_t> rowCapacity;
  int64_t typicalRows;
  int64_t typicalWorkers = 1;
  bool isResident = false;
};

/// For a step whose rows can be tiled, from the smallest batches up.
llvm::SmallVector<Form> formsForCores(const Demand &demand, kernel::TargetAttr target);
llvm::SmallVector<Form> formsForBlocks(const Demand &demand, kernel::TargetAttr target);
/// The same for an ensemble, whose members take a vector's lanes or one block each.
llvm::SmallVector<Form> formsForPack(const Demand &demand, kernel::TargetAttr target);
llvm::SmallVector<Form> formsForOneBlock(const Demand &demand, kernel::TargetAttr target);

} // namespace smallnn

#endif

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/NestLoops.h"
#include "compiler/Analysis/StepCost.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/Form.h"
#include "compiler/Schedule/Phases.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_SPECIALIZE
#include "compiler/Passes.h.inc"

Demand::Demand(kernel::ScheduleOp schedule, SymbolTable &symbols)
    : kind(schedule.getKind()), rowFlops(stepFlops(schedule, 1)) {
  auto bytesOf = [](Value buffer) {
    auto type = cast<kernel::BufferType>(buffer.getType());
    return assumedPoints(type.getShape(), 1) *
           llvm::divideCeilSigned(type.getElementType().getIntOrFloatBitWidth(), 8);
  };
  for (auto slot : schedule.getOps<kernel::SlotOp>()) {
    (hasScatteredRows(slot) ? rowBytes : stateBytes) += bytesOf(slot);
    if (symbols.lookup<prim::SlotOp>(slot.getSlot()).getRole() == prim::Role::Parameter &&
        !isTable(slot))
      parameterBytes += bytesOf(slot);
  }
  SetVector<Value> kept;
  schedule.getSteps().walk([&](kernel::StoreOp store) {
    kernel::NestOp nest = store.getParentOp();
    reductions += nest.getReduction() ? 1 : 0;
    if (rowsAxisOf(nest.getShape()) &&
        (nest.getReduction() || llvm::any_of(store.getIndices(), kernel::LoopOp::of)))
      kept.insert(store.getBuffer());
  });
  for (Value buffer : kept)
    rowBytes += bytesOf(buffer);
}

bool Demand::reusesWeights() const {
  // A dense layer trains with 1.5 for each byte of f32.
  constexpr double kFlopsPerWeightByte = 8;
  return parameterBytes > 0 &&
         rowFlops >= kFlopsPerWeightByte * static_cast<double>(parameterBytes);
}

namespace {

/// A loss over all pairs of rows needs gigabytes past this.
constexpr int64_t kMaxUntiledRows = 32768;

enum class Rows : uint8_t { None, Independent, Coupled, Paired };

/// Whether each tile, running the loop by itself, would give a wrong result.
bool couplesRows(kernel::LoopOp loop, kernel::StepsOp steps) {
  Effects effects(loop);
  // Only a scatter may take each worker's rows apart from the others'.
  if (loop.getExtent() == prim::Symbol::Rows)
    return llvm::none_of(effects.writes, isPartial);
  auto waitsForAllRows = [](kernel::NestOp nest) {
    return nest.getReduction() && !findsLimit(nest) &&
           llvm::any_of(nest.getReduction().getShape(), [](prim::Extent extent) {
             return extent == prim::Symbol::Rows || extent == prim::Symbol::Workers;
           });
  };
  // A tile that stops early leaves a result without rows unfinished, for all but itself.
  auto isReadOffTiles = [&](Value buffer) {
    return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
      return isa<kernel::LoadOp>(user) &&
             !worksOnRows(steps.getBody()->findAncestorOpInBlock(*user));
    });
  };
  return llvm::any_of(loop.getOps<kernel::NestOp>(), waitsForAllRows) ||
         (loop.getLimit() && llvm::any_of(effects.writes, isReadOffTiles));
}

/// Rows are paired if a nest has two loops over them.
Rows classifyRows(kernel::StepsOp steps) {
  Rows found = worksOnRows(steps) ? Rows::Independent : Rows::None;
  steps.walk([&](Operation *op) {
    if (auto nest = dyn_cast<kernel::NestOp>(op);
        nest && llvm::count(NestLoops(nest).extents, prim::Symbol::Rows) > 1)
      found = Rows::Paired;
    else if (auto loop = dyn_cast<kernel::LoopOp>(op); loop && couplesRows(loop, steps))
      found = std::max(found, Rows::Coupled);
  });
  return found;
}

/// Whether the data decide how often something runs, so that members could not keep in step.
bool dependsOnData(kernel::StepsOp steps) {
  return llvm::any_of(Effects(steps).writes, isPartial) ||
         steps.walk([](kernel::NestOp nest) { return WalkResult(failure(findsLimit(nest))); })
             .wasInterrupted();
}

SmallVector<Form> formsOf(kernel::ScheduleOp general, const Demand &demand) {
  kernel::TargetAttr target = kernel::TargetAttr::of(general);
  bool isEnsemble = demand.kind == prim::EntryKind::Ensemble;
  if (isEnsemble && !target.hasThreads())
    return dependsOnData(general.getSteps()) ? SmallVector<Form>() : formsForPack(demand, target);
  int64_t team = target.hasThreads() && !isEnsemble ? kGridBlocks : 1;
  Rows rows = classifyRows(general.getSteps());
  if (rows == Rows::None)
    return {{.typicalRows = 1, .typicalWorkers = team}};
  Form untiled = {.maxRows = kMaxUntiledRows, .typicalRows = kTileRows, .typicalWorkers = team};
  // Lanes run over rows only where those have a capacity.
  if (rows == Rows::Coupled && !target.hasThreads())
    return {{.maxRows = kTileRows, .rowCapacity = kTileRows, .typicalRows = target.getRowGranule()},
            untiled};
  if (rows != Rows::Independent)
    return {untiled};
  if (isEnsemble)
    return formsForOneBlock(demand, target);
  return (target.hasThreads() ? formsForBlocks : formsForCores)(demand, target);
}

void specialize(kernel::ScheduleOp general, SymbolTable &symbols) {
  Demand demand(general, symbols);
  general.setCompact(demand.hasLongCode());
  SmallVector<Form> forms = formsOf(general, demand);
  if (forms.empty())
    general.erase();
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

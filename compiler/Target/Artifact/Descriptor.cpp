#include "compiler/Target/Artifact/Descriptor.h"

#include "compiler/Analysis/NestLoops.h"
#include "compiler/Analysis/StepCost.h"
#include "compiler/Target/Artifact/Records.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <fmt/format.h>

namespace smallnn::artifact {

static_assert(prim::Extent(prim::Symbol::Rows).encoded() == SNN_ROWS &&
              prim::Extent(prim::Symbol::Time).encoded() == SNN_TIME &&
              static_cast<int>(prim::Role::LossSum) == SNN_ROLE_LOSS_SUM &&
              static_cast<int>(prim::EntryKind::Ensemble) == SNN_ENTRY_ENSEMBLE);

std::string runFunctionName(kernel::ScheduleOp schedule) {
  std::string name = stringifyEntryKind(schedule.getKind()).str();
  return schedule.getMaxRows() ? name + "_up_to_" + std::to_string(*schedule.getMaxRows()) : name;
}

std::string workspaceFunctionName(kernel::ScheduleOp schedule) {
  return runFunctionName(schedule) + "_workspace";
}

std::string faultMessage(kernel::CheckOp check) {
  auto place = check.getLoc()->findInstanceOf<mlir::FileLineColLoc>();
  if (!place)
    return check.getMessage().str();
  return fmt::format("{}:{}:{}: {}", place.getFilename().str(), place.getLine(), place.getColumn(),
                     check.getMessage().str());
}

/// Only letters and digits of a user's name reach generated source.
static std::string identifierOf(prim::SlotOp slot) {
  std::string identifier = stringifyRole(slot.getRole()).str();
  if (slot.getRole() != prim::Role::Seed && slot.getRole() != prim::Role::LossSum)
    identifier += "_" + slot.getLabel().lower();
  std::ranges::replace_if(identifier, std::not_fn(llvm::isAlnum), '_');
  return identifier;
}

static snn_dtype dtypeOf(mlir::Type element) {
  if (element.isInteger())
    return element.isInteger(1) ? SNN_BOOL : SNN_I64;
  return element.isF32() ? SNN_F32 : SNN_F64;
}

/// An input that nothing reads is needed all the same if it alone can tell an extent.
static llvm::SmallVector<prim::SlotOp> slotsNeededBy(kernel::ScheduleOp schedule,
                                                     mlir::SymbolTable &symbols) {
  llvm::SmallVector<prim::SlotOp> needed;
  for (auto slot : schedule.getOps<kernel::SlotOp>())
    needed.push_back(symbols.lookup<prim::SlotOp>(slot.getSlot()));
  llvm::SmallSetVector<prim::Symbol, 2> extents;
  schedule.walk([&](kernel::NestOp nest) {
    for (prim::Extent extent : NestLoops(nest).extents)
      if (!extent.isStatic())
        extents.insert(extent.symbol());
  });
  schedule.walk([&](kernel::LoopOp loop) {
    if (!loop.getExtent().isStatic())
      extents.insert(loop.getExtent().symbol());
  });
  for (prim::Symbol extent : extents) {
    auto tells = [&](prim::SlotOp slot) {
      return slot.getRole() == prim::Role::Input &&
             llvm::is_contained(prim::shapeOf(slot.getType()), extent);
    };
    auto all = schedule.getParentOp().getOps<prim::SlotOp>();
    if (auto input = llvm::find_if(all, tells); input != all.end() && llvm::none_of(needed, tells))
      needed.push_back(*input);
  }
  return needed;
}

Descriptor::Descriptor(mlir::ModuleOp module, snn_isa isa, llvm::StringRef source)
    : name(module.getName().value_or("model")), source(source), isa(isa) {
  mlir::SymbolTable symbols(module);
  llvm::StringMap<uint32_t> entries;
  for (auto schedule : module.getOps<kernel::ScheduleOp>()) {
    auto entry = static_cast<int32_t>(schedule.getKind());
    for (prim::SlotOp slot : slotsNeededBy(schedule, symbols))
      entries[slot.getSymName()] |= 1U << entry;
    TeamEstimate team = estimateTeam(schedule);
    schedules.push_back({{.entry = entry,
                          .max_workers = static_cast<int32_t>(schedule.getMaxWorkers()),
                          .max_rows = schedule.getMaxRows().value_or(INT64_MAX),
                          .worker_rows = team.workerRows,
                          .fixed_ns = team.fixedNs,
                          .row_ns = team.rowNs,
                          .team_ns = team.teamNs},
                         runFunctionName(schedule),
                         workspaceFunctionName(schedule)});
  }
  llvm::StringSet<> taken;
  for (auto slot : module.getOps<prim::SlotOp>()) {
    prim::Shape shape = prim::shapeOf(slot.getType());
    snn_slot record{.role = static_cast<int32_t>(slot.getRole()),
                    .dtype = dtypeOf(slot.getType().getElementType()),
                    .entries = entries.lookup(slot.getSymName()),
                    .rank = static_cast<int32_t>(shape.size())};
    llvm::transform(shape, record.shape, std::mem_fn(&prim::Extent::encoded));
    std::string identifier = identifierOf(slot);
    while (!taken.insert(identifier).second)
      identifier += '_';
    slots.push_back({record, slot.getLabel().str(), identifier});
  }
}

void Descriptor::emit(llvm::Module &code, llvm::Constant *cudaCode) const {
  for (llvm::Function &function : code)
    if (!function.isDeclaration())
      function.setLinkage(llvm::GlobalValue::InternalLinkage);

  Records slotTable(code);
  for (const Slot &slot : slots)
    slotTable.add(slot.record, {{offsetof(snn_slot, name), defineText(code, slot.name)}});
  Records scheduleTable(code);
  for (const Schedule &schedule : schedules)
    scheduleTable.add(
        schedule.record,
        {{offsetof(snn_schedule, workspace_bytes), code.getFunction(schedule.workspaceFunction)},
         {offsetof(snn_schedule, run), code.getFunction(schedule.runFunction)}});
  snn_artifact record{.abi_version = SNN_ABI_VERSION,
                      .isa = isa,
                      .slot_count = static_cast<int32_t>(slots.size()),
                      .schedule_count = static_cast<int32_t>(schedules.size())};
  llvm::GlobalVariable *artifact =
      Records(code)
          .add(record, {{offsetof(snn_artifact, slots), slotTable.define()},
                        {offsetof(snn_artifact, schedules), scheduleTable.define()},
                        {offsetof(snn_artifact, name), defineText(code, name)},
                        {offsetof(snn_artifact, source), defineText(code, source)},
                        {offsetof(snn_artifact, cuda), cudaCode}})
          .define();
  artifact->setName("smallnn_artifact");
  artifact->setLinkage(llvm::GlobalValue::ExternalLinkage);
  if (symbol() != artifact->getName())
    llvm::GlobalAlias::create(symbol(), artifact);
}

} // namespace smallnn::artifact

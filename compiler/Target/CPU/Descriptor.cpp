#include "compiler/Target/CPU/Descriptor.h"

#include "compiler/Analysis/NestLoops.h"
#include "compiler/Analysis/StepCost.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

namespace smallnn::cpu {

static_assert(prim::Extent(prim::Symbol::Rows).encoded() == SNN_ROWS &&
              prim::Extent(prim::Symbol::Time).encoded() == SNN_TIME &&
              static_cast<int>(prim::Role::LossSum) == SNN_ROLE_LOSS_SUM &&
              static_cast<int>(prim::EntryKind::Predict) == SNN_ENTRY_PREDICT);

std::string runFunctionName(kernel::ScheduleOp schedule) {
  std::string name = stringifyEntryKind(schedule.getKind()).str();
  return schedule.getMaxRows() ? name + "_up_to_" + std::to_string(*schedule.getMaxRows()) : name;
}

std::string workspaceFunctionName(kernel::ScheduleOp schedule) {
  return runFunctionName(schedule) + "_workspace";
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
  for (auto slot : module.getOps<prim::SlotOp>()) {
    prim::Shape shape = prim::shapeOf(slot.getType());
    snn_slot record{.role = static_cast<int32_t>(slot.getRole()),
                    .dtype = dtypeOf(slot.getType().getElementType()),
                    .entries = entries.lookup(slot.getSymName()),
                    .rank = static_cast<int32_t>(shape.size())};
    llvm::transform(shape, record.shape, std::mem_fn(&prim::Extent::encoded));
    slots.push_back({record, slot.getLabel().str()});
  }
}

using Pointers = std::initializer_list<std::pair<size_t, llvm::Constant *>>;

/// The bytes of a C struct, with pointers at the given ascending offsets. Every target is
/// little-endian with 64-bit pointers, so abi.h alone defines the layout.
template <typename Record>
static void append(llvm::SmallVectorImpl<llvm::Constant *> &pieces, const Record &record,
                   Pointers pointers) {
  static_assert(sizeof(void *) == 8 && std::endian::native == std::endian::little);
  llvm::StringRef bytes(reinterpret_cast<const char *>(&record), sizeof(Record));
  llvm::LLVMContext &context = pointers.begin()->second->getContext();
  size_t done = 0;
  for (auto [offset, pointer] : pointers) {
    pieces.push_back(llvm::ConstantDataArray::getString(context, bytes.slice(done, offset), false));
    pieces.push_back(pointer);
    done = offset + sizeof(void *);
  }
  pieces.push_back(llvm::ConstantDataArray::getString(context, bytes.substr(done), false));
}

void Descriptor::emit(llvm::Module &code) const {
  auto define = [&](llvm::Constant *value) {
    auto *global = new llvm::GlobalVariable(code, value->getType(), /*isConstant=*/true,
                                            llvm::GlobalValue::PrivateLinkage, value);
    global->setAlignment(llvm::Align(alignof(snn_artifact)));
    return global;
  };
  auto text = [&](llvm::StringRef string) {
    return define(llvm::ConstantDataArray::getString(code.getContext(), string));
  };
  auto table = [&](llvm::ArrayRef<llvm::Constant *> pieces) {
    return define(llvm::ConstantStruct::getAnon(code.getContext(), pieces, /*Packed=*/true));
  };
  for (llvm::Function &function : code)
    if (!function.isDeclaration())
      function.setLinkage(llvm::GlobalValue::InternalLinkage);

  llvm::SmallVector<llvm::Constant *> slotPieces;
  for (const Slot &slot : slots)
    append(slotPieces, slot.record, {{offsetof(snn_slot, name), text(slot.name)}});
  llvm::SmallVector<llvm::Constant *> schedulePieces;
  for (const Schedule &schedule : schedules)
    append(schedulePieces, schedule.record,
           {{offsetof(snn_schedule, workspace_bytes), code.getFunction(schedule.workspaceFunction)},
            {offsetof(snn_schedule, run), code.getFunction(schedule.runFunction)}});
  llvm::SmallVector<llvm::Constant *> pieces;
  append(pieces,
         snn_artifact{.abi_version = SNN_ABI_VERSION,
                      .isa = isa,
                      .slot_count = static_cast<int32_t>(slots.size()),
                      .schedule_count = static_cast<int32_t>(schedules.size())},
         {{offsetof(snn_artifact, slots), table(slotPieces)},
          {offsetof(snn_artifact, schedules), table(schedulePieces)},
          {offsetof(snn_artifact, name), text(name)},
          {offsetof(snn_artifact, source), text(source)}});

  llvm::GlobalVariable *artifact = table(pieces);
  artifact->setName("smallnn_artifact");
  artifact->setLinkage(llvm::GlobalValue::ExternalLinkage);
  if (symbol() != artifact->getName())
    llvm::GlobalAlias::create(symbol(), artifact);
}

} // namespace smallnn::cpu

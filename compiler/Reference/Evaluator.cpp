#include "compiler/Reference/Evaluator.h"

#include "compiler/Driver/Parse.h"
#include "compiler/Driver/Pipeline.h"
#include "compiler/Reference/Interpreter.h"
#include "dialects/Snn/SnnOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace smallnn::reference {

struct Evaluator::Program {
  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  std::string errors;
  std::vector<SlotInfo> slots;
  bool ignoredStopGradient = false;
};

static SlotKey keyOf(prim::SlotOp slot) {
  return {static_cast<snn_role>(slot.getRole()), slot.getLabel().str()};
}

static std::string nameOf(prim::SlotOp slot) {
  return fmt::format("{} \"{}\"", stringifyRole(slot.getRole()).str(), slot.getLabel().str());
}

static SlotInfo describe(prim::SlotOp slot) {
  Type element = getElementTypeOrSelf(slot.getType());
  SlotInfo info{keyOf(slot), element.isF32() ? SNN_F32 : SNN_F64};
  if (element.isInteger())
    info.dtype = element.isInteger(1) ? SNN_BOOL : SNN_I64;
  for (prim::Extent extent : prim::shapeOf(slot.getType()))
    info.shape.push_back(extent.encoded());
  return info;
}

static bool removeStopGradients(ModuleOp module) {
  bool found = false;
  module.walk([&](Operation *op) {
    if (!isa<snn::StopGradientOp, prim::StopGradientOp>(op) || op->getNumOperands() != 1)
      return;
    op->replaceAllUsesWith(op->getOperands());
    op->erase();
    found = true;
  });
  return found;
}

/// Checks `array` against the slot's type, and learns the sizes of its symbols.
static std::optional<Fault> bind(prim::SlotOp slot, const Array &array, Step &step) {
  prim::Shape shape = prim::shapeOf(slot.getType());
  int64_t count = 1;
  for (auto [extent, size] : llvm::zip(shape, array.shape)) {
    if (!extent.isStatic() && size >= 1)
      extent = step.sizes.try_emplace(extent.symbol(), size).first->second;
    count *= size;
  }
  if (!llvm::equal(shape, array.shape,
                   [](prim::Extent extent, int64_t size) { return size >= 0 && extent == size; }))
    return Fault{fmt::format("{} has shape {}, but should have {}", nameOf(slot), array.shape,
                             prim::toString(shape))};
  bool isReal = isa<FloatType>(getElementTypeOrSelf(slot.getType()));
  if (int64_t given = isReal ? std::ssize(array.reals) : std::ssize(array.integers); given != count)
    return Fault{fmt::format("{} has {} {}, but its shape needs {}", nameOf(slot), given,
                             isReal ? "reals" : "integers", count)};
  step.reads[slot.getSymNameAttr()] = &array;
  return std::nullopt;
}

Evaluator::Evaluator(Source source, EvaluatorOptions options)
    : program(std::make_unique<Program>()) {
  DialectRegistry registry;
  registerDialects(registry);
  program->context.appendDialectRegistry(registry);
  SourceFile file(program->context, source);
  OwningOpRef<ModuleOp> module = file.parse();
  if (module && options.ignoreStopGradient)
    program->ignoredStopGradient = removeStopGradients(*module);

  PassManager passes(&program->context);
  addFrontEndPasses(passes);
  if (options.simplified)
    addPrimitiveCleanupPasses(passes);
  if (!module || failed(passes.run(*module))) {
    program->errors = file.errors();
    return;
  }
  llvm::append_range(program->slots, llvm::map_range(module->getOps<prim::SlotOp>(), describe));
  program->module = std::move(module);
}

Evaluator::~Evaluator() = default;

const std::string &Evaluator::errors() const { return program->errors; }
const std::vector<SlotInfo> &Evaluator::slots() const { return program->slots; }
bool Evaluator::ignoredStopGradient() const { return program->ignoredStopGradient; }

std::optional<Fault> Evaluator::run(snn_entry entry, Slots &slots) const {
  if (!program->module)
    return Fault{program->errors};
  ModuleOp module = program->module.get();
  auto kind = static_cast<prim::EntryKind>(entry);
  auto entries = module.getOps<prim::EntryOp>();
  auto body = llvm::find_if(entries, [&](prim::EntryOp op) { return op.getKind() == kind; });
  if (body == entries.end())
    return Fault{fmt::format("the model has no {} entry", stringifyEntryKind(kind).str())};

  DenseSet<StringAttr> needed;
  (*body).walk([&](prim::ReadOp read) { needed.insert(read.getSlotAttr().getAttr()); });

  const Array zero{.reals = {0}};
  Step step;
  for (prim::SlotOp slot : module.getOps<prim::SlotOp>()) {
    auto given = slots.find(keyOf(slot));
    bool isNeeded = needed.contains(slot.getSymNameAttr());
    std::optional<Fault> fault;
    // An input that the entry does not read still says how many rows there are.
    if (given != slots.end() && (isNeeded || slot.getRole() == prim::Role::Input))
      fault = bind(slot, given->second, step);
    else if (isNeeded && slot.getRole() == prim::Role::LossSum)
      fault = bind(slot, zero, step);
    else if (isNeeded)
      fault = Fault{fmt::format("{} has no value", nameOf(slot))};
    if (fault)
      return fault;
  }

  for (int64_t &tape = step.sizes[prim::Symbol::Tape] = SNN_FIRST_TAPE;; tape *= 2) {
    std::optional<Fault> fault = interpret(*body, step);
    if (!fault)
      break;
    if (fault->row != SNN_TAPE_IS_FULL)
      return fault;
  }
  for (prim::SlotOp slot : module.getOps<prim::SlotOp>())
    if (auto written = step.writes.find(slot.getSymNameAttr()); written != step.writes.end())
      slots[keyOf(slot)] = std::move(written->second);
  return std::nullopt;
}

} // namespace smallnn::reference

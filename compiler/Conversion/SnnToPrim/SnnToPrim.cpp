// Builds a model's entries.

#include "compiler/Conversion/SnnToPrim/Lowering.h"
#include "compiler/Conversion/SnnToPrim/Optimizers.h"
#include "compiler/Passes.h"
#include "mlir/IR/Iterators.h"

namespace smallnn {
#define GEN_PASS_DEF_SNNTOPRIM
#include "compiler/Passes.h.inc"
} // namespace smallnn

using namespace mlir;
using smallnn::prim::EntryKind;

namespace smallnn::snn {
namespace {

class Conversion {
public:
  Conversion(ModuleOp module, ModelOp model)
      : model(model), program(module), declarations(program, model.getLoc()) {}

  LogicalResult run();

private:
  /// Gives the parameters that are not frozen.
  FailureOr<SmallVector<prim::SlotOp>> checkAndDeclare();
  /// The outputs, assignments and checks that an entry carries out.
  SmallVector<Operation *> effectsIn(EntryKind kind);
  /// Decomposes what `roots` need into an entry. It is known not to fail.
  Lowering beginEntry(EntryKind kind, ArrayRef<Operation *> roots);
  /// Begins an entry that computes the loss, and adds that to the loss sum.
  Lowering beginLossEntry(EntryKind kind);
  /// Gives the gradient of each parameter that the entry reads and a group trains.
  llvm::MapVector<prim::SlotOp, Value> differentiate(Lowering &b);
  LogicalResult buildTrain();
  void buildGradients();

  ModelOp model;
  Rules rules;
  prim::Program program;
  Declarations declarations;
  SmallVector<Group, 1> groups;
  prim::SlotOp lossSum;
};

} // namespace

// Decomposing every op once, into a block that is thrown away, finds the errors in ops that no
// entry needs, and declares the slots in the order in which they were written.
FailureOr<SmallVector<prim::SlotOp>> Conversion::checkAndDeclare() {
  SmallVector<Operation *> ops;
  model.getBody()->walk([&](Operation *op) { ops.push_back(op); });
  Block scratch;
  prim::Builder builder(model.getLoc(), model.getContext());
  builder.setInsertionPointToEnd(&scratch);
  Lowering b(builder, rules, declarations, EntryKind::Train);
  if (failed(b.lower(model, ops)))
    return failure();
  return llvm::to_vector(b.trainables.keys());
}

SmallVector<Operation *> Conversion::effectsIn(EntryKind kind) {
  return llvm::filter_to_vector(llvm::make_pointer_range(*model.getBody()), [&](Operation *op) {
    if (Attribute entries = op->getAttr("entries"))
      return llvm::is_contained(*readEntries(entries), kind);
    return isa<AssignOp, CheckOp>(op) || (isa<OutputOp>(op) && kind == EntryKind::Predict);
  });
}

Lowering Conversion::beginEntry(EntryKind kind, ArrayRef<Operation *> roots) {
  Lowering b(program.appendTo(kind, model.getLoc()), rules, declarations, kind);
  if (failed(b.lower(model, roots)))
    llvm::reportFatalInternalError("an op that was checked did not decompose");
  return b;
}

Lowering Conversion::beginLossEntry(EntryKind kind) {
  SmallVector<Operation *> roots = effectsIn(kind);
  roots.push_back(groups.front().op);
  Lowering b = beginEntry(kind, roots);
  b.setLoc(groups.front().op->getLoc());
  Value loss = b.convert(b.loss, b.getF64Type());
  Value share = b.mul(loss, b.countElements({prim::Symbol::Rows}, b.getF64Type()));
  write(b, lossSum, b.add(read(b, lossSum), share));
  return b;
}

llvm::MapVector<prim::SlotOp, Value> Conversion::differentiate(Lowering &b) {
  llvm::MapVector<prim::SlotOp, Value> values;
  for (const Group &group : groups)
    for (prim::SlotOp slot : group.parameters)
      if (Value value = b.trainables.lookup(slot))
        values[slot] = value;
  if (values.empty())
    return values;
  auto grad = prim::GradOp::create(b, b.loss, llvm::to_vector(values.values()));
  llvm::copy(grad.getResults(), values.values().begin());
  return values;
}

LogicalResult Conversion::buildTrain() {
  Lowering b = beginLossEntry(EntryKind::Train);
  llvm::MapVector<prim::SlotOp, Value> steps;
  steps[declarations.step] = read(b, declarations.step);
  llvm::MapVector<prim::SlotOp, Value> gradients = differentiate(b);
  if (gradients.empty())
    return opError(groups.front().op)
           << "has nothing to train: the loss depends on no parameter that is not frozen";

  for (Group &group : groups) {
    b.setLoc(group.op->getLoc());
    if (!steps.contains(group.step))
      steps[group.step] = read(b, group.step);
    SmallVector<Value> operands = {steps[group.step]};
    SmallVector<Attribute> symbols;
    for (prim::SlotOp slot : group.parameters) {
      if (Value gradient = gradients.lookup(slot)) {
        operands.push_back(gradient);
        symbols.push_back(FlatSymbolRefAttr::get(slot.getSymNameAttr()));
      }
    }
    group.properties.parameters = b.getArrayAttr(symbols);
    if (!symbols.empty())
      prim::OptimizeOp::create(b, TypeRange(), operands, group.properties);
  }
  for (auto [slot, step] : steps)
    write(b, slot, plus(b, step, 1.0));
  return success();
}

void Conversion::buildGradients() {
  Lowering b = beginLossEntry(EntryKind::Gradients);
  for (auto [parameter, gradient] : differentiate(b))
    write(b,
          program.addSlot(parameter.getLoc(), prim::Role::Gradient, parameter.getLabel(),
                          parameter.getType()),
          gradient);
}

LogicalResult Conversion::run() {
  auto optimizers = llvm::filter_to_vector(llvm::make_pointer_range(*model.getBody()), isOptimizer);
  FailureOr<SmallVector<prim::SlotOp>> parameters = checkAndDeclare();
  if (failed(parameters) || failed(checkOptimizers(optimizers)))
    return failure();

  SmallVector<Operation *> effects = effectsIn(EntryKind::Predict);
  if (effects.empty() && optimizers.empty())
    return emitError(model.getLoc(),
                     "the model computes nothing: add an `output`, or an optimizer such as `adam`");
  if (!optimizers.empty()) {
    lossSum = program.addSlot(optimizers.front()->getLoc(), prim::Role::LossSum, "loss_sum",
                              prim::tensorType({}, Float64Type::get(model.getContext())));
    FailureOr<SmallVector<Group, 1>> declared =
        declareGroups(optimizers, *parameters, declarations);
    if (failed(declared))
      return failure();
    groups = std::move(*declared);
    if (failed(buildTrain()))
      return failure();
    buildGradients();
    beginLossEntry(EntryKind::Evaluate);
  }
  if (optimizers.empty() || llvm::any_of(effects, llvm::IsaPred<OutputOp>))
    beginEntry(EntryKind::Predict, effects);
  return success();
}

/// Literals leave a constant of the default type behind, and `randn_like` its operand.
static void eraseUnusedOps(ModuleOp module) {
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

static LogicalResult convert(ModuleOp module) {
  auto models = llvm::to_vector(module.getOps<ModelOp>());
  if (models.empty())
    return module.getOps<prim::EntryOp>().empty()
               ? emitError(module.getLoc(),
                           "there is no model here; expected `snn.model @name { ... }`")
               : success();

  OwningOpRef<ModelOp> model = models.front();
  (*model)->remove();
  if (!module.getBody()->empty())
    return emitError(module.getBody()->front().getLoc(), "a file holds one model and nothing else")
        .attachNote(model->getLoc())
        .append("the model is here");

  module.setSymName(model->getSymName());
  module->setLoc(model->getLoc());
  if (failed(Conversion(module, *model).run()))
    return failure();
  eraseUnusedOps(module);
  return success();
}

} // namespace smallnn::snn

namespace smallnn {
namespace {

struct SnnToPrimPass : impl::SnnToPrimBase<SnnToPrimPass> {
  void runOnOperation() override {
    if (failed(snn::convert(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace smallnn

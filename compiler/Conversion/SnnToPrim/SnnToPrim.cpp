// Builds a model's entries.

#include "compiler/Conversion/SnnToPrim/Lowering.h"
#include "compiler/Conversion/SnnToPrim/Optimizers.h"
#include "compiler/Passes.h"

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
  LogicalResult checkAndDeclare(ArrayRef<Operation *> ops);
  /// Decomposes what `roots` need into an entry. It is known not to fail.
  Lowering beginEntry(EntryKind kind, ArrayRef<Operation *> roots);
  /// Begins an entry that computes the loss, and adds that to the loss sum.
  Lowering beginLossEntry(EntryKind kind);
  ValueRange differentiate(Lowering &b);
  LogicalResult buildTrain();
  void buildGradients();

  ModelOp model;
  Rules rules;
  prim::Program program;
  Declarations declarations;
  Operation *optimizer = nullptr;
  prim::SlotOp lossSum;
};

} // namespace

// Decomposing every op once, into a block that is thrown away, finds the errors in ops that no
// entry needs, and declares the slots in the order in which they were written.
LogicalResult Conversion::checkAndDeclare(ArrayRef<Operation *> ops) {
  Block scratch;
  prim::Builder builder(model.getLoc(), model.getContext());
  builder.setInsertionPointToEnd(&scratch);
  return Lowering(builder, rules, declarations, /*training=*/true).lower(model, ops);
}

Lowering Conversion::beginEntry(EntryKind kind, ArrayRef<Operation *> roots) {
  bool training = kind == EntryKind::Train || kind == EntryKind::Gradients;
  Lowering b(program.appendTo(kind, model.getLoc()), rules, declarations, training);
  if (failed(b.lower(model, roots)))
    llvm::reportFatalInternalError("an op that was checked did not decompose");
  return b;
}

Lowering Conversion::beginLossEntry(EntryKind kind) {
  Lowering b = beginEntry(kind, optimizer);
  Value loss = b.convert(b.resultOf(optimizer), b.getF64Type());
  Value share = b.mul(loss, b.countElements({prim::Symbol::Rows}, b.getF64Type()));
  write(b, lossSum, b.add(read(b, lossSum), share));
  return b;
}

ValueRange Conversion::differentiate(Lowering &b) {
  auto parameters = llvm::to_vector(llvm::make_second_range(b.trainables));
  return prim::GradOp::create(b, b.resultOf(optimizer), parameters).getResults();
}

LogicalResult Conversion::buildTrain() {
  FailureOr<prim::OptimizeOp::Properties> properties = declareOptimizer(optimizer, declarations);
  if (failed(properties))
    return failure();
  Lowering b = beginLossEntry(EntryKind::Train);
  if (b.trainables.empty())
    return opError(optimizer) << "has nothing to train: the loss depends on no parameter that is "
                                 "not frozen";

  properties->parameters =
      b.getArrayAttr(llvm::map_to_vector(b.trainables.keys(), [](prim::SlotOp slot) -> Attribute {
        return FlatSymbolRefAttr::get(slot.getSymNameAttr());
      }));
  Value step = read(b, declarations.step);
  SmallVector<Value> operands = {step};
  llvm::append_range(operands, differentiate(b));
  prim::OptimizeOp::create(b, TypeRange(), operands, *properties);
  write(b, declarations.step, b.apply<arith::AddIOp>(step, 1.0));
  return success();
}

void Conversion::buildGradients() {
  Lowering b = beginLossEntry(EntryKind::Gradients);
  for (auto [trainable, gradient] : llvm::zip_equal(b.trainables, differentiate(b))) {
    prim::SlotOp parameter = trainable.first;
    write(b,
          program.addSlot(parameter.getLoc(), prim::Role::Gradient, parameter.getLabel(),
                          parameter.getType()),
          gradient);
  }
}

LogicalResult Conversion::run() {
  auto ops = llvm::to_vector(llvm::make_pointer_range(*model.getBody()));
  auto outputs = llvm::filter_to_vector(ops, llvm::IsaPred<OutputOp>);
  auto optimizers = llvm::filter_to_vector(ops, isOptimizer);
  if (failed(checkAndDeclare(ops)))
    return failure();
  if (outputs.empty() && optimizers.empty())
    return emitError(model.getLoc(),
                     "the model computes nothing: add an `output`, or an optimizer such as `adam`");
  if (optimizers.size() > 1)
    return opError(optimizers[1])
        .append("is a second optimizer, but a model has one; add the losses together")
        .attachNote(optimizers[0]->getLoc())
        .append("the first is here");

  if (!optimizers.empty()) {
    optimizer = optimizers.front();
    lossSum = program.addSlot(optimizer->getLoc(), prim::Role::LossSum, "loss_sum",
                              prim::tensorType({}, Float64Type::get(model.getContext())));
    if (failed(buildTrain()))
      return failure();
    buildGradients();
    beginLossEntry(EntryKind::Evaluate);
  }
  if (!outputs.empty())
    beginEntry(EntryKind::Predict, outputs);
  return success();
}

/// Literals leave a constant of the default type behind, and `randn_like` its operand.
static void eraseUnusedOps(ModuleOp module) {
  for (prim::EntryOp entry : module.getOps<prim::EntryOp>())
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*entry.getBody())))
      if (isOpTriviallyDead(&op))
        op.erase();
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

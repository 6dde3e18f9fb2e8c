#include "compiler/Conversion/SnnToPrim/Optimizers.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace smallnn::snn {
namespace {

struct Description {
  prim::Optimizer rule;
  /// A number that is absent gets no slot, so that setting it later is an error and not ignored.
  SmallVector<std::pair<StringRef, std::optional<double>>> numbers;
  bool nesterov = false;
  bool amsgrad = false;
  bool centered = false;
};

} // namespace

static std::optional<double> presentIf(bool condition, double number) {
  return condition ? std::optional(number) : std::nullopt;
}

static Description describe(SgdOp op) {
  bool hasMomentum = op.getMomentum() != 0;
  return {
      .rule = prim::Optimizer::Sgd,
      .numbers = {{"momentum", presentIf(hasMomentum, op.getMomentum())},
                  {"dampening", presentIf(hasMomentum && !op.getNesterov(), op.getDampening())}},
      .nesterov = op.getNesterov()};
}

template <typename Op>
  requires llvm::is_one_of<Op, AdamOp, AdamWOp>::value
static Description describe(Op op) {
  return {.rule = std::is_same_v<Op, AdamOp> ? prim::Optimizer::Adam : prim::Optimizer::AdamW,
          .numbers = {{"beta1", op.getBeta1()}, {"beta2", op.getBeta2()}, {"eps", op.getEps()}},
          .amsgrad = op.getAmsgrad()};
}

static Description describe(RmspropOp op) {
  return {.rule = prim::Optimizer::Rmsprop,
          .numbers = {{"alpha", op.getAlpha()},
                      {"eps", op.getEps()},
                      {"momentum", presentIf(op.getMomentum() != 0, op.getMomentum())}},
          .centered = op.getCentered()};
}

FailureOr<prim::OptimizeOp::Properties> declareOptimizer(Operation *op,
                                                         Declarations &declarations) {
  if (auto sgd = dyn_cast<SgdOp>(op);
      sgd && sgd.getNesterov() && (sgd.getMomentum() == 0 || sgd.getDampening() != 0))
    return opError(op) << "needs a momentum above 0, and no dampening, for `nesterov`";

  Description description =
      TypeSwitch<Operation *, Description>(op).Case<SgdOp, AdamOp, AdamWOp, RmspropOp>([](auto op) {
        Description own = describe(op);
        own.numbers.insert(own.numbers.begin(), {"lr", op.getLr()});
        own.numbers.append({{"weight_decay", op.getWeightDecay()},
                            {"clip_norm", op.getClipNorm()},
                            {"clip_value", op.getClipValue()}});
        return own;
      });

  NamedAttrList settings;
  for (auto [name, number] : description.numbers) {
    if (!number)
      continue;
    FailureOr<prim::SlotOp> slot = declarations.hyperparameter(op, name, *number);
    if (failed(slot))
      return failure();
    settings.append(name, FlatSymbolRefAttr::get(slot->getSymNameAttr()));
  }

  MLIRContext *context = op->getContext();
  auto flag = [&](bool set) { return set ? UnitAttr::get(context) : UnitAttr(); };
  return prim::OptimizeOp::Properties{.amsgrad = flag(description.amsgrad),
                                      .centered = flag(description.centered),
                                      .nesterov = flag(description.nesterov),
                                      .rule = prim::OptimizerAttr::get(context, description.rule),
                                      .settings = settings.getDictionary(context)};
}

} // namespace smallnn::snn

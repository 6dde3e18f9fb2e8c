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
  bool maximize = false;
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

static Description withBetas(prim::Optimizer rule, auto op, bool amsgrad = false) {
  return {.rule = rule,
          .numbers = {{"beta1", op.getBeta1()}, {"beta2", op.getBeta2()}, {"eps", op.getEps()}},
          .amsgrad = amsgrad};
}

static Description describe(AdamOp op) {
  return withBetas(prim::Optimizer::Adam, op, op.getAmsgrad());
}
static Description describe(AdamWOp op) {
  return withBetas(prim::Optimizer::AdamW, op, op.getAmsgrad());
}
static Description describe(AdamaxOp op) { return withBetas(prim::Optimizer::Adamax, op); }
static Description describe(RadamOp op) { return withBetas(prim::Optimizer::Radam, op); }

static Description describe(AdagradOp op) {
  return {.rule = prim::Optimizer::Adagrad,
          .numbers = {{"lr_decay", op.getLrDecay()}, {"eps", op.getEps()}}};
}

static Description describe(AdadeltaOp op) {
  return {.rule = prim::Optimizer::Adadelta,
          .numbers = {{"rho", op.getRho()}, {"eps", op.getEps()}}};
}

static Description describe(RmspropOp op) {
  return {.rule = prim::Optimizer::Rmsprop,
          .numbers = {{"alpha", op.getAlpha()},
                      {"eps", op.getEps()},
                      {"momentum", presentIf(op.getMomentum() != 0, op.getMomentum())}},
          .centered = op.getCentered()};
}

static StringAttr nameOf(Operation *op) { return op->getAttrOfType<StringAttr>(kLabelAttr); }

static std::string qualify(Operation *op, StringRef key) {
  return nameOf(op) && key != "clip_norm" ? (nameOf(op).getValue() + "." + key).str() : key.str();
}

static FailureOr<prim::OptimizeOp::Properties> declareNumbers(Operation *op,
                                                              Declarations &declarations) {
  if (auto sgd = dyn_cast<SgdOp>(op);
      sgd && sgd.getNesterov() && (sgd.getMomentum() == 0 || sgd.getDampening() != 0))
    return opError(op) << "needs a momentum above 0, and no dampening, for `nesterov`";

  Description description =
      TypeSwitch<Operation *, Description>(op)
          .Case<SgdOp, AdamOp, AdamWOp, RmspropOp, AdagradOp, AdadeltaOp, AdamaxOp, RadamOp>(
              [](auto op) {
                Description own = describe(op);
                own.numbers.insert(own.numbers.begin(), {"lr", op.getLr()});
                own.numbers.append({{"weight_decay", op.getWeightDecay()},
                                    {"clip_norm", op.getClipNorm()},
                                    {"clip_value", op.getClipValue()}});
                own.maximize = op.getMaximize();
                return own;
              });

  NamedAttrList settings;
  for (auto [name, number] : description.numbers) {
    if (!number)
      continue;
    FailureOr<prim::SlotOp> slot = declarations.hyperparameter(op, qualify(op, name), *number);
    if (failed(slot))
      return failure();
    settings.append(name, FlatSymbolRefAttr::get(slot->getSymNameAttr()));
  }

  MLIRContext *context = op->getContext();
  auto flag = [&](bool set) { return set ? UnitAttr::get(context) : UnitAttr(); };
  return prim::OptimizeOp::Properties{.amsgrad = flag(description.amsgrad),
                                      .centered = flag(description.centered),
                                      .maximize = flag(description.maximize),
                                      .nesterov = flag(description.nesterov),
                                      .rule = prim::OptimizerAttr::get(context, description.rule),
                                      .settings = settings.getDictionary(context)};
}

LogicalResult checkOptimizers(ArrayRef<Operation *> ops) {
  for (Operation *op : ops.drop_front(!ops.empty())) {
    const char *problem = nullptr;
    if (!nameOf(op) || !nameOf(ops.front()))
      problem = "is a second optimizer, so each needs a name, as in `adam \"head\" %loss`";
    else if (writtenOperands(op) != writtenOperands(ops.front()))
      problem = "has a loss of its own, but a model has one; add the losses together";
    if (problem)
      return opError(op)
          .append(problem)
          .attachNote(ops.front()->getLoc())
          .append("the first is here");
  }
  return success();
}

/// The parameter of that name, or else those of the layer of that name.
static SmallVector<prim::SlotOp> findNamed(ArrayRef<prim::SlotOp> parameters, StringRef name) {
  auto exact = llvm::filter_to_vector(parameters,
                                      [&](prim::SlotOp slot) { return slot.getLabel() == name; });
  if (!exact.empty())
    return exact;
  return llvm::filter_to_vector(parameters, [prefix = name.str() + "."](prim::SlotOp slot) {
    return slot.getLabel().starts_with(prefix);
  });
}

static LogicalResult divideParameters(MutableArrayRef<Group> groups,
                                      ArrayRef<prim::SlotOp> parameters) {
  DenseMap<prim::SlotOp, Group *> owners;
  Group *ofRest = nullptr;
  for (Group &group : groups) {
    Attribute written = group.op->getAttr("parameters");
    if (!written && std::exchange(ofRest, &group))
      return opError(group.op) << "needs `parameters`, since an earlier optimizer takes the rest";
    for (StringRef name : written ? *readNames(written) : SmallVector<StringRef>()) {
      SmallVector<prim::SlotOp> named = findNamed(parameters, name);
      if (named.empty())
        return opError(group.op) << "names \"" << name << "\", but no parameter or layer that "
                                 << "can be trained has that name";
      for (prim::SlotOp slot : named)
        if (!owners.try_emplace(slot, &group).second)
          return opError(group.op) << "names the parameter \"" << slot.getLabel() << "\" again";
    }
  }
  for (prim::SlotOp slot : parameters)
    if (Group *owner = owners.lookup_or(slot, ofRest))
      owner->parameters.push_back(slot);
  return success();
}

FailureOr<SmallVector<Group, 1>> declareGroups(ArrayRef<Operation *> ops,
                                               ArrayRef<prim::SlotOp> parameters,
                                               Declarations &declarations) {
  SmallVector<Group, 1> groups;
  for (Operation *op : ops) {
    FailureOr<prim::OptimizeOp::Properties> properties = declareNumbers(op, declarations);
    if (failed(properties))
      return failure();
    FailureOr<prim::SlotOp> step =
        nameOf(op) ? declarations.counter(op, qualify(op, "step")) : declarations.step;
    if (failed(step))
      return failure();
    groups.push_back({op, *properties, *step});
  }
  if (failed(divideParameters(groups, parameters)))
    return failure();
  return groups;
}

} // namespace smallnn::snn

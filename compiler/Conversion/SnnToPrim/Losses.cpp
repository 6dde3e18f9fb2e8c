// The losses, with PyTorch's meaning.

#include "compiler/Conversion/SnnToPrim/Layer.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace smallnn::snn {

/// `shares` holds each loss's part of the mean's divisor. If it is null, each counts as 1, and no
/// sum over rows lies between the rows' forward and backward work.
static Value reduceLosses(Lowering &b, StringRef reduction, Value losses, Value shares = nullptr) {
  if (reduction == "none")
    return losses;
  Value total = b.sumAll(losses);
  if (reduction == "sum")
    return total;
  return b.div(total, shares
                          ? b.sumAll(shares)
                          : b.countElements(prim::shapeOf(losses), getElementTypeOrSelf(losses)));
}

/// A loss of the difference between a prediction and its target.
static auto ofDifference(auto formula) {
  return [formula](Lowering &b, auto op) -> Lowered {
    FailureOr<Values> operands = b.alignOperands();
    if (failed(operands))
      return failure();
    return reduceLosses(b, op.getReduction(),
                        formula(b, op, b.sub((*operands)[0], (*operands)[1])));
  };
}

static Value huber(Lowering &b, Value difference, double delta) {
  Value distance = b.apply<math::AbsFOp>(difference);
  Value isFar = b.compare(CmpFPredicate::OGE, distance, delta);
  // An infinity in the branch that is not taken would make the gradient 0 * inf.
  Value near = b.select(isFar, 0.0, difference);
  Value square = b.mul(b.mul(near, near), 0.5);
  Value line = b.mul(b.sub(distance, delta / 2), delta);
  return b.select(isFar, line, square);
}

static Value smoothL1(Lowering &b, SmoothL1Op op, Value difference) {
  return op.getBeta() == 0 ? b.apply<math::AbsFOp>(difference)
                           : b.div(huber(b, difference, op.getBeta()), op.getBeta());
}

static Lowered klDivergence(Lowering &b, KlDivOp op) {
  FailureOr<Values> operands = b.alignOperands();
  if (failed(operands))
    return failure();
  auto [logP, target] = std::pair((*operands)[0], (*operands)[1]);
  Value losses = op.getLogTarget() ? b.mul(b.apply<math::ExpOp>(target), b.sub(target, logP))
                                   : b.sub(xlogy(b, target, target), b.mul(target, logP));
  if (op.getReduction() != "batchmean")
    return reduceLosses(b, op.getReduction(), losses);
  prim::Shape shape = prim::shapeOf(logP);
  return b.div(b.sumAll(losses),
               b.countElements(ArrayRef(shape).take_front(), getElementTypeOrSelf(losses)));
}

/// Multiplies by a setting that broadcasts to `x`, if there is one.
static Lowered weighBy(Lowering &b, Value x, Attribute setting, StringRef what) {
  Lowered weight = setting ? b.fit(what, b.setting(setting), x, prim::shapeOf(x)) : Value();
  if (failed(weight))
    return failure();
  return *weight ? b.mul(x, *weight) : x;
}

/// A loss of a prediction and a target that does not broadcast.
static auto ofBinaryTarget(auto formula) {
  return [formula](Lowering &b, auto op) -> Lowered {
    FailureOr<Values> operands = b.promote(b.operands());
    if (failed(operands))
      return failure();
    auto [x, target] = std::pair((*operands)[0], (*operands)[1]);
    if (!prim::shapeOf(target).empty() && target.getType() != x.getType())
      return b.error() << "needs a target of " << spellType(x) << " or a scalar, but got "
                       << spellType(target);
    Lowered losses = formula(b, op, x, target);
    if (succeeded(losses))
      losses = weighBy(b, *losses, op.getWeightAttr(), "a weight");
    if (failed(losses))
      return failure();
    return reduceLosses(b, op.getReduction(), *losses);
  };
}

static Value bce(Lowering &b, BceOp, Value p, Value target) {
  checkProbability(b, p, "probability");
  checkProbability(b, target, "target");
  return b.apply<prim::BinaryCrossEntropyOp>(p, target);
}

static Lowered bceWithLogits(Lowering &b, BceWithLogitsOp op, Value logits, Value target) {
  Value line = b.mul(b.sub(1.0, target), logits);
  Value bend = b.apply<prim::SoftplusOp>(b.neg(logits));
  if (!op.getPosWeight())
    return b.add(line, bend);
  Lowered gain =
      b.fit("`pos_weight`", b.setting(op.getPosWeightAttr()), logits, prim::shapeOf(logits));
  if (failed(gain))
    return failure();
  return b.add(line, b.mul(bend, b.add(b.mul(b.sub(*gain, 1.0), target), 1.0)));
}

namespace {

/// A cross-entropy whose logits and class weights have been checked.
struct CrossEntropy {
  Value ofLabels(Value labels);
  Value ofProbabilities(Value target);

  Value sumClasses(Value x) { return b.reduce(prim::Combiner::Sum, x, axis); }
  Value weigh(Value x) { return weights ? b.mul(x, weights) : x; }
  /// Null if every label is kept.
  Value checkLabels(Value labels);

  Lowering &b;
  StringRef reduction;
  std::optional<int64_t> ignored;
  double smoothing;
  /// Whether the logits are logarithms of probabilities already.
  bool isNormalized;
  Value logits;
  /// Null, or of the logits' shape.
  Value weights;
  int64_t axis;
  prim::Shape shape = prim::shapeOf(logits);
  int64_t classes = shape[axis].size();
  double smoothingPerClass = smoothing / static_cast<double>(classes);
};

} // namespace

Value CrossEntropy::checkLabels(Value labels) {
  Value valid = isWithin(b, labels, 0.0, static_cast<double>(classes - 1));
  Value kept;
  if (ignored) {
    kept = b.compare(CmpIPredicate::ne, labels, static_cast<double>(*ignored));
    valid = either(b, valid, b.apply<arith::XOrIOp>(kept, 1.0));
  }
  b.check(valid, labels, "label is outside 0 to " + Twine(classes - 1));
  return kept;
}

Value CrossEntropy::ofLabels(Value labels) {
  Value kept = checkLabels(labels);
  Value isLabel = marksOf(b, labels, axis, classes);
  Value shifted = logits;
  Value logTotal;
  if (!isNormalized) {
    Exponentials parts(b, logits, axis);
    shifted = parts.shifted;
    logTotal = b.apply<math::LogOp>(parts.total);
  }
  Value picked = pick(b, shifted, isLabel, axis);
  Value losses = logTotal ? b.sub(logTotal, picked) : b.neg(picked);
  Value shares;
  if (weights) {
    shares = pick(b, weights, isLabel, axis);
    losses = b.mul(losses, shares);
  }
  if (smoothing != 0) {
    Value ofAll = sumClasses(weigh(b.sub(b.unreduce(logTotal, axis, shape), shifted)));
    losses = b.mul(losses, 1 - smoothing);
    losses = b.add(losses, b.mul(ofAll, smoothingPerClass));
  }
  if (kept) {
    // Selecting last gives a zero gradient, not inf * 0, when no label is kept.
    losses = b.select(kept, losses, 0.0);
    shares = shares ? b.select(kept, shares, 0.0) : b.convert(kept, getElementTypeOrSelf(logits));
  }
  return reduceLosses(b, reduction, losses, shares);
}

Value CrossEntropy::ofProbabilities(Value target) {
  if (smoothing != 0)
    target = b.add(b.mul(target, 1 - smoothing), smoothingPerClass);
  Value terms = weigh(b.mul(target, logSoftmax(b, logits, axis)));
  return reduceLosses(b, reduction, b.neg(sumClasses(terms)));
}

static Lowered classWeights(Lowering &b, Value logits, int64_t axis) {
  if (b.operands().size() < 3)
    return Value();
  FailureOr<Values> promoted = b.promote({logits, b.operands()[2]});
  if (failed(promoted))
    return failure();
  prim::Shape shape = prim::shapeOf(logits);
  if (prim::shapeOf(promoted->back()) != prim::Shape{shape[axis]})
    return b.error() << "has " << shape[axis].size() << " classes, but weights of "
                     << spellType(promoted->back());
  return b.broadcast(b.apply<prim::StopGradientOp>(promoted->back()), axis, shape);
}

template <typename Op>
static Lowered crossEntropy(Lowering &b, Op op) {
  constexpr bool kIsNll = std::is_same_v<Op, NllOp>;
  Lowered logits = b.require(b.operands()[0]);
  if (failed(logits))
    return failure();
  prim::Shape shape = prim::shapeOf(*logits);
  FailureOr<int64_t> axis =
      b.resolveStaticAxis(*logits, op.getAxis().value_or(shape.size() > 1 ? 1 : 0));
  if (failed(axis))
    return failure();
  Lowered weights = classWeights(b, *logits, *axis);
  if (failed(weights))
    return failure();

  shape.erase(shape.begin() + *axis);
  Type labelsType = prim::tensorType(shape, b.getI64Type());
  Lowered target = b.operands()[1];
  if (b.literalOf(*target))
    target = b.convertOperand(
        *target,
        getElementTypeOrSelf(prim::shapeOf(*target) == shape ? labelsType : logits->getType()));
  if (failed(target))
    return failure();

  double smoothing = 0;
  if constexpr (!kIsNll)
    smoothing = op.getLabelSmoothing();
  CrossEntropy loss{
      b, op.getReduction(), op.getIgnoreIndex(), smoothing, kIsNll, *logits, *weights, *axis};
  if (target->getType() == labelsType)
    return loss.ofLabels(*target);
  if (kIsNll)
    return b.error() << "needs labels of " << spell(labelsType) << ", but got "
                     << spellType(*target);
  if (target->getType() != logits->getType())
    return b.error() << "needs labels of " << spell(labelsType) << " or probabilities of "
                     << spellType(*logits) << ", but got " << spellType(*target);
  if (op.getIgnoreIndex())
    return b.error() << "has `ignore_index`, but its target holds probabilities, not labels";
  return loss.ofProbabilities(*target);
}

/// An optimizer's rule only checks the loss: the entries decide what to do with it.
static LogicalResult scalarLoss(Lowering &b, Operation *) {
  Lowered loss = b.require(b.operands()[0]);
  if (succeeded(loss) && !prim::shapeOf(*loss).empty())
    return b.error() << "needs a scalar loss, but got " << spellType(*loss)
                     << "; reduce it with `mean` or `sum`";
  b.loss = loss.value_or(Value());
  return loss;
}

void addLossRules(Rules &rules) {
  rules.add<MseOp>(ofDifference([](Lowering &b, MseOp, Value d) { return b.mul(d, d); }));
  rules.add<L1Op>(
      ofDifference([](Lowering &b, L1Op, Value d) { return b.apply<math::AbsFOp>(d); }));
  rules.add<HuberOp>(
      ofDifference([](Lowering &b, HuberOp op, Value d) { return huber(b, d, op.getDelta()); }));
  rules.add<SmoothL1Op>(ofDifference(smoothL1));
  rules.add<KlDivOp>(klDivergence);
  rules.add<BceOp>(ofBinaryTarget(bce));
  rules.add<BceWithLogitsOp>(ofBinaryTarget(bceWithLogits));
  rules.add<CrossEntropyOp, NllOp>([](Lowering &b, auto op) { return crossEntropy(b, op); });
  rules.add<SgdOp, AdamOp, AdamWOp, RmspropOp, AdagradOp, AdadeltaOp, AdamaxOp, RadamOp>(
      scalarLoss);
}

} // namespace smallnn::snn

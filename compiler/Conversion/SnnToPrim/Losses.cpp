// The losses, with PyTorch's meaning.

#include "compiler/Conversion/SnnToPrim/Lowering.h"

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

static Value huber(Lowering &b, HuberOp op, Value difference) {
  double delta = op.getDelta();
  Value distance = b.apply<math::AbsFOp>(difference);
  Value isFar = b.compare(CmpFPredicate::OGE, distance, delta);
  // An infinity in the branch that is not taken would make the gradient 0 * inf.
  Value near = b.select(isFar, 0.0, difference);
  Value square = b.mul(b.mul(near, near), 0.5);
  Value line = b.mul(b.sub(distance, delta / 2), delta);
  return b.select(isFar, line, square);
}

/// A loss of a prediction and a target that does not broadcast.
static auto ofBinaryTarget(Value (*formula)(Lowering &, Value, Value)) {
  return [formula](Lowering &b, auto op) -> Lowered {
    FailureOr<Values> operands = b.promote(b.operands());
    if (failed(operands))
      return failure();
    auto [x, target] = std::pair((*operands)[0], (*operands)[1]);
    if (!prim::shapeOf(target).empty() && target.getType() != x.getType())
      return b.error() << "needs a target of " << spellType(x) << " or a scalar, but got "
                       << spellType(target);
    return reduceLosses(b, op.getReduction(), formula(b, x, target));
  };
}

static void checkProbability(Lowering &b, Value x, StringRef message) {
  Value notBelow = b.compare(CmpFPredicate::OGE, x, 0.0);
  Value notAbove = b.compare(CmpFPredicate::OLE, x, 1.0);
  prim::CheckOp::create(b, b.apply<arith::AndIOp>(notBelow, notAbove), x, message);
}

static Value bce(Lowering &b, Value p, Value target) {
  checkProbability(b, p, "probability is outside 0 to 1");
  checkProbability(b, target, "target is outside 0 to 1");
  return b.apply<prim::BinaryCrossEntropyOp>(p, target);
}

static Value bceWithLogits(Lowering &b, Value logits, Value target) {
  Value line = b.mul(b.sub(1.0, target), logits);
  return b.add(line, b.apply<prim::SoftplusOp>(b.neg(logits)));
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
  CrossEntropyOp op;
  Value logits;
  /// Null, or of the logits' shape.
  Value weights;
  int64_t axis;
  prim::Shape shape = prim::shapeOf(logits);
  int64_t classes = shape[axis].size();
  double smoothing = op.getLabelSmoothing();
  double smoothingPerClass = smoothing / static_cast<double>(classes);
};

} // namespace

Value CrossEntropy::checkLabels(Value labels) {
  Value notBelow = b.compare(CmpIPredicate::sge, labels, 0.0);
  Value notAbove = b.compare(CmpIPredicate::slt, labels, static_cast<double>(classes));
  Value valid = b.apply<arith::AndIOp>(notBelow, notAbove);
  Value kept;
  if (std::optional<int64_t> ignored = op.getIgnoreIndex()) {
    kept = b.compare(CmpIPredicate::ne, labels, static_cast<double>(*ignored));
    valid = b.apply<arith::OrIOp>(valid, b.apply<arith::XOrIOp>(kept, 1.0));
  }
  prim::CheckOp::create(b, valid, labels, "label is outside 0 to " + std::to_string(classes - 1));
  return kept;
}

Value CrossEntropy::ofLabels(Value labels) {
  Value kept = checkLabels(labels);
  // In i32, a label takes one lane beside its f32 logit.
  Value wanted = b.unreduce(b.convert(labels, b.getI32Type()), axis, shape);
  Value iota = prim::IotaOp::create(b, prim::tensorType({classes}, b.getI32Type()));
  Value isLabel = b.compare(CmpIPredicate::eq, b.broadcast(iota, axis, shape), wanted);
  // Multiplying by a mask would turn another class's logit of -inf into NaN.
  auto pick = [&](Value x) { return sumClasses(b.select(isLabel, x, 0.0)); };

  Exponentials parts(b, logits, axis);
  Value logTotal = b.apply<math::LogOp>(parts.total);
  Value losses = b.sub(logTotal, pick(parts.shifted));
  Value shares;
  if (weights) {
    shares = pick(weights);
    losses = b.mul(losses, shares);
  }
  if (smoothing != 0) {
    Value ofAll = sumClasses(weigh(b.sub(b.unreduce(logTotal, axis, shape), parts.shifted)));
    losses = b.mul(losses, 1 - smoothing);
    losses = b.add(losses, b.mul(ofAll, smoothingPerClass));
  }
  if (kept) {
    // Selecting last gives a zero gradient, not inf * 0, when no label is kept.
    losses = b.select(kept, losses, 0.0);
    shares = shares ? b.select(kept, shares, 0.0) : b.convert(kept, getElementTypeOrSelf(logits));
  }
  return reduceLosses(b, op.getReduction(), losses, shares);
}

Value CrossEntropy::ofProbabilities(Value target) {
  if (smoothing != 0)
    target = b.add(b.mul(target, 1 - smoothing), smoothingPerClass);
  Value terms = weigh(b.mul(target, logSoftmax(b, logits, axis)));
  return reduceLosses(b, op.getReduction(), b.neg(sumClasses(terms)));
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

static Lowered crossEntropy(Lowering &b, CrossEntropyOp op) {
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

  CrossEntropy loss{b, op, *logits, *weights, *axis};
  if (target->getType() == labelsType)
    return loss.ofLabels(*target);
  if (target->getType() != logits->getType())
    return b.error() << "needs labels of " << spell(labelsType) << " or probabilities of "
                     << spellType(*logits) << ", but got " << spellType(*target);
  if (op.getIgnoreIndex())
    return b.error() << "has `ignore_index`, but its target holds probabilities, not labels";
  return loss.ofProbabilities(*target);
}

/// An optimizer's rule only checks the loss: the entries decide what to do with it.
static Lowered scalarLoss(Lowering &b, Operation *) {
  Lowered loss = b.require(b.operands()[0]);
  if (succeeded(loss) && !prim::shapeOf(*loss).empty())
    return b.error() << "needs a scalar loss, but got " << spellType(*loss)
                     << "; reduce it with `mean` or `sum`";
  return loss;
}

void addLossRules(Rules &rules) {
  rules.add<MseOp>(ofDifference([](Lowering &b, MseOp, Value d) { return b.mul(d, d); }));
  rules.add<L1Op>(
      ofDifference([](Lowering &b, L1Op, Value d) { return b.apply<math::AbsFOp>(d); }));
  rules.add<HuberOp>(ofDifference(huber));
  rules.add<BceOp>(ofBinaryTarget(bce));
  rules.add<BceWithLogitsOp>(ofBinaryTarget(bceWithLogits));
  rules.add<CrossEntropyOp>(crossEntropy);
  rules.add<SgdOp, AdamOp, AdamWOp, RmspropOp>(scalarLoss);
}

} // namespace smallnn::snn

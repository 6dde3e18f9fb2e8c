// Ops that draw.

#include "compiler/Conversion/SnnToPrim/Layer.h"

using namespace mlir;
using arith::CmpFPredicate;

namespace smallnn::snn {

/// The distance between two values of `prim.random`.
constexpr double kGrain = 0x1p-24;

/// A uniform draw that in f64 is made of two.
static Value fineUniform(Lowering &b, Type type) {
  Value coarse = b.uniform(type);
  return getElementTypeOrSelf(type).isF64() ? b.add(coarse, b.mul(b.uniform(type), kGrain))
                                            : coarse;
}

static Value normal(Lowering &b, Type type) {
  return standardNormal(b, [&] { return b.uniform(type); });
}

static auto ofDeclaredType(Value (*draw)(Lowering &, Type)) {
  return [draw](Lowering &b, auto op) -> Lowered {
    RankedTensorType type = *op.getDeclaredType();
    if (!isa<FloatType>(type.getElementType()))
      return b.error() << "needs a float type, but has " << spell(type);
    return draw(b, type);
  };
}

static Lowered dropout(Lowering &b, DropoutOp op) {
  Lowered x = b.require(b.operands()[0]);
  if (failed(x))
    return failure();
  FailureOr<Axes> axes = b.resolveAxes(*x, op.getAxes().value_or(axesOf(*x)));
  if (failed(axes))
    return failure();
  return dropOut(b, *x, op.getP(), b.trains(op.getTraining()), *axes);
}

static Lowered randnLike(Lowering &b, RandnLikeOp) {
  Lowered x = b.require(b.operands()[0]);
  if (failed(x))
    return failure();
  return normal(b, x->getType());
}

static Lowered randint(Lowering &b, RandintOp op) {
  // Of the 2^48 draws, each result then has at least 2^16.
  constexpr int64_t kMostResults = int64_t{1} << 32;
  int64_t results = op.getHigh() - op.getLow();
  if (results < 1 || results > kMostResults)
    return b.error() << "needs `high` to be 1 to " << kMostResults << " above `low`, but it is "
                     << results;
  RankedTensorType type = *op.getDeclaredType();
  Value draw = fineUniform(b, prim::tensorType(prim::shapeOf(type), b.getF64Type()));
  Value offset = b.convert(b.mul(draw, static_cast<double>(results)), b.getI64Type());
  return b.convert(plus(b, offset, static_cast<double>(op.getLow())), type.getElementType());
}

static Lowered bernoulli(Lowering &b, BernoulliOp) {
  Lowered p = b.require(b.operands()[0]);
  if (failed(p))
    return failure();
  checkProbability(b, *p, "probability");
  Value hits = b.compare(CmpFPredicate::OLT, fineUniform(b, p->getType()), *p);
  return b.convert(hits, getElementTypeOrSelf(*p));
}

/// Each class waits an exponential time at the rate of its weight, and the earliest wins.
static Lowered categorical(Lowering &b, CategoricalOp op) {
  Lowered weights = b.require(b.operands()[0]);
  if (failed(weights))
    return failure();
  FailureOr<int64_t> axis = b.resolveAxis(*weights, op.getAxis());
  if (failed(axis))
    return failure();
  Value isFinite = b.compare(CmpFPredicate::OLT, *weights, kInfinity);
  b.check(both(b, b.compare(CmpFPredicate::OGE, *weights, 0.0), isFinite), *weights,
          "a class's weight is negative or not finite");
  Value largest = b.reduce(prim::Combiner::Max, *weights, *axis);
  b.check(b.compare(CmpFPredicate::UNE, largest, 0.0), largest, "every class's weight is zero");

  // A draw of 0 would wait as long as a class of no weight.
  Value draw = b.apply<arith::MaximumFOp>(b.uniform(weights->getType()), kGrain / 2);
  Value speed = b.div(*weights, b.neg(b.apply<math::LogOp>(draw)));
  return positionOfExtreme(b, prim::Combiner::Max, speed, *axis);
}

void addSamplingRules(Rules &rules) {
  rules.add<DropoutOp>(dropout);
  rules.add<RandOp>(ofDeclaredType(fineUniform));
  rules.add<RandnOp>(ofDeclaredType(normal));
  rules.add<RandnLikeOp>(randnLike);
  rules.add<RandintOp>(randint);
  rules.add<BernoulliOp>(bernoulli);
  rules.add<CategoricalOp>(categorical);
}

} // namespace smallnn::snn

// Ops that work along axes.

#include "compiler/Conversion/SnnToPrim/Layer.h"

using namespace mlir;
using arith::CmpFPredicate;
using smallnn::prim::Combiner;

namespace smallnn::snn {

/// A rule for `formula(builder, op, x, axes)`, whose result lacks the axes.
static auto overAxes(Domain domain, auto formula) {
  return [=](Lowering &b, auto op) -> Lowered {
    Lowered x = b.require(b.operands()[0], domain);
    if (failed(x))
      return failure();
    FailureOr<Axes> axes;
    if constexpr (requires { op.getAxis(); })
      axes = b.resolveAxes(*x, op.getAxis());
    else
      axes = b.resolveAxes(*x, op.getAxes().value_or(axesOf(*x)));
    if (failed(axes))
      return failure();
    llvm::sort(*axes);

    prim::Shape kept = prim::shapeOf(*x);
    for (int64_t axis : *axes)
      kept[axis] = 1;
    Value result = formula(b, op, *x, *axes);
    return op.getKeepdims() ? b.reshape(result, kept) : result;
  };
}

/// A rule for `formula(builder, x, axis)`, whose result has the shape of `x`.
static auto alongAxis(Domain domain, auto formula) {
  return [=](Lowering &b, auto op) -> Lowered {
    Lowered x = b.require(b.operands()[0], domain);
    if (failed(x))
      return failure();
    FailureOr<int64_t> axis = b.resolveAxis(*x, op.getAxis());
    if (failed(axis))
      return failure();
    return formula(b, *x, *axis);
  };
}

static auto combining(Combiner combiner) {
  return [=](Lowering &b, auto op, Value x, const Axes &axes) {
    if constexpr (requires { op.getTies(); })
      if (op.getTies() == "first" && holdsFloats(x))
        return b.reduce(combiner, x, axes, /*first=*/true);
    return reduceAny(b, combiner, x, axes);
  };
}

static auto searching(Combiner combiner) {
  return [=](Lowering &b, Operation *, Value x, const Axes &axes) {
    return positionOfExtreme(b, combiner, x, axes.front());
  };
}

using Operator = Value (*)(prim::Builder &, Value, Operand);

/// Gives the total along an axis, and the running totals with that axis first.
static Values accumulate(Lowering &b, Value x, int64_t axis, Operator combine, double neutral) {
  Value sequence = moveAxis(b, x, axis, 0);
  Loop loop = {.initial = {b.splat(neutral, prim::stepType(sequence.getType()))},
               .sequences = {sequence}};
  return *loop.run(b, [&](ArrayRef<Value> total, ArrayRef<Value> steps) {
    return Values(2, combine(b, total[0], steps[0]));
  });
}

static auto cumulative(Operator combine, double neutral) {
  return [=](Lowering &b, Value x, int64_t axis) {
    return moveAxis(b, accumulate(b, x, axis, combine, neutral).back(), 0, axis);
  };
}

// A chain of products has the right gradient at zeros, which dividing the total would not.
static Value product(Lowering &b, ProdOp, Value x, const Axes &axes) {
  for (int64_t axis : llvm::reverse(axes))
    x = accumulate(b, x, axis, times, 1).front();
  return x;
}

static Value variance(Lowering &b, auto op, Value x, const Axes &axes) {
  prim::Shape shape = prim::shapeOf(x);
  Value deviation = b.sub(x, b.unreduce(mean(b, x, axes), axes, shape));
  Value count = b.countElements(prim::extentsAt(shape, axes), getElementTypeOrSelf(x));
  return divide(b, b.reduce(Combiner::Sum, b.mul(deviation, deviation), axes),
                relu(b, b.sub(count, op.getCorrection())));
}

/// `x` to a positive power, with a slope of 0 at 0.
static Value powerFlatAtZero(Lowering &b, Value x, double exponent) {
  Value isZero = b.compare(CmpFPredicate::OEQ, x, 0.0);
  Value base = b.select(isZero, 1.0, x);
  Value power =
      exponent == 0.5 ? b.apply<math::SqrtOp>(base) : b.apply<math::PowFOp>(base, exponent);
  return b.select(isZero, 0.0, power);
}

static Value norm(Lowering &b, NormOp op, Value x, const Axes &axes) {
  double p = op.getP();
  auto sum = [&](Value z) { return b.reduce(Combiner::Sum, z, axes); };
  if (p == 0)
    return sum(b.convert(b.convert(x, b.getI1Type()), getElementTypeOrSelf(x)));
  if (p == 2)
    return powerFlatAtZero(b, sum(b.mul(x, x)), 0.5);
  Value size = b.apply<math::AbsFOp>(x);
  if (p == 1)
    return sum(size);
  if (std::isinf(p))
    return b.reduce(p > 0 ? Combiner::Max : Combiner::Min, size, axes);
  if (p < 0)
    return b.apply<math::PowFOp>(sum(b.apply<math::PowFOp>(size, p)), 1 / p);
  return powerFlatAtZero(b, sum(powerFlatAtZero(b, size, p)), 1 / p);
}

static Value logSumExp(Lowering &b, LogsumexpOp, Value x, const Axes &axes) {
  Value shift = finiteMaximum(b, x, axes);
  Value powers = b.apply<math::ExpOp>(b.sub(x, b.unreduce(shift, axes, prim::shapeOf(x))));
  return b.add(b.apply<math::LogOp>(b.reduce(Combiner::Sum, powers, axes)), shift);
}

static Value softmax(prim::Builder &b, Value logits, int64_t axis) {
  Exponentials parts(b, logits, axis);
  return b.mul(parts.powers, b.unreduce(b.div(1.0, parts.total), axis, prim::shapeOf(logits)));
}

void addReductionRules(Rules &rules) {
  using enum Domain;
  rules.add<SumOp>(overAxes(Any, combining(Combiner::Sum)));
  rules.add<MaxOp>(overAxes(Any, combining(Combiner::Max)));
  rules.add<MinOp>(overAxes(Any, combining(Combiner::Min)));
  rules.add<AnyOp>(overAxes(Bools, combining(Combiner::Max)));
  rules.add<AllOp>(overAxes(Bools, combining(Combiner::Min)));
  rules.add<ArgmaxOp>(overAxes(Any, searching(Combiner::Max)));
  rules.add<ArgminOp>(overAxes(Any, searching(Combiner::Min)));
  rules.add<ProdOp>(overAxes(Numbers, product));
  rules.add<MeanOp>(overAxes(
      Floats, [](Lowering &b, MeanOp, Value x, const Axes &axes) { return mean(b, x, axes); }));
  rules.add<VarOp>(overAxes(Floats, variance<VarOp>));
  rules.add<StdOp>(overAxes(Floats, [](Lowering &b, StdOp op, Value x, const Axes &axes) {
    return powerFlatAtZero(b, variance(b, op, x, axes), 0.5);
  }));
  rules.add<NormOp>(overAxes(Floats, norm));
  rules.add<LogsumexpOp>(overAxes(Floats, logSumExp));
  rules.add<SoftmaxOp>(alongAxis(Floats, softmax));
  rules.add<LogSoftmaxOp>(alongAxis(Floats, logSoftmax));
  rules.add<CumsumOp>(alongAxis(Numbers, cumulative(plus, 0)));
  rules.add<CumprodOp>(alongAxis(Numbers, cumulative(times, 1)));
}

} // namespace smallnn::snn

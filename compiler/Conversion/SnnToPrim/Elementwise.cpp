// The table of elementwise ops.

#include "compiler/Conversion/SnnToPrim/Lowering.h"
#include "compiler/Conversion/SnnToPrim/Trigonometry.h"

#include <numbers>

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace smallnn::snn {
namespace {

/// Adds rules that align an op's operands and pass them to a formula. The operands then have one
/// element type, and each is a scalar or has the result's shape.
struct Table {
  /// `formula(builder, operands...)`, or `formula(builder, op, operand)` if it needs settings.
  template <typename Op, typename Formula>
  void add(Formula formula, Domain domain = Domain::Floats) {
    rules.add<Op>([=](Lowering &b, Op op) -> Lowered {
      FailureOr<Values> aligned = b.alignOperands(domain);
      if (failed(aligned))
        return failure();
      const Values &x = *aligned;
      if constexpr (std::invocable<Formula, Lowering &, Value>)
        return std::invoke(formula, b, x[0]);
      else if constexpr (std::invocable<Formula, Lowering &, Value, Value>)
        return std::invoke(formula, b, x[0], x[1]);
      else if constexpr (std::invocable<Formula, Lowering &, Value, Value, Value>)
        return std::invoke(formula, b, x[0], x[1], x[2]);
      else
        return formula(b, op, x[0]);
    });
  }

  template <typename Op, typename Primitive>
  void unary() {
    add<Op>([](Lowering &b, Value x) { return b.apply<Primitive>(x); });
  }

  template <typename Op, typename Primitive>
  void binary(Domain domain = Domain::Floats) {
    add<Op>([](Lowering &b, Value x, Value y) { return b.apply<Primitive>(x, y); }, domain);
  }

  template <typename Op, typename OnFloats, typename OnIntegers>
  void arithmetic() {
    add<Op>(
        [](Lowering &b, Value x, Value y) {
          return holdsFloats(x) ? b.apply<OnFloats>(x, y) : b.apply<OnIntegers>(x, y);
        },
        Domain::Numbers);
  }

  template <typename Op>
  void comparison(CmpIPredicate predicate, Domain domain = Domain::Numbers) {
    add<Op>([=](Lowering &b, Value x, Value y) { return compare(b, predicate, x, y); }, domain);
  }

  Rules &rules;
};

} // namespace

static Value leakyRelu(Lowering &b, LeakyReluOp op, Value x) {
  Value positive = b.compare(CmpFPredicate::OGT, x, 0.0);
  return b.select(positive, x, b.mul(x, op.getNegativeSlope()));
}

static Value elu(Lowering &b, EluOp op, Value x) {
  Value positive = b.compare(CmpFPredicate::OGT, x, 0.0);
  // An overflow in the branch that is not taken would make the gradient 0 * inf.
  Value bend = b.apply<math::ExpM1Op>(b.select(positive, 0.0, x));
  return b.select(positive, x, b.mul(bend, op.getAlpha()));
}

static Value gelu(Lowering &b, GeluOp op, Value x) {
  Value sign;
  if (op.getApproximate() == "tanh") {
    constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    sign = b.apply<math::TanhOp>(b.mul(x, b.add(b.mul(b.mul(x, x), 0.044715 * kScale), kScale)));
  } else {
    sign = b.apply<math::ErfOp>(b.mul(x, std::numbers::sqrt2 / 2));
  }
  return b.mul(x, b.add(b.mul(sign, 0.5), 0.5));
}

static Value softplus(Lowering &b, SoftplusOp op, Value x) {
  Value scaled = b.mul(x, op.getBeta());
  Value curve = b.mul(b.apply<prim::SoftplusOp>(scaled), 1 / op.getBeta());
  return b.select(b.compare(CmpFPredicate::OGT, scaled, op.getThreshold()), x, curve);
}

/// `x`, with a slope of 0 where it is NaN.
static Value flatAtNan(Lowering &b, Value x) {
  return b.select(isNan(b, x), b.apply<prim::StopGradientOp>(x), x);
}

static Value hardsigmoid(Lowering &b, Value x) {
  return b.div(b.clamp(b.add(flatAtNan(b, x), 3.0), 0.0, 6.0), 6.0);
}

static Value mish(Lowering &b, Value x) {
  return b.mul(x, b.apply<math::TanhOp>(b.apply<prim::SoftplusOp>(x)));
}

static Value logAddExp(Lowering &b, Value x, Value y) {
  Value leads = b.compare(CmpFPredicate::OGT, x, y);
  Value high = b.select(leads, x, y);
  // Equal infinities have no difference.
  Value isFlat = both(b, b.compare(CmpFPredicate::OEQ, x, y),
                      b.compare(CmpFPredicate::OEQ, b.apply<math::AbsFOp>(x), kInfinity));
  Value gap = b.select(isFlat, 0.0, b.sub(b.select(leads, y, x), high));
  return b.add(high, b.apply<prim::SoftplusOp>(gap));
}

static Value sinc(Lowering &b, Value x) {
  Value angle = b.mul(x, std::numbers::pi);
  // Near 0 the quotient's slope cancels, so the Taylor series takes over.
  Value isSmall = b.compare(CmpFPredicate::OLT, b.apply<math::AbsFOp>(angle), 1.0);
  Value small = b.select(isSmall, angle, 0.0);
  Value large = b.select(isSmall, 1.0, angle);
  Value series = b.splat(1, x.getType());
  for (int power = 18; power > 0; power -= 2)
    series = b.sub(1.0, b.mul(b.mul(b.mul(small, small), 1.0 / (power * (power + 1))), series));
  return b.select(isSmall, series, b.div(b.apply<math::SinOp>(large), large));
}

static Value negate(Lowering &b, Value x) {
  return holdsFloats(x) ? b.neg(x) : b.apply<arith::SubIOp>(0.0, x);
}

static Value absolute(Lowering &b, Value x) {
  return holdsFloats(x) ? b.apply<math::AbsFOp>(x) : b.apply<arith::MaxSIOp>(x, negate(b, x));
}

static Value sign(Lowering &b, Value x) {
  // Taking the zero from `x` gives it a gradient of zero, which an optimizer does not skip.
  Value zero = b.select(compare(b, CmpIPredicate::slt, x, x), x, 0.0);
  return b.select(compare(b, CmpIPredicate::sgt, x, 0.0), 1.0,
                  b.select(compare(b, CmpIPredicate::slt, x, 0.0), -1.0, zero));
}

static Value roundTowardZero(Lowering &b, Value x) {
  return b.select(b.compare(CmpFPredicate::OLT, x, 0.0), b.apply<math::CeilOp>(x),
                  b.apply<math::FloorOp>(x));
}

namespace {

/// `x = quotient * y + rest`, with a whole quotient.
struct Division {
  Value quotient;
  Value rest;
};

} // namespace

/// `quotient`, with slopes that are 0 even where it is not finite.
static Value flatQuotient(Lowering &b, Value quotient, Value x, Value y) {
  Value never = b.compare(CmpFPredicate::OLT, quotient, quotient);
  return b.select(never, b.add(x, y), b.apply<prim::StopGradientOp>(quotient));
}

static Division divideTowardZero(Lowering &b, Value x, Value y) {
  if (holdsFloats(x))
    return {flatQuotient(b, roundTowardZero(b, b.div(x, y)), x, y), b.apply<arith::RemFOp>(x, y)};
  b.check(b.compare(CmpIPredicate::ne, y, 0.0), y, "an integer is divided by zero");
  // The hardware traps on a divisor of 0, and on the lowest i64 divided by -1.
  Value traps = isWithin(b, y, -1.0, 0.0);
  Value divisor = b.select(traps, 1.0, y);
  return {b.select(traps, negate(b, x), b.apply<arith::DivSIOp>(x, divisor)),
          b.apply<arith::RemSIOp>(x, divisor)};
}

/// Rounding `x / y` can cross an integer that the exact rest does not. This takes the quotient, and
/// with it the rest's slope for `y`, from the rest.
static Division withExactQuotient(Lowering &b, Division rounded, Value x, Value y) {
  Value exact = b.select(b.compare(CmpFPredicate::OEQ, y, 0.0), rounded.quotient,
                         b.apply<math::RoundEvenOp>(b.div(b.sub(x, rounded.rest), y)));
  Value differs = b.compare(CmpFPredicate::UNE, exact, rounded.quotient);
  Value error =
      b.apply<prim::StopGradientOp>(b.select(differs, b.sub(exact, rounded.quotient), 0.0));
  Value zeroWithSlope = b.select(differs, b.sub(y, b.apply<prim::StopGradientOp>(y)), 0.0);
  return {flatQuotient(b, exact, x, y), b.sub(rounded.rest, b.mul(error, zeroWithSlope))};
}

static Division divideDown(Lowering &b, Value x, Value y) {
  Division truncated = divideTowardZero(b, x, y);
  auto [quotient, rest] = holdsFloats(x) ? withExactQuotient(b, truncated, x, y) : truncated;
  Value signsDiffer = b.apply<arith::XOrIOp>(compare(b, CmpIPredicate::slt, rest, 0.0),
                                             compare(b, CmpIPredicate::slt, y, 0.0));
  Value overshot = both(b, compare(b, CmpIPredicate::ne, rest, 0.0), signsDiffer);
  return {b.select(overshot, minus(b, quotient, 1.0), quotient),
          b.select(overshot, plus(b, rest, y), rest)};
}

static Value integerPower(Lowering &b, Value x, int exponent) {
  // Dividing last would overflow in the gradient long before the gradient itself does.
  if (exponent < 0)
    return integerPower(b, b.div(1.0, x), -exponent);
  if (exponent <= 1)
    return exponent == 0 ? b.splat(1, x.getType()) : x;
  Value root = integerPower(b, x, exponent / 2);
  Value square = times(b, root, root);
  return exponent % 2 ? times(b, square, x) : square;
}

static Lowered power(Lowering &b, Value x, Value exponent) {
  constexpr double kMostFactors = 16;
  constexpr double kMostIntegerFactors = 64;
  const Literal *literal = b.literalOf(b.operands()[1]);
  double number = literal && literal->shape.empty() ? literal->numbers.front() : kInfinity;
  if (!holdsFloats(x)) {
    if (number < 0 || number > kMostIntegerFactors)
      return b.error() << "needs a number from 0 to 64 as the power of an i64";
    return integerPower(b, x, static_cast<int>(number));
  }
  if (number == 0.5)
    return b.apply<math::SqrtOp>(x);
  if (number != 0 && isExactInteger(number) && std::abs(number) <= kMostFactors)
    return integerPower(b, x, static_cast<int>(number));
  return b.apply<math::PowFOp>(x, exponent);
}

// As in PyTorch, the slope is 0 at a scalar bound and at NaN. A tie with a tensor splits it.
static Lowered clamp(Lowering &b, ClampOp op) {
  FailureOr<Values> operands = b.alignOperands(Domain::Numbers);
  if (failed(operands))
    return failure();
  auto [x, low, high] = std::tuple((*operands)[0], (*operands)[1], (*operands)[2]);
  if (!holdsFloats(x))
    return b.apply<arith::MinSIOp>(b.apply<arith::MaxSIOp>(x, low), high);
  bool hasTensorBound = prim::rankOf(low) != 0 || prim::rankOf(high) != 0;
  if (hasTensorBound && !op.getBoundSlope())
    return b.apply<arith::MinimumFOp>(b.apply<arith::MaximumFOp>(x, low), high);
  x = flatAtNan(b, x);
  if (op.getBoundSlope() != 1)
    return b.clamp(x, low, high);
  x = b.select(b.compare(CmpFPredicate::OLT, x, low), low, x);
  return b.select(b.compare(CmpFPredicate::OGT, x, high), high, x);
}

static Lowered where(Lowering &b, WhereOp) {
  Lowered condition = b.require(b.operands()[0], Domain::Bools);
  if (failed(condition))
    return failure();
  FailureOr<Values> values = b.promote(b.operands().drop_front(), Domain::Any);
  if (failed(values))
    return failure();
  values = b.broadcastTogether({*condition, (*values)[0], (*values)[1]});
  if (failed(values))
    return failure();
  return b.select((*values)[0], (*values)[1], (*values)[2]);
}

void addElementwiseRules(Rules &rules) {
  Table table{rules};
  table.add<ReluOp>(relu);
  table.add<LeakyReluOp>(leakyRelu);
  table.add<EluOp>(elu);
  table.add<GeluOp>(gelu);
  table.add<SiluOp>([](Lowering &b, Value x) { return b.mul(x, b.apply<prim::SigmoidOp>(x)); });
  table.unary<TanhOp, math::TanhOp>();
  table.unary<SigmoidOp, prim::SigmoidOp>();
  table.add<SoftplusOp>(softplus);
  table.add<LogSigmoidOp>(
      [](Lowering &b, Value x) { return b.neg(b.apply<prim::SoftplusOp>(b.neg(x))); });
  table.add<MishOp>(mish);
  table.add<HardsigmoidOp>(hardsigmoid);
  table.add<HardswishOp>([](Lowering &b, Value x) { return b.mul(x, hardsigmoid(b, x)); });

  table.arithmetic<AddOp, arith::AddFOp, arith::AddIOp>();
  table.arithmetic<SubOp, arith::SubFOp, arith::SubIOp>();
  table.arithmetic<MulOp, arith::MulFOp, arith::MulIOp>();
  table.add<DivOp>(divide);
  auto part = [](auto division, Value Division::*field) {
    return [=](Lowering &b, Value x, Value y) { return division(b, x, y).*field; };
  };
  table.add<FloorDivOp>(part(divideDown, &Division::quotient), Domain::Numbers);
  table.add<RemainderOp>(part(divideDown, &Division::rest), Domain::Numbers);
  table.add<TruncDivOp>(part(divideTowardZero, &Division::quotient), Domain::Numbers);
  table.add<FmodOp>(part(divideTowardZero, &Division::rest), Domain::Numbers);
  table.add<PowOp>(power, Domain::Numbers);
  table.arithmetic<MinimumOp, arith::MinimumFOp, arith::MinSIOp>();
  table.arithmetic<MaximumOp, arith::MaximumFOp, arith::MaxSIOp>();
  rules.add<ClampOp>(clamp);
  table.add<NegOp>(negate, Domain::Numbers);
  table.add<AbsOp>(absolute, Domain::Numbers);
  table.add<SignOp>(sign, Domain::Numbers);
  table.unary<FloorOp, math::FloorOp>();
  table.unary<CeilOp, math::CeilOp>();
  table.add<TruncOp>(roundTowardZero);
  table.unary<RoundOp, math::RoundEvenOp>();
  table.add<SquareOp>([](Lowering &b, Value x) { return times(b, x, x); }, Domain::Numbers);
  table.unary<SqrtOp, math::SqrtOp>();
  table.add<RsqrtOp>(inverseRoot);
  table.unary<ExpOp, math::ExpOp>();
  table.unary<Expm1Op, math::ExpM1Op>();
  table.unary<LogOp, math::LogOp>();
  table.unary<Log1pOp, math::Log1pOp>();
  table.add<LogaddexpOp>(logAddExp);
  table.add<XlogyOp>(xlogy);
  table.unary<SinOp, math::SinOp>();
  table.unary<CosOp, math::CosOp>();
  table.add<TanOp>(tangent);
  table.add<SincOp>(sinc);
  table.add<AsinOp>(arcSine);
  table.add<AcosOp>(arcCosine);
  table.add<AtanOp>(arcTangent);
  table.add<Atan2Op>(angle);
  table.add<SinhOp>(hyperbolicSine);
  table.add<CoshOp>(hyperbolicCosine);
  table.add<AsinhOp>(areaSine);
  table.add<AcoshOp>(areaCosine);
  table.add<AtanhOp>(areaTangent);
  table.unary<ErfOp, math::ErfOp>();
  rules.add<CastOp>(
      [](Lowering &b, CastOp op) { return b.convertOperand(b.operands()[0], op.getDtype()); });

  table.comparison<EqOp>(CmpIPredicate::eq, Domain::Any);
  table.comparison<NeOp>(CmpIPredicate::ne, Domain::Any);
  table.comparison<LtOp>(CmpIPredicate::slt);
  table.comparison<LeOp>(CmpIPredicate::sle);
  table.comparison<GtOp>(CmpIPredicate::sgt);
  table.comparison<GeOp>(CmpIPredicate::sge);
  table.binary<LogicalAndOp, arith::AndIOp>(Domain::Bools);
  table.binary<LogicalOrOp, arith::OrIOp>(Domain::Bools);
  table.add<LogicalNotOp>([](Lowering &b, Value x) { return b.apply<arith::XOrIOp>(x, 1.0); },
                          Domain::Bools);
  rules.add<WhereOp>(where);
}

} // namespace smallnn::snn

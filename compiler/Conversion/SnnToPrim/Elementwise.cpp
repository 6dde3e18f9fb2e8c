// The table of elementwise ops.

#include "compiler/Conversion/SnnToPrim/Lowering.h"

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
  void comparison(CmpFPredicate onFloats, CmpIPredicate onIntegers) {
    add<Op>(
        [=](Lowering &b, Value x, Value y) {
          return holdsFloats(x) ? b.compare(onFloats, x, y) : b.compare(onIntegers, x, y);
        },
        Domain::Numbers);
  }

  Rules &rules;
};

} // namespace

static Value relu(Lowering &b, Value x) {
  return b.select(b.compare(CmpFPredicate::OLE, x, 0.0), 0.0, x);
}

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

static Value integerPower(Lowering &b, Value x, int exponent) {
  // Dividing last would overflow in the gradient long before the gradient itself does.
  if (exponent < 0)
    return integerPower(b, b.div(1.0, x), -exponent);
  if (exponent == 1)
    return x;
  Value root = integerPower(b, x, exponent / 2);
  Value square = b.mul(root, root);
  return exponent % 2 ? b.mul(square, x) : square;
}

static Value power(Lowering &b, Value x, Value exponent) {
  constexpr double kMostFactors = 16;
  if (const Literal *literal = b.literalOf(b.operands()[1]); literal && literal->shape.empty()) {
    double number = literal->numbers.front();
    if (number == 0.5)
      return b.apply<math::SqrtOp>(x);
    if (number != 0 && isExactInteger(number) && std::abs(number) <= kMostFactors)
      return integerPower(b, x, static_cast<int>(number));
  }
  return b.apply<math::PowFOp>(x, exponent);
}

// As in PyTorch, the slope is 0 at a scalar bound and at NaN. A tie with a tensor splits it.
static Value clamp(Lowering &b, Value x, Value low, Value high) {
  if (!prim::shapeOf(low).empty() || !prim::shapeOf(high).empty())
    return b.apply<arith::MinimumFOp>(b.apply<arith::MaximumFOp>(x, low), high);
  Value isNan = b.compare(CmpFPredicate::UNO, x, x);
  return b.clamp(b.select(isNan, b.apply<prim::StopGradientOp>(x), x), low, high);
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

  table.arithmetic<AddOp, arith::AddFOp, arith::AddIOp>();
  table.arithmetic<SubOp, arith::SubFOp, arith::SubIOp>();
  table.arithmetic<MulOp, arith::MulFOp, arith::MulIOp>();
  table.add<DivOp>(divide);
  table.add<PowOp>(power);
  table.binary<MinimumOp, arith::MinimumFOp>();
  table.binary<MaximumOp, arith::MaximumFOp>();
  table.add<ClampOp>(clamp);
  table.unary<NegOp, arith::NegFOp>();
  table.unary<AbsOp, math::AbsFOp>();
  table.add<SquareOp>([](Lowering &b, Value x) { return b.mul(x, x); });
  table.unary<SqrtOp, math::SqrtOp>();
  table.add<RsqrtOp>([](Lowering &b, Value x) { return b.div(1.0, b.apply<math::SqrtOp>(x)); });
  table.unary<ExpOp, math::ExpOp>();
  table.unary<Expm1Op, math::ExpM1Op>();
  table.unary<LogOp, math::LogOp>();
  table.unary<Log1pOp, math::Log1pOp>();
  table.unary<SinOp, math::SinOp>();
  table.unary<CosOp, math::CosOp>();
  table.unary<ErfOp, math::ErfOp>();
  rules.add<CastOp>(
      [](Lowering &b, CastOp op) { return b.convertOperand(b.operands()[0], op.getDtype()); });

  table.comparison<EqOp>(CmpFPredicate::OEQ, CmpIPredicate::eq);
  table.comparison<NeOp>(CmpFPredicate::UNE, CmpIPredicate::ne);
  table.comparison<LtOp>(CmpFPredicate::OLT, CmpIPredicate::slt);
  table.comparison<LeOp>(CmpFPredicate::OLE, CmpIPredicate::sle);
  table.comparison<GtOp>(CmpFPredicate::OGT, CmpIPredicate::sgt);
  table.comparison<GeOp>(CmpFPredicate::OGE, CmpIPredicate::sge);
  table.binary<LogicalAndOp, arith::AndIOp>(Domain::Bools);
  table.binary<LogicalOrOp, arith::OrIOp>(Domain::Bools);
  table.add<LogicalNotOp>([](Lowering &b, Value x) { return b.apply<arith::XOrIOp>(x, 1.0); },
                          Domain::Bools);
  rules.add<WhereOp>(where);
}

} // namespace smallnn::snn

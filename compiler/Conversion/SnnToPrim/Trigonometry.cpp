// Autodiff goes through these formulas, so each branch that is not taken is given a harmless
// argument, and signs are moved with selects, whose slope at 0 is not 0.

#include "compiler/Conversion/SnnToPrim/Trigonometry.h"

#include "compiler/Conversion/SnnToPrim/Formulas.h"

#include <numbers>

using namespace mlir;
using enum arith::CmpFPredicate;

namespace smallnn::snn {

/// From here on, `x^2 + 1` is `x^2` in f64.
constexpr double kHuge = 0x1p28;

static Value root(prim::Builder &b, Value x) { return b.apply<math::SqrtOp>(x); }

static Value negateIf(prim::Builder &b, Value condition, Value x) {
  return b.select(condition, b.neg(x), x);
}

/// Holds for -0 too.
static Value hasMinusSign(prim::Builder &b, Value x) {
  return b.compare(OLT, b.select(b.compare(OEQ, x, 0.0), b.div(1.0, x), x), 0.0);
}

Value tangent(prim::Builder &b, Value x) {
  return b.div(b.apply<math::SinOp>(x), b.apply<math::CosOp>(x));
}

/// For `t` from -1 to 1. Halving the angle twice leaves a tangent below 0.2, where the Taylor
/// series gains 4.6 bits with each term.
static Value smallArcTangent(prim::Builder &b, Value t) {
  for ([[maybe_unused]] int halving : {1, 2})
    t = b.div(t, b.add(root(b, b.add(b.mul(t, t), 1.0)), 1.0));
  int terms = getElementTypeOrSelf(t).isF64() ? 12 : 6;
  Value square = b.mul(t, t);
  Value series = b.splat(4.0 / (2 * terms - 1), t.getType());
  for (int term : llvm::reverse(llvm::seq(terms - 1)))
    series = b.sub(4.0 / (2 * term + 1), b.mul(square, series));
  return b.mul(t, series);
}

Value angle(prim::Builder &b, Value y, Value x) {
  SmallVector<Value> point = b.unify({x, y});
  std::tie(x, y) = std::pair(point[0], point[1]);
  auto isInfinite = [&](Value z) { return b.compare(OEQ, b.apply<math::AbsFOp>(z), kInfinity); };
  Value isSteep = b.compare(OGT, b.apply<math::AbsFOp>(y), b.apply<math::AbsFOp>(x));
  Value rise = b.select(isSteep, x, y);
  Value run = b.select(isSteep, y, x);
  // Neither 0 / 0 nor inf / inf is NaN here.
  Value isCorner = both(b, isInfinite(x), isInfinite(y));
  auto unit = [&](Value z) { return b.select(isCorner, b.clamp(z, -1.0, 1.0), z); };
  Value isOrigin = b.compare(OEQ, run, 0.0);
  Value slope = b.div(b.select(isOrigin, b.apply<prim::StopGradientOp>(rise), unit(rise)),
                      b.select(isOrigin, 1.0, unit(run)));
  Value small = smallArcTangent(b, slope);

  Value halfTurn = negateIf(b, hasMinusSign(b, y), b.splat(std::numbers::pi, x.getType()));
  Value shallow = b.select(hasMinusSign(b, x), b.add(halfTurn, small), small);
  return b.select(isSteep, b.sub(b.mul(halfTurn, 0.5), small), shallow);
}

Value arcTangent(prim::Builder &b, Value x) { return angle(b, x, b.splat(1, x.getType())); }

/// `sqrt(1 - x^2)`, with no cancellation near 1.
static Value otherSide(prim::Builder &b, Value x) {
  return root(b, b.mul(b.sub(1.0, x), b.add(x, 1.0)));
}

Value arcSine(prim::Builder &b, Value x) { return angle(b, x, otherSide(b, x)); }

Value arcCosine(prim::Builder &b, Value x) { return angle(b, otherSide(b, x), x); }

/// `exp(x) / 2`, which is finite a little further than `exp(x)`.
static Value halfExponential(prim::Builder &b, Value x) {
  Value factor = b.apply<math::ExpOp>(b.mul(x, 0.5));
  return b.mul(b.mul(factor, 0.5), factor);
}

Value hyperbolicSine(prim::Builder &b, Value x) {
  Value isSmall = b.compare(OLT, b.apply<math::AbsFOp>(x), 1.0);
  Value small = b.select(isSmall, x, 0.0);
  Value near = b.sub(b.apply<math::ExpM1Op>(small), b.apply<math::ExpM1Op>(b.neg(small)));
  return b.select(isSmall, b.mul(near, 0.5),
                  b.sub(halfExponential(b, x), halfExponential(b, b.neg(x))));
}

Value hyperbolicCosine(prim::Builder &b, Value x) {
  return b.add(halfExponential(b, x), halfExponential(b, b.neg(x)));
}

/// `log1p(excess(x))`, or `log(2 x)` for a huge `x`, where the excess would overflow.
static Value logOfSum(prim::Builder &b, Value x, function_ref<Value(Value)> excess) {
  Value isHuge = b.compare(OGT, x, kHuge);
  Value far = b.add(b.apply<math::LogOp>(b.select(isHuge, x, 1.0)), std::numbers::ln2);
  return b.select(isHuge, far, b.apply<math::Log1pOp>(excess(b.select(isHuge, 2.0, x))));
}

Value areaSine(prim::Builder &b, Value x) {
  Value isNegative = b.compare(OLT, x, 0.0);
  Value size = logOfSum(b, negateIf(b, isNegative, x), [&](Value z) {
    Value square = b.mul(z, z);
    return b.add(z, b.div(square, b.add(root(b, b.add(square, 1.0)), 1.0)));
  });
  return negateIf(b, isNegative, size);
}

Value areaCosine(prim::Builder &b, Value x) {
  return logOfSum(b, x, [&](Value z) {
    Value above = b.sub(z, 1.0);
    return b.add(above, b.mul(root(b, above), root(b, b.add(z, 1.0))));
  });
}

Value areaTangent(prim::Builder &b, Value x) {
  return b.mul(b.sub(b.apply<math::Log1pOp>(x), b.apply<math::Log1pOp>(b.neg(x))), 0.5);
}

} // namespace smallnn::snn

#include "compiler/Passes.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"

#include <numbers>

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_EXPANDMATH
#include "compiler/Passes.h.inc"

namespace {

using arith::CmpFPredicate;

/// The exponential family in f32, within 3 ulp. These are most of what a small network computes
/// besides its contractions, and upstream's expansions take up to three times as many instructions.
class Exponentials {
public:
  Exponentials(OpBuilder &builder, Value x) : b(x.getLoc(), builder), x(x) {}

  Value exp() {
    auto [half, p] = halfScaleAndExpm1();
    return twice(fma(half, p, half));
  }

  Value expm1() {
    auto [half, p] = halfScaleAndExpm1();
    return twice(fma(half, p, add(half, number(-0.5))));
  }

  /// With `x = n ln(2) / 2 + r` and `s = 2^n`, the first term's tanh is `(s - 1) / (s + 1)`, and
  /// the addition formula does the rest. Once `s + 1` rounds to `s`, the result is exactly one.
  Value tanh() {
    Value bounded = clamp(-10, 10);
    auto [n, s] = powerOfTwoNear(bounded, 2 * std::numbers::log2e, 0);
    Value r = fma(n, number(-std::numbers::ln2 / 2), bounded);
    Value square = mul(r, r);
    Value t = fma(polynomial(square, {0.131102224, -0.333312646}), mul(square, r), r);
    Value below = add(s, number(-1));
    Value above = add(s, number(1));
    return arith::DivFOp::create(b, fma(above, t, below), fma(below, t, above));
  }

private:
  /// `2^(n - 1)` and `expm1(r)`, where `x = n ln(2) + r`. The halving keeps `n = 128` in range.
  std::pair<Value, Value> halfScaleAndExpm1() {
    constexpr double kLn2Head = 0.693359375; // Its products with `n` are exact.
    Value bounded = clamp(-87.5, 89);
    auto [n, half] = powerOfTwoNear(bounded, std::numbers::log2e, -1);
    Value r = fma(n, number(kLn2Head - std::numbers::ln2), fma(n, number(-kLn2Head), bounded));
    Value tail = polynomial(r, {0.00138825148, 0.0083665823, 0.0416672018, 0.166665432, 0.5});
    return {half, fma(tail, mul(r, r), r)};
  }

  /// `n = round(value * scale)` and `2^(n + shift)`, which is zero if its exponent is -127.
  std::pair<Value, Value> powerOfTwoNear(Value value, double scale, int shift) {
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here with its bias.
    double rounder = 0x1.8p23 + 127 + shift;
    Value rounded = fma(value, number(scale), number(rounder));
    Type integers = b.getI32Type();
    if (auto vector = dyn_cast<VectorType>(x.getType()))
      integers = vector.clone(integers);
    Value exponent = arith::ShLIOp::create(b, arith::BitcastOp::create(b, integers, rounded),
                                           createScalarOrSplatConstant(b, b.getLoc(), integers, 23));
    return {add(rounded, number(-rounder)), arith::BitcastOp::create(b, x.getType(), exponent)};
  }

  /// Keeps NaN.
  Value clamp(double low, double high) {
    auto bound = [&](Value value, CmpFPredicate exceeds, Value limit) -> Value {
      return arith::SelectOp::create(b, arith::CmpFOp::create(b, exceeds, value, limit), limit, value);
    };
    return bound(bound(x, CmpFPredicate::OLT, number(low)), CmpFPredicate::OGT, number(high));
  }

  /// The coefficients, highest power first, minimise the largest relative error of the result.
  Value polynomial(Value at, ArrayRef<double> coefficients) {
    Value sum = number(coefficients.front());
    for (double coefficient : coefficients.drop_front())
      sum = fma(sum, at, number(coefficient));
    return sum;
  }

  Value number(double value) {
    return createScalarOrSplatConstant(b, b.getLoc(), x.getType(), APFloat(static_cast<float>(value)));
  }
  Value add(Value lhs, Value rhs) { return arith::AddFOp::create(b, lhs, rhs); }
  Value mul(Value lhs, Value rhs) { return arith::MulFOp::create(b, lhs, rhs); }
  Value fma(Value lhs, Value rhs, Value addend) { return math::FmaOp::create(b, lhs, rhs, addend); }
  Value twice(Value value) { return add(value, value); }

  ImplicitLocOpBuilder b;
  Value x;
};

template <typename Op, Value (Exponentials::*Expand)()>
LogicalResult expandExponential(Op op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  rewriter.replaceOp(op, (Exponentials(rewriter, op.getOperand()).*Expand)());
  return success();
}

/// x86 has no instruction that also orders signed zeros, and its substitute is twice as long.
template <typename Op, CmpFPredicate Wins>
LogicalResult expandExtreme(Op op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Value a = op.getLhs();
  Value b = op.getRhs();
  Value extreme = arith::SelectOp::create(builder, arith::CmpFOp::create(builder, Wins, a, b), a, b);
  Value isNan = arith::CmpFOp::create(builder, CmpFPredicate::UNO, a, a);
  rewriter.replaceOpWithNewOp<arith::SelectOp>(op, isNan, a, extreme);
  return success();
}

struct ExpandMathPass : impl::ExpandMathBase<ExpandMathPass> {
  void runOnOperation() override {
    constexpr unsigned kBeforeLibrary = 2;
    RewritePatternSet patterns(&getContext());
    patterns.add(expandExtreme<arith::MaximumFOp, CmpFPredicate::OGT>);
    patterns.add(expandExtreme<arith::MinimumFOp, CmpFPredicate::OLT>);
    patterns.add(expandExponential<math::ExpOp, &Exponentials::exp>, kBeforeLibrary);
    patterns.add(expandExponential<math::ExpM1Op, &Exponentials::expm1>, kBeforeLibrary);
    patterns.add(expandExponential<math::TanhOp, &Exponentials::tanh>, kBeforeLibrary);
    // Upstream's sine and cosine lose their accuracy on large arguments.
    populateMathPolynomialApproximationPatterns(
        patterns,
        [](StringRef name) {
          return llvm::is_contained({"math.log", "math.log1p", "math.erf"}, name);
        },
        kBeforeLibrary);
    populateMathToLibmConversionPatterns(patterns);

    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    target.addIllegalDialect<math::MathDialect>();
    target.addLegalOp<math::AbsFOp, math::SqrtOp, math::FmaOp>();
    target.addIllegalOp<arith::MaximumFOp, arith::MinimumFOp>();
    if (failed(applyPartialConversion(getOperation(), target, std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace smallnn

#include "compiler/Passes.h"
#include "compiler/Target/CPU/Cpu.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"

#include <fmt/format.h>
#include <numbers>

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_EXPANDMATH
#include "compiler/Passes.h.inc"

namespace {

using arith::CmpFPredicate;

/// The benefits of patterns. A call of libm for each lane has 1.
constexpr unsigned kAsVectorCall = 2;
constexpr unsigned kInLine = 3;

/// The exponential family in f32, within 3 ulp. These are most of what a small network computes
/// besides its contractions, and upstream's expansions take up to three times as many instructions.
class Exponentials {
public:
  Exponentials(OpBuilder &builder, Value x) : b(x.getLoc(), builder), x(x) {}

  /// `2^n` is applied in two halves, since it may be out of range where the result is not.
  Value exp() {
    auto [p, exponents] = reduce(clamp(-104, 89), 2 * kBias);
    Value first = arith::ShRUIOp::create(b, exponents, integer(1));
    Value scale = powerOfTwo(first);
    return mul(fma(scale, p, scale), powerOfTwo(arith::SubIOp::create(b, exponents, first)));
  }

  /// `1 + exp(x)`, for use as a divisor: past these bounds, the quotient is 1 or is flushed to 0.
  Value onePlusExp() {
    auto [p, exponent] = reduce(clamp(-87, 88.3), kBias);
    Value scale = powerOfTwo(exponent);
    return fma(scale, p, add(scale, number(1)));
  }

  /// Twice `2^(n - 1) p + (2^(n - 1) - 1/2)`, which is exact for small `x` and reaches `n = 128`.
  Value expm1() {
    auto [p, exponent] = reduce(clamp(-20, 89), kBias - 1);
    Value scale = powerOfTwo(exponent);
    Value half = fma(scale, p, add(scale, number(-0.5)));
    return add(half, half);
  }

  /// With `x = n ln(2) / 2 + r` and `s = 2^n`, the first term's tanh is `(s - 1) / (s + 1)`, and
  /// the addition formula does the rest. Once `s + 1` rounds to `s`, the result is exactly one.
  Value tanh() {
    Value bounded = clamp(-10, 10);
    auto [n, exponent] = round(bounded, 2 * std::numbers::log2e, kBias);
    Value s = powerOfTwo(exponent);
    Value r = fma(n, number(-std::numbers::ln2 / 2), bounded);
    Value square = mul(r, r);
    Value t = fma(polynomial(square, {0.131102224, -0.333312646}), mul(square, r), r);
    Value below = add(s, number(-1));
    Value above = add(s, number(1));
    return arith::DivFOp::create(b, fma(above, t, below), fma(below, t, above));
  }

private:
  static constexpr int kBias = 127;

  /// `expm1(r)` and `n + bias`, where `value = n ln(2) + r`.
  std::pair<Value, Value> reduce(Value value, int bias) {
    constexpr double kLn2Head = 355.0 / 512; // Its products with `n` are exact.
    auto [n, biased] = round(value, std::numbers::log2e, bias);
    Value r = fma(n, number(kLn2Head - std::numbers::ln2), fma(n, number(-kLn2Head), value));
    Value tail = polynomial(r, {0.00138825148, 0.0083665823, 0.0416672018, 0.166665432, 0.5});
    return {fma(tail, mul(r, r), r), biased};
  }

  /// `n = round(value * scale)`, and an integer whose low bits are `n + bias`.
  std::pair<Value, Value> round(Value value, double scale, int bias) {
    // Adding 1.5 * 2^23 leaves no room for a fraction.
    double rounder = 0x1.8p23 + bias;
    Value rounded = fma(value, number(scale), number(rounder));
    return {add(rounded, number(-rounder)), arith::BitcastOp::create(b, integerType(), rounded)};
  }

  Value powerOfTwo(Value biasedExponent) {
    return arith::BitcastOp::create(b, x.getType(),
                                    arith::ShLIOp::create(b, biasedExponent, integer(23)));
  }

  /// Keeps NaN.
  Value clamp(double low, double high) {
    auto bound = [&](Value value, CmpFPredicate exceeds, Value limit) -> Value {
      return arith::SelectOp::create(b, arith::CmpFOp::create(b, exceeds, value, limit), limit,
                                     value);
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
    return createScalarOrSplatConstant(b, b.getLoc(), x.getType(),
                                       APFloat(static_cast<float>(value)));
  }
  Value add(Value lhs, Value rhs) { return arith::AddFOp::create(b, lhs, rhs); }
  Value mul(Value lhs, Value rhs) { return arith::MulFOp::create(b, lhs, rhs); }
  Value fma(Value lhs, Value rhs, Value addend) { return math::FmaOp::create(b, lhs, rhs, addend); }
  Value integer(int64_t value) {
    return createScalarOrSplatConstant(b, b.getLoc(), integerType(), value);
  }
  Type integerType() {
    auto vector = dyn_cast<VectorType>(x.getType());
    return vector ? Type(vector.clone(b.getI32Type())) : b.getI32Type();
  }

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
  Value extreme =
      arith::SelectOp::create(builder, arith::CmpFOp::create(builder, Wins, a, b), a, b);
  Value isNan = arith::CmpFOp::create(builder, CmpFPredicate::UNO, a, a);
  rewriter.replaceOpWithNewOp<arith::SelectOp>(op, isNan, a, extreme);
  return success();
}

/// Calls glibc's libmvec, which has each function for whole registers of up to `widestBytes`.
template <typename Op>
struct CallVectorLibrary : OpRewritePattern<Op> {
  CallVectorLibrary(MLIRContext *context, int64_t widestBytes)
      : OpRewritePattern<Op>(context, kAsVectorCall), widestBytes(widestBytes) {}

  LogicalResult matchAndRewrite(Op op, PatternRewriter &rewriter) const override {
    auto type = dyn_cast<VectorType>(op.getType());
    int64_t bytes = type ? type.getNumElements() * type.getElementTypeBitWidth() / 8 : 0;
    if (bytes < 16 || bytes > widestBytes)
      return failure();
    StringRef function = std::is_same_v<Op, math::PowFOp> ? "pow" : op->getName().stripDialect();
    // The x86-64 vector function ABI: instruction set, no mask, lanes, and a `v` for each operand.
    std::string name = fmt::format("_ZGV{}N{}{}_{}{}",
                                   bytes == 16   ? 'b'
                                   : bytes == 32 ? 'd'
                                                 : 'e',
                                   type.getNumElements(), std::string(op->getNumOperands(), 'v'),
                                   function.str(), type.getElementType().isF32() ? "f" : "");
    auto module = op->template getParentOfType<ModuleOp>();
    if (!module.lookupSymbol(name)) {
      OpBuilder::InsertionGuard guard(rewriter);
      rewriter.setInsertionPointToStart(module.getBody());
      func::FuncOp::create(rewriter, op.getLoc(), name,
                           rewriter.getFunctionType(op->getOperandTypes(), type))
          .setPrivate();
    }
    rewriter.replaceOpWithNewOp<func::CallOp>(op, name, type, op->getOperands());
    return success();
  }

  int64_t widestBytes;
};

template <typename... Ops>
void addVectorLibraryCalls(RewritePatternSet &patterns, int64_t widestBytes) {
  patterns.add<CallVectorLibrary<Ops>...>(patterns.getContext(), widestBytes);
}

/// A sigmoid's exponential needs no care at the ends of its range.
void shortenSigmoid(math::ExpOp exp) {
  auto isOne = [](Value value) { return matchPattern(value, m_OneFloat()); };
  auto sum = exp->hasOneUse() ? dyn_cast<arith::AddFOp>(*exp->user_begin()) : nullptr;
  auto quotient = sum && sum->hasOneUse() ? dyn_cast<arith::DivFOp>(*sum->user_begin()) : nullptr;
  if (!quotient || !isOne(sum.getRhs()) || !isOne(quotient.getLhs()) ||
      !getElementTypeOrSelf(exp.getType()).isF32())
    return;
  OpBuilder builder(exp);
  sum.replaceAllUsesWith(Exponentials(builder, exp.getOperand()).onePlusExp());
  sum.erase();
  exp.erase();
}

struct ExpandMathPass : impl::ExpandMathBase<ExpandMathPass> {
  void runOnOperation() override {
    SmallVector<math::ExpOp> exponentials;
    getOperation().walk([&](math::ExpOp exp) { exponentials.push_back(exp); });
    llvm::for_each(exponentials, shortenSigmoid);

    RewritePatternSet patterns(&getContext());
    patterns.add(expandExtreme<arith::MaximumFOp, CmpFPredicate::OGT>);
    patterns.add(expandExtreme<arith::MinimumFOp, CmpFPredicate::OLT>);
    patterns.add(expandExponential<math::ExpOp, &Exponentials::exp>, kInLine);
    patterns.add(expandExponential<math::ExpM1Op, &Exponentials::expm1>, kInLine);
    patterns.add(expandExponential<math::TanhOp, &Exponentials::tanh>, kInLine);
    // Upstream's sine and cosine lose their accuracy on large arguments.
    populateMathPolynomialApproximationPatterns(
        patterns,
        [](StringRef name) {
          return llvm::is_contained({"math.log", "math.log1p", "math.erf"}, name);
        },
        kInLine);
    if (auto bytes = getOperation()->getAttrOfType<IntegerAttr>(cpu::kVectorLibraryKey))
      addVectorLibraryCalls<math::ExpOp, math::ExpM1Op, math::LogOp, math::Log1pOp, math::TanhOp,
                            math::SinOp, math::CosOp, math::ErfOp, math::PowFOp>(patterns,
                                                                                 bytes.getInt());
    populateMathToLibmConversionPatterns(patterns);

    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    target.addIllegalDialect<math::MathDialect>();
    target.addLegalOp<math::AbsFOp, math::SqrtOp, math::FmaOp, math::FloorOp, math::CeilOp,
                      math::RoundEvenOp>();
    target.addIllegalOp<arith::MaximumFOp, arith::MinimumFOp>();
    if (failed(applyPartialConversion(getOperation(), target, std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace smallnn

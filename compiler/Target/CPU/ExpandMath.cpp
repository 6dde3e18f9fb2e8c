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

#include <array>
#include <cmath>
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

/// What the exponential family needs to know of a floating-point type.
struct Format {
  int bias;
  int fractionBits;
  /// Below and above these, exp is 0 and infinite.
  double expLow, expHigh;
  /// Between these, exp is a normal number.
  double normalLow, normalHigh;
  /// Past this, tanh is 1, and past minus twice this, expm1 is -1.
  double saturation;
  /// ln(2) in two parts. The products of the first with any exponent are exact.
  double ln2Head, ln2Tail;
  /// Of `(expm1(r) - r) / r^2` in `r`, and of `(tanh(r) - r) / r^3` in `r^2`, highest power first.
  /// They keep the largest relative error of the result near its least.
  ArrayRef<double> expTerms, tanhTerms;
};

constexpr std::array kSingleExp = {0.00138825148, 0.0083665823, 0.0416672018, 0.166665432, 0.5};
constexpr std::array kSingleTanh = {0.131102224, -0.333312646};
constexpr Format kSingle = {.bias = 127,
                            .fractionBits = 23,
                            .expLow = -104,
                            .expHigh = 89,
                            .normalLow = -87,
                            .normalHigh = 88.3,
                            .saturation = 10,
                            .ln2Head = 355.0 / 512,
                            .ln2Tail = std::numbers::ln2 - (355.0 / 512),
                            .expTerms = kSingleExp,
                            .tanhTerms = kSingleTanh};

constexpr std::array kDoubleExp = {
    2.510038549551032e-08,  2.7620088445409746e-07, 2.7557268459997064e-06, 2.4801521295954376e-05,
    0.00019841269863053618, 0.0013888888917213717,  0.008333333333330062,   0.04166666666662413,
    0.16666666666666669,    0.5000000000000001};
constexpr std::array kDoubleTanh = {0.003463892717465758, -0.008858934482427923,
                                    0.02186942178564989,  -0.05396825349922673,
                                    0.13333333333212694,  -0.3333333333333328};
constexpr Format kDouble = {.bias = 1023,
                            .fractionBits = 52,
                            .expLow = -746,
                            .expHigh = 710,
                            .normalLow = -708,
                            .normalHigh = 709.4,
                            .saturation = 20,
                            .ln2Head = 2977044471 / 0x1p32,
                            .ln2Tail = 1.9082149292705877e-10,
                            .expTerms = kDoubleExp,
                            .tanhTerms = kDoubleTanh};

/// The exponential family, within 3 ulp. These are most of what a small network computes
/// besides its contractions, and upstream's expansions take up to three times as many instructions.
class Exponentials {
public:
  Exponentials(OpBuilder &builder, Value x)
      : b(x.getLoc(), builder), x(x), element(cast<FloatType>(getElementTypeOrSelf(x))),
        format(element.isF32() ? kSingle : kDouble) {}

  /// `2^n` is applied in two halves, since it may be out of range where the result is not.
  Value exp() {
    auto [p, exponents] = reduce(clamp(format.expLow, format.expHigh), 2 * format.bias);
    Value first = arith::ShRUIOp::create(b, exponents, integer(1));
    Value scale = powerOfTwo(first);
    return mul(fma(scale, p, scale), powerOfTwo(arith::SubIOp::create(b, exponents, first)));
  }

  /// `1 + exp(x)`, for use as a divisor: past these bounds, the quotient is 1 or is flushed to 0.
  Value onePlusExp() {
    auto [p, exponent] = reduce(clamp(format.normalLow, format.normalHigh), format.bias);
    Value scale = powerOfTwo(exponent);
    return fma(scale, p, add(scale, number(1)));
  }

  /// Twice `2^(n - 1) p + (2^(n - 1) - 1/2)`, which is exact for small `x` and reaches the last
  /// `n`.
  Value expm1() {
    auto [p, exponent] = reduce(clamp(-2 * format.saturation, format.expHigh), format.bias - 1);
    Value scale = powerOfTwo(exponent);
    Value half = fma(scale, p, add(scale, number(-0.5)));
    return add(half, half);
  }

  /// With `x = n ln(2) / 2 + r` and `s = 2^n`, the first term's tanh is `(s - 1) / (s + 1)`, and
  /// the addition formula does the rest. Once `s + 1` rounds to `s`, the result is exactly one.
  Value tanh() {
    Value bounded = clamp(-format.saturation, format.saturation);
    auto [n, exponent] = round(bounded, 2 * std::numbers::log2e, format.bias);
    Value s = powerOfTwo(exponent);
    Value r = fma(n, number(-std::numbers::ln2 / 2), bounded);
    Value square = mul(r, r);
    Value t = fma(polynomial(square, format.tanhTerms), mul(square, r), r);
    Value below = add(s, number(-1));
    Value above = add(s, number(1));
    return arith::DivFOp::create(b, fma(above, t, below), fma(below, t, above));
  }

private:
  /// `expm1(r)` and `n + bias`, where `value = n ln(2) + r`.
  std::pair<Value, Value> reduce(Value value, int bias) {
    auto [n, biased] = round(value, std::numbers::log2e, bias);
    Value r = fma(n, number(-format.ln2Tail), fma(n, number(-format.ln2Head), value));
    Value tail = polynomial(r, format.expTerms);
    return {fma(tail, mul(r, r), r), biased};
  }

  /// `n = round(value * scale)`, and an integer whose low bits are `n + bias`.
  std::pair<Value, Value> round(Value value, double scale, int bias) {
    // Adding this leaves no room for a fraction.
    double rounder = std::ldexp(1.5, format.fractionBits) + bias;
    Value rounded = fma(value, number(scale), number(rounder));
    return {add(rounded, number(-rounder)), arith::BitcastOp::create(b, integerType(), rounded)};
  }

  Value powerOfTwo(Value biasedExponent) {
    return arith::BitcastOp::create(
        b, x.getType(), arith::ShLIOp::create(b, biasedExponent, integer(format.fractionBits)));
  }

  /// Keeps NaN.
  Value clamp(double low, double high) {
    auto bound = [&](Value value, CmpFPredicate exceeds, Value limit) -> Value {
      return arith::SelectOp::create(b, arith::CmpFOp::create(b, exceeds, value, limit), limit,
                                     value);
    };
    return bound(bound(x, CmpFPredicate::OLT, number(low)), CmpFPredicate::OGT, number(high));
  }

  /// A long one is taken in two halves, which do not wait for each other.
  Value polynomial(Value at, ArrayRef<double> coefficients) {
    constexpr size_t kLowTerms = 4;
    if (coefficients.size() > kLowTerms + 1) {
      Value square = mul(at, at);
      Value high = polynomial(at, coefficients.drop_back(kLowTerms));
      return fma(high, mul(square, square), polynomial(at, coefficients.take_back(kLowTerms)));
    }
    Value sum = number(coefficients.front());
    for (double coefficient : coefficients.drop_front())
      sum = fma(sum, at, number(coefficient));
    return sum;
  }

  Value number(double value) {
    return createScalarOrSplatConstant(b, b.getLoc(), x.getType(),
                                       b.getFloatAttr(element, value).getValue());
  }
  Value add(Value lhs, Value rhs) { return arith::AddFOp::create(b, lhs, rhs); }
  Value mul(Value lhs, Value rhs) { return arith::MulFOp::create(b, lhs, rhs); }
  Value fma(Value lhs, Value rhs, Value addend) { return math::FmaOp::create(b, lhs, rhs, addend); }
  Value integer(int64_t value) {
    return createScalarOrSplatConstant(b, b.getLoc(), integerType(), value);
  }
  Type integerType() {
    auto vector = dyn_cast<VectorType>(x.getType());
    Type bits = b.getIntegerType(element.getWidth());
    return vector ? Type(vector.clone(bits)) : bits;
  }

  ImplicitLocOpBuilder b;
  Value x;
  FloatType element;
  const Format &format;
};

template <typename Op, Value (Exponentials::*Expand)()>
LogicalResult expandExponential(Op op, PatternRewriter &rewriter) {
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
  if (!quotient || !isOne(sum.getRhs()) || !isOne(quotient.getLhs()))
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
      addVectorLibraryCalls<math::LogOp, math::Log1pOp, math::SinOp, math::CosOp, math::ErfOp,
                            math::PowFOp>(patterns, bytes.getInt());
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

// The meaning of each elementwise op.
#include "compiler/Reference/Elementwise.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace smallnn::reference {
namespace {

/// Applies a function of `double`s and `APInt`s to each element. An `APInt` has its tensor's width.
class Mapper {
public:
  Mapper(Operation *op, ArrayRef<const Array *> operands, Array &result)
      : op(op), operands(operands), result(result) {}

  template <typename... Elements, typename Function>
  void map(Function function) {
    size_t size = std::max(result.reals.size(), result.integers.size());
    [&]<size_t... Operand>(std::index_sequence<Operand...>) {
      for (size_t i = 0; i < size; ++i)
        store(i, function(load<Elements>(Operand, i)...));
    }(std::index_sequence_for<Elements...>());
  }

private:
  template <typename Element>
  Element load(size_t operand, size_t i) const {
    if constexpr (std::is_same_v<Element, double>)
      return operands[operand]->reals[i];
    else
      return APInt(getElementTypeOrSelf(op->getOperand(operand)).getIntOrFloatBitWidth(),
                   operands[operand]->integers[i], /*isSigned=*/false, /*implicitTrunc=*/true);
  }

  void store(size_t i, double value) { result.reals[i] = value; }
  void store(size_t i, bool value) { result.integers[i] = value ? 1 : 0; }
  void store(size_t i, const APInt &value) { result.integers[i] = toStored(value); }

  Operation *op;
  ArrayRef<const Array *> operands;
  Array &result;
};

} // namespace

double maximum(double x, double y) { return std::isnan(x) || x > y ? x : y; }
double minimum(double x, double y) { return std::isnan(x) || x < y ? x : y; }

int64_t toStored(const APInt &integer) {
  return integer.getBitWidth() == 1 ? -integer.getSExtValue() : integer.getSExtValue();
}

static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

static double softplus(double x) {
  return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x));
}

static double binaryCrossEntropy(double p, double t) {
  return -(t * maximum(std::log(p), -100) + (1 - t) * maximum(std::log1p(-p), -100));
}

/// Saturates where compiled code may give anything.
static APInt truncateToInteger(double x, unsigned width) {
  llvm::APSInt integer(width, /*isUnsigned=*/false);
  bool isExact = false;
  APFloat(x).convertToInteger(integer, APFloat::rmTowardZero, &isExact);
  return integer;
}

LogicalResult evaluateElementwise(Operation *op, ArrayRef<const Array *> operands, Array &result) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  unsigned width = element.getIntOrFloatBitWidth();
  Mapper mapper(op, operands, result);
  auto unary = [&](double (*f)(double)) { return [&mapper, f](auto) { mapper.map<double>(f); }; };
  auto binary = [&](double (*f)(double, double)) {
    return [&mapper, f](auto) { mapper.map<double, double>(f); };
  };
  auto integral = [&](auto f) { return [&mapper, f](auto) { mapper.map<APInt, APInt>(f); }; };

  bool known = true;
  TypeSwitch<Operation *>(op)
      .Case<arith::AddFOp>(binary([](double x, double y) { return x + y; }))
      .Case<arith::SubFOp>(binary([](double x, double y) { return x - y; }))
      .Case<arith::MulFOp>(binary([](double x, double y) { return x * y; }))
      .Case<arith::DivFOp>(binary([](double x, double y) { return x / y; }))
      .Case<arith::NegFOp>(unary([](double x) { return -x; }))
      .Case<arith::MaximumFOp>(binary(maximum))
      .Case<arith::MinimumFOp>(binary(minimum))
      .Case<arith::ExtFOp, arith::TruncFOp>(unary([](double x) { return x; }))
      .Case<math::AbsFOp>(unary(std::fabs))
      .Case<math::FloorOp>(unary(std::floor))
      .Case<math::CeilOp>(unary(std::ceil))
      .Case<math::RoundEvenOp>(unary(std::nearbyint))
      .Case<math::SqrtOp>(unary(std::sqrt))
      .Case<math::ExpOp>(unary(std::exp))
      .Case<math::ExpM1Op>(unary(std::expm1))
      .Case<math::LogOp>(unary(std::log))
      .Case<math::Log1pOp>(unary(std::log1p))
      .Case<math::TanhOp>(unary(std::tanh))
      .Case<math::SinOp>(unary(std::sin))
      .Case<math::CosOp>(unary(std::cos))
      .Case<math::ErfOp>(unary(std::erf))
      .Case<arith::RemFOp>(binary(std::fmod))
      .Case<math::PowFOp>(binary(std::pow))
      .Case<prim::SigmoidOp>(unary(sigmoid))
      .Case<prim::SoftplusOp>(unary(softplus))
      .Case<prim::BinaryCrossEntropyOp>(binary(binaryCrossEntropy))
      .Case<arith::AddIOp>(integral(std::plus()))
      .Case<arith::SubIOp>(integral(std::minus()))
      .Case<arith::MulIOp>(integral(std::multiplies()))
      .Case<arith::DivSIOp>(
          integral([](const APInt &x, const APInt &y) { return y.isZero() ? y : x.sdiv(y); }))
      .Case<arith::RemSIOp>(
          integral([](const APInt &x, const APInt &y) { return y.isZero() ? y : x.srem(y); }))
      .Case<arith::MinSIOp>(integral(llvm::APIntOps::smin))
      .Case<arith::MaxSIOp>(integral(llvm::APIntOps::smax))
      .Case<arith::AndIOp>(integral(std::bit_and()))
      .Case<arith::OrIOp>(integral(std::bit_or()))
      .Case<arith::XOrIOp>(integral(std::bit_xor()))
      .Case<arith::ShRUIOp>(integral([](const APInt &x, const APInt &y) { return x.lshr(y); }))
      .Case<arith::ExtSIOp, arith::TruncIOp>(
          [&](auto) { mapper.map<APInt>([&](const APInt &x) { return x.sextOrTrunc(width); }); })
      .Case([&](arith::SIToFPOp) {
        mapper.map<APInt>([](const APInt &x) { return x.signedRoundToDouble(); });
      })
      .Case([&](arith::FPToSIOp) {
        mapper.map<double>([&](double x) { return truncateToInteger(x, width); });
      })
      .Case([&](arith::CmpFOp compare) {
        mapper.map<double, double>([&](double x, double y) {
          return arith::applyCmpPredicate(compare.getPredicate(), APFloat(x), APFloat(y));
        });
      })
      .Case([&](arith::CmpIOp compare) {
        mapper.map<APInt, APInt>([&](const APInt &x, const APInt &y) {
          return arith::applyCmpPredicate(compare.getPredicate(), x, y);
        });
      })
      .Case([&](arith::SelectOp) {
        auto choose = [](const APInt &condition, auto x, auto y) {
          return condition.isOne() ? x : y;
        };
        if (isa<FloatType>(element))
          mapper.map<APInt, double, double>(choose);
        else
          mapper.map<APInt, APInt, APInt>(choose);
      })
      .Default([&](Operation *) { known = false; });
  return success(known);
}

} // namespace smallnn::reference

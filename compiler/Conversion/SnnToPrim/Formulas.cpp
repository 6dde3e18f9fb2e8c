#include "compiler/Conversion/SnnToPrim/Formulas.h"

#include "compiler/Conversion/SnnToPrim/Views.h"
#include "dialects/Snn/SnnOps.h"

#include <numbers>

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace smallnn::snn {

FailureOr<Value> materialize(prim::Builder &b, Operation *op, const Literal &literal,
                             RankedTensorType type) {
  if (!literal.shape.empty() && literal.shape != prim::shapeOf(type))
    return opError(op) << "has a list of shape " << prim::toString(literal.shape) << " for "
                       << spell(type);
  Type element = type.getElementType();
  for (double number : literal.numbers)
    if (element.isInteger(1) ? number != 0 && number != 1
                             : element.isInteger() && !isExactInteger(number))
      return opError(op) << "cannot use " << spell(b.getF64FloatAttr(number)) << " as "
                         << (element.isInteger(1) ? "a bool, which is 0 or 1" : "an i64");
  if (literal.shape.empty())
    return b.splat(literal.numbers.front(), type);

  auto elements = llvm::map_to_vector(literal.numbers, [&](double number) -> Attribute {
    if (isa<FloatType>(element))
      return b.getFloatAttr(element, number);
    return b.getIntegerAttr(element, static_cast<int64_t>(number));
  });
  return Value(arith::ConstantOp::create(b, DenseElementsAttr::get(type, elements)));
}

Value compare(prim::Builder &b, CmpIPredicate predicate, Value x, Operand y) {
  if (!holdsFloats(x))
    return b.compare(predicate, x, y);
  // In the order of the signed predicates.
  constexpr std::array kOnFloats = {CmpFPredicate::OEQ, CmpFPredicate::UNE, CmpFPredicate::OLT,
                                    CmpFPredicate::OLE, CmpFPredicate::OGT, CmpFPredicate::OGE};
  return b.compare(kOnFloats[llvm::to_underlying(predicate)], x, y);
}

Value isNan(prim::Builder &b, Value x) { return b.compare(CmpFPredicate::UNO, x, x); }

Value isWithin(prim::Builder &b, Value x, Operand low, Operand high) {
  Value notBelow = compare(b, CmpIPredicate::sge, x, low);
  return both(b, notBelow, compare(b, CmpIPredicate::sle, x, high));
}

Value both(prim::Builder &b, Value x, Value y) { return b.apply<arith::AndIOp>(x, y); }
Value either(prim::Builder &b, Value x, Value y) { return b.apply<arith::OrIOp>(x, y); }

Value plus(prim::Builder &b, Value x, Operand y) {
  return holdsFloats(x) ? b.add(x, y) : b.apply<arith::AddIOp>(x, y);
}

Value minus(prim::Builder &b, Value x, Operand y) {
  return holdsFloats(x) ? b.sub(x, y) : b.apply<arith::SubIOp>(x, y);
}

Value times(prim::Builder &b, Value x, Operand y) {
  return holdsFloats(x) ? b.mul(x, y) : b.apply<arith::MulIOp>(x, y);
}

Value relu(prim::Builder &b, Value x) {
  return b.select(b.compare(CmpFPredicate::OLE, x, 0.0), 0.0, x);
}

Value xlogy(prim::Builder &b, Value x, Value y) {
  Value hasNoFiniteLog =
      either(b, b.compare(CmpFPredicate::OLE, y, 0.0), b.compare(CmpFPredicate::OEQ, y, kInfinity));
  Value vanishes = both(b, b.compare(CmpFPredicate::OEQ, x, 0.0), hasNoFiniteLog);
  return b.mul(x, b.apply<math::LogOp>(b.select(vanishes, 1.0, y)));
}

Value inverseRoot(prim::Builder &b, Value x) { return b.div(1.0, b.apply<math::SqrtOp>(x)); }

Type floatThatCounts(prim::Builder &b, ArrayRef<prim::Extent> shape) {
  constexpr int64_t kLastExactInF32 = int64_t{1} << 24;
  bool isSmall = llvm::all_of(shape, [](prim::Extent extent) { return extent.isStatic(); }) &&
                 prim::staticElements(shape) <= kLastExactInF32;
  return isSmall ? Type(b.getF32Type()) : b.getF64Type();
}

/// Only floats reduce, so an i64 goes as two digits that an f64 holds exactly.
static Value reduceIntegers(prim::Builder &b, prim::Combiner combiner, Value x,
                            ArrayRef<int64_t> axes) {
  constexpr double kBase = 0x1p32;
  Value high = b.convert(b.apply<arith::DivSIOp>(x, kBase), b.getF64Type());
  Value low = b.convert(b.apply<arith::RemSIOp>(x, kBase), b.getF64Type());
  Value highResult = b.reduce(combiner, high, axes);
  if (combiner != prim::Combiner::Sum) {
    Value leads =
        b.compare(CmpFPredicate::OEQ, high, b.unreduce(highResult, axes, prim::shapeOf(x)));
    low = b.select(leads, low, combiner == prim::Combiner::Max ? -kBase : kBase);
  }
  Value lowResult = b.convert(b.reduce(combiner, low, axes), b.getI64Type());
  return plus(b, lowResult, times(b, b.convert(highResult, b.getI64Type()), kBase));
}

Value reduceAny(prim::Builder &b, prim::Combiner combiner, Value x, ArrayRef<int64_t> axes) {
  if (holdsFloats(x))
    return b.reduce(combiner, x, axes);
  if (!holdsBools(x))
    return reduceIntegers(b, combiner, x, axes);
  if (combiner != prim::Combiner::Sum)
    return b.convert(b.reduce(combiner, b.convert(x, b.getF32Type()), axes), b.getI1Type());
  Value ones = b.convert(x, floatThatCounts(b, prim::extentsAt(prim::shapeOf(x), axes)));
  return b.convert(b.reduce(combiner, ones, axes), b.getI64Type());
}

Value mean(prim::Builder &b, Value x, ArrayRef<int64_t> axes) {
  Value total = b.reduce(prim::Combiner::Sum, x, axes);
  return divide(b, total,
                b.countElements(prim::extentsAt(prim::shapeOf(x), axes), getElementTypeOrSelf(x)));
}

Value marksOf(prim::Builder &b, Value indices, int64_t axis, prim::Extent extent) {
  prim::Shape shape = prim::shapeOf(indices);
  shape.insert(shape.begin() + axis, extent);
  // In i32, an index takes one lane beside an f32.
  Value wanted = b.unreduce(b.convert(indices, b.getI32Type()), axis, shape);
  return b.compare(CmpIPredicate::eq, positions(b, shape, axis, b.getI32Type()), wanted);
}

// Multiplying by the mask would turn an infinity beside the element into NaN.
Value pick(prim::Builder &b, Value x, Value mask, int64_t axis) {
  return reduceAny(b, holdsBools(x) ? prim::Combiner::Max : prim::Combiner::Sum,
                   b.select(mask, x, 0.0), axis);
}

Value positionOfExtreme(prim::Builder &b, prim::Combiner combiner, Value x, int64_t axis) {
  prim::Shape shape = prim::shapeOf(x);
  Value extreme = b.unreduce(reduceAny(b, combiner, x, axis), axis, shape);
  Value wins = compare(b, CmpIPredicate::eq, x, extreme);
  if (holdsFloats(x))
    wins = either(b, wins, isNan(b, x));
  Value places =
      b.select(wins, positions(b, shape, axis, floatThatCounts(b, shape[axis])), kInfinity);
  return b.convert(b.reduce(prim::Combiner::Min, places, axis), b.getI64Type());
}

Value finiteMaximum(prim::Builder &b, Value x, ArrayRef<int64_t> axes) {
  Value maximum = b.apply<prim::StopGradientOp>(b.reduce(prim::Combiner::Max, x, axes));
  Value isInfinite = b.compare(CmpFPredicate::OEQ, b.apply<math::AbsFOp>(maximum), kInfinity);
  return b.select(isInfinite, 0.0, maximum);
}

Value affine(prim::Builder &b, Value x, Value weight, Value bias) {
  prim::Shape shape = prim::shapeOf(x);
  shape.back() = prim::shapeOf(weight).front();
  int64_t last = std::ssize(shape) - 1;
  int64_t summed = last + 1;
  auto axes = llvm::to_vector(llvm::seq(last));
  axes.push_back(summed);
  Value product = prim::ContractOp::create(b, prim::tensorType(shape, getElementTypeOrSelf(x)), x,
                                           axes, weight, ArrayRef<int64_t>{last, summed});
  return bias ? b.add(product, b.broadcast(bias, last, shape)) : product;
}

Value divide(prim::Builder &b, Value x, Value divisor) {
  if (prim::shapeOf(divisor).empty() && !prim::shapeOf(x).empty())
    return b.mul(x, b.div(1.0, divisor));
  return b.div(x, divisor);
}

Exponentials::Exponentials(prim::Builder &b, Value logits, int64_t axis) {
  // The shift cancels in the result, so a gradient through it would be wasted work.
  Value maximum = b.apply<prim::StopGradientOp>(b.reduce(prim::Combiner::Max, logits, axis));
  shifted = b.sub(logits, b.unreduce(maximum, axis, prim::shapeOf(logits)));
  powers = b.apply<math::ExpOp>(shifted);
  total = b.reduce(prim::Combiner::Sum, powers, axis);
}

Value logSoftmax(prim::Builder &b, Value logits, int64_t axis) {
  Exponentials parts(b, logits, axis);
  return b.sub(parts.shifted,
               b.unreduce(b.apply<math::LogOp>(parts.total), axis, prim::shapeOf(logits)));
}

// The Box-Muller transform. `1 - u` is never zero.
Value standardNormal(prim::Builder &b, function_ref<Value()> uniform) {
  Value radius = b.apply<math::SqrtOp>(b.mul(b.apply<math::LogOp>(b.sub(1.0, uniform())), -2.0));
  return b.mul(radius, b.apply<math::CosOp>(b.mul(uniform(), 2 * std::numbers::pi)));
}

} // namespace smallnn::snn

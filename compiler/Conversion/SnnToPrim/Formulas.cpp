#include "compiler/Conversion/SnnToPrim/Formulas.h"

#include "dialects/Snn/SnnOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>

using namespace mlir;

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

Value expand(prim::Builder &b, Value x, ArrayRef<prim::Extent> shape) {
  prim::Shape from = prim::shapeOf(x);
  prim::Shape kept;
  SmallVector<int64_t> axes;
  for (auto [extent, axis] :
       llvm::zip_equal(from, llvm::seq(std::ssize(shape) - std::ssize(from), std::ssize(shape)))) {
    if (extent == shape[axis]) {
      kept.push_back(extent);
      axes.push_back(axis);
    }
  }
  return b.broadcast(b.reshape(x, kept), axes, shape);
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

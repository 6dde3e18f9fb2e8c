#include "dialects/Prim/Builder.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn::prim {

Value Builder::splat(double number, Type type) {
  Type element = getElementTypeOrSelf(type);
  Attribute value = isa<FloatType>(element)
                        ? Attribute(getFloatAttr(element, number))
                        : Attribute(getIntegerAttr(element, static_cast<int64_t>(number)));
  Value scalar =
      arith::ConstantOp::create(*this, DenseElementsAttr::get(tensorType({}, element), value));
  return broadcast(scalar, {}, shapeOf(type));
}

SmallVector<Value> Builder::unify(ArrayRef<Operand> operands) {
  Value widest;
  for (const Operand &operand : operands)
    if (operand.value && (!widest || rankOf(operand.value) > rankOf(widest)))
      widest = operand.value;
  return llvm::map_to_vector(operands, [&](const Operand &operand) {
    if (!operand.value)
      return splat(operand.number, widest.getType());
    return rankOf(operand.value) ? operand.value : broadcast(operand.value, {}, shapeOf(widest));
  });
}

Value Builder::compare(arith::CmpFPredicate predicate, Operand lhs, Operand rhs) {
  SmallVector<Value> operands = unify({lhs, rhs});
  return arith::CmpFOp::create(*this, predicate, operands[0], operands[1]);
}

Value Builder::compare(arith::CmpIPredicate predicate, Operand lhs, Operand rhs) {
  SmallVector<Value> operands = unify({lhs, rhs});
  return arith::CmpIOp::create(*this, predicate, operands[0], operands[1]);
}

Value Builder::select(Value condition, Operand ifTrue, Operand ifFalse) {
  SmallVector<Value> choices = unify({ifTrue, ifFalse});
  SmallVector<Value> operands = unify({condition, choices[0], choices[1]});
  return arith::SelectOp::create(*this, operands[0], operands[1], operands[2]);
}

Value Builder::clamp(Value x, Operand low, Operand high) {
  x = select(compare(arith::CmpFPredicate::OLE, x, low), low, x);
  return select(compare(arith::CmpFPredicate::OGE, x, high), high, x);
}

Value Builder::convert(Value x, Type element) {
  Type from = getElementTypeOrSelf(x);
  if (from == element)
    return x;
  Type type = tensorType(shapeOf(x), element);
  bool widens = from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth();
  if (element.isInteger(1))
    return isa<FloatType>(from) ? compare(arith::CmpFPredicate::UNE, x, 0.0)
                                : compare(arith::CmpIPredicate::ne, x, 0.0);
  if (from.isInteger(1))
    return select(x, splat(1, type), 0.0);
  if (isa<FloatType>(from) && isa<FloatType>(element))
    return widens ? Value(arith::ExtFOp::create(*this, type, x))
                  : Value(arith::TruncFOp::create(*this, type, x));
  if (isa<FloatType>(from))
    return arith::FPToSIOp::create(*this, type, x);
  if (isa<FloatType>(element))
    return arith::SIToFPOp::create(*this, type, x);
  return widens ? Value(arith::ExtSIOp::create(*this, type, x))
                : Value(arith::TruncIOp::create(*this, type, x));
}

Value Builder::cloneAs(Operation *op, ValueRange operands, ArrayRef<Extent> shape) {
  Operation *copy = op->clone();
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  result.setType(tensorType(shape, getElementTypeOrSelf(result)));
  insert(copy);
  return result;
}

Value Builder::broadcast(Value x, ArrayRef<int64_t> axes, ArrayRef<Extent> shape) {
  if (axes.size() == shape.size() && llvm::is_sorted(axes))
    return x;
  return BroadcastOp::create(*this, tensorType(shape, getElementTypeOrSelf(x)), x, axes);
}

Value Builder::reshape(Value x, ArrayRef<Extent> shape) {
  Type type = tensorType(shape, getElementTypeOrSelf(x));
  return type == x.getType() ? x : ReshapeOp::create(*this, type, x);
}

Value Builder::slice(Value x, int64_t axis, int64_t start, int64_t size) {
  Shape shape = shapeOf(x);
  if (shape[axis] == size)
    return x;
  shape[axis] = size;
  return SliceOp::create(*this, tensorType(shape, getElementTypeOrSelf(x)), x, axis, start);
}

Value Builder::reverse(Value x, int64_t axis) { return ReverseOp::create(*this, x, axis); }

Value Builder::window(Value x, int64_t axis, int64_t size, int64_t stride, int64_t dilation) {
  Shape shape = shapeOf(x);
  int64_t count = (shape[axis].size() - 1 - (size - 1) * dilation) / stride + 1;
  shape[axis] = size;
  shape.insert(shape.begin() + axis, count);
  Type type = tensorType(shape, getElementTypeOrSelf(x));
  return WindowOp::create(*this, type, x, axis, stride, dilation);
}

Value Builder::overlapAdd(Value windows, int64_t axis, int64_t length, int64_t stride,
                          int64_t dilation) {
  Shape shape = shapeOf(windows);
  *shape.erase(shape.begin() + axis) = length;
  Type type = tensorType(shape, getElementTypeOrSelf(windows));
  return OverlapAddOp::create(*this, type, windows, axis, stride, dilation);
}

Value Builder::gather(Value table, Value indices) {
  Shape shape = shapeOf(indices);
  llvm::append_range(shape, llvm::drop_begin(shapeOf(table)));
  return GatherOp::create(*this, tensorType(shape, getElementTypeOrSelf(table)), table, indices);
}

Value Builder::zerosAlong(Value x, int64_t axis, int64_t size) {
  Shape shape = shapeOf(x);
  shape[axis] = size;
  return splat(0, tensorType(shape, getElementTypeOrSelf(x)));
}

Value Builder::concat(ValueRange pieces, int64_t axis) {
  if (pieces.size() == 1)
    return pieces.front();
  int64_t size = 0;
  for (Value piece : pieces)
    size += shapeOf(piece)[axis].size();
  Shape shape = shapeOf(pieces.front());
  shape[axis] = size;
  Type type = tensorType(shape, getElementTypeOrSelf(pieces.front()));
  return ConcatOp::create(*this, type, pieces, axis);
}

Value Builder::countElements(ArrayRef<Extent> shape, Type element) {
  SmallVector<Value> factors;
  for (Extent extent : shape)
    if (!extent.isStatic())
      factors.push_back(
          convert(ExtentOp::create(*this, tensorType({}, getI64Type()), extent.symbol()), element));
  if (int64_t fixed = staticElements(shape); fixed != 1 || factors.empty())
    factors.push_back(splat(static_cast<double>(fixed), tensorType({}, element)));
  return llvm::accumulate(llvm::drop_begin(factors), factors.front(), [&](Value x, Value y) {
    return isa<FloatType>(element) ? mul(x, y) : apply<arith::MulIOp>(x, y);
  });
}

Value Builder::reduce(Combiner combiner, Value x, ArrayRef<int64_t> axes, bool first) {
  if (axes.empty())
    return x;
  Shape kept = extentsAt(shapeOf(x), otherAxes(axes, rankOf(x)));
  return ReduceOp::create(*this, tensorType(kept, getElementTypeOrSelf(x)), combiner, x, axes,
                          first);
}

Value Builder::sumAll(Value x) { return reduce(Combiner::Sum, x, otherAxes({}, rankOf(x))); }

Value Builder::unreduce(Value x, ArrayRef<int64_t> axes, ArrayRef<Extent> shape) {
  return broadcast(x, otherAxes(axes, std::ssize(shape)), shape);
}

} // namespace smallnn::prim

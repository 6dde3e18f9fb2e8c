// Ops that rearrange axes or work along them.

#include "compiler/Conversion/SnnToPrim/Lowering.h"

#include "dialects/Snn/Limits.h"

using namespace mlir;

namespace smallnn::snn {

static Lowered concat(Lowering &b, ConcatOp op) {
  FailureOr<Values> parts = b.promote(b.operands(), Domain::Any);
  if (failed(parts))
    return failure();
  Value first = parts->front();
  FailureOr<int64_t> axis = b.resolveStaticAxis(first, op.getAxis());
  if (failed(axis))
    return failure();

  prim::Shape shape = prim::shapeOf(first);
  int64_t total = 0;
  for (Value part : *parts) {
    prim::Shape own = prim::shapeOf(part);
    if (own.size() == shape.size() && own[*axis].isStatic())
      shape[*axis] = own[*axis];
    if (own != shape)
      return b.error() << "cannot join " << spellType(first) << " and " << spellType(part)
                       << " along axis " << *axis;
    total += own[*axis].size();
  }
  shape[*axis] = total;
  return Value(prim::ConcatOp::create(b, prim::tensorType(shape, getElementTypeOrSelf(first)),
                                      *parts, *axis));
}

static Lowered slice(Lowering &b, SliceOp op) {
  Value x = b.operands()[0];
  FailureOr<int64_t> axis = b.resolveStaticAxis(x, op.getAxis());
  if (failed(axis))
    return failure();
  prim::Shape shape = prim::shapeOf(x);
  int64_t size = shape[*axis].size();
  auto resolve = [&](int64_t position) { return position < 0 ? position + size : position; };
  int64_t start = resolve(op.getStart());
  int64_t end = resolve(op.getEnd().value_or(size));
  if (start < 0 || start >= end || end > size)
    return b.error() << "cannot take " << op.getStart() << ':' << op.getEnd().value_or(size)
                     << " from an axis of size " << size;
  shape[*axis] = end - start;
  return Value(
      prim::SliceOp::create(b, prim::tensorType(shape, getElementTypeOrSelf(x)), x, *axis, start));
}

/// Merges each run of static axes, so that shapes which reshape into each other give one outline.
/// Runs and symbols alternate, and the first and last are runs.
static prim::Shape outline(ArrayRef<prim::Extent> shape) {
  prim::Shape merged = {1};
  for (prim::Extent extent : shape) {
    if (extent.isStatic())
      merged.back() = merged.back().size() * extent.size();
    else
      merged.append({extent, 1});
  }
  return merged;
}

static Lowered reshape(Lowering &b, ReshapeOp op) {
  Value x = b.operands()[0];
  auto [shape, inferredAxis] = op.getShape();
  if (failed(checkLimits(b.getLoc(), shape)))
    return failure();
  if (inferredAxis)
    shape[*inferredAxis] = prim::staticElements(prim::shapeOf(x)) / prim::staticElements(shape);
  if (outline(shape) == outline(prim::shapeOf(x)))
    return b.reshape(x, shape);

  InFlightDiagnostic error = b.error() << "cannot regroup " << spellType(x) << " as "
                                       << spell(op.getShapeAttr());
  if (prim::staticElements(shape) == prim::staticElements(prim::shapeOf(x)))
    error << "; `rows` and `time` must stay, and no element may move across them";
  return error;
}

static FailureOr<SmallVector<int64_t>> resolveAxes(Lowering &b, Value x, ArrayRef<int64_t> axes) {
  SmallVector<int64_t> resolved;
  for (int64_t written : axes) {
    FailureOr<int64_t> axis = b.resolveAxis(x, written);
    if (failed(axis))
      return failure();
    if (llvm::is_contained(resolved, *axis))
      return b.error() << "names axis " << *axis << " twice";
    resolved.push_back(*axis);
  }
  return resolved;
}

static SmallVector<int64_t> allAxes(Value x) {
  return llvm::to_vector(llvm::seq(std::ssize(prim::shapeOf(x))));
}

static Lowered transpose(Lowering &b, TransposeOp op) {
  Value x = b.operands()[0];
  SmallVector<int64_t> swapped = allAxes(x);
  if (!op.getAxes()) {
    if (failed(b.resolveAxis(x, -2)))
      return failure();
    std::swap(swapped.end()[-2], swapped.back());
  }
  FailureOr<SmallVector<int64_t>> order = resolveAxes(b, x, op.getAxes().value_or(swapped));
  if (failed(order))
    return failure();
  prim::Shape from = prim::shapeOf(x);
  if (order->size() != from.size())
    return b.error() << "names " << order->size() << " of the " << from.size() << " axes of "
                     << spellType(x);

  prim::Shape shape;
  SmallVector<int64_t> destinations(from.size());
  for (int64_t axis : *order) {
    destinations[axis] = std::ssize(shape);
    shape.push_back(from[axis]);
  }
  return b.broadcast(x, destinations, shape);
}

template <typename Op, prim::Combiner kCombiner>
static Lowered reduction(Lowering &b, Op op) {
  Lowered x = b.require(b.operands()[0]);
  if (failed(x))
    return failure();
  FailureOr<SmallVector<int64_t>> axes = resolveAxes(b, *x, op.getAxes().value_or(allAxes(*x)));
  if (failed(axes))
    return failure();
  llvm::sort(*axes);

  prim::Shape kept = prim::shapeOf(*x);
  prim::Shape reduced;
  for (int64_t axis : *axes)
    reduced.push_back(std::exchange(kept[axis], 1));
  Value result = b.reduce(kCombiner, *x, *axes);
  if (std::is_same_v<Op, MeanOp>)
    result = divide(b, result, b.countElements(reduced, getElementTypeOrSelf(result)));
  return op.getKeepdims() ? b.reshape(result, kept) : result;
}

static Value softmax(prim::Builder &b, Value logits, int64_t axis) {
  Exponentials parts(b, logits, axis);
  return b.mul(parts.powers, b.unreduce(b.div(1.0, parts.total), axis, prim::shapeOf(logits)));
}

static auto alongAxis(Value (*formula)(prim::Builder &, Value, int64_t)) {
  return [formula](Lowering &b, auto op) -> Lowered {
    Lowered x = b.require(b.operands()[0]);
    if (failed(x))
      return failure();
    FailureOr<int64_t> axis = b.resolveAxis(*x, op.getAxis());
    if (failed(axis))
      return failure();
    return formula(b, *x, *axis);
  };
}

void addAxisRules(Rules &rules) {
  rules.add<ConcatOp>(concat);
  rules.add<SliceOp>(slice);
  rules.add<ReshapeOp>(reshape);
  rules.add<TransposeOp>(transpose);
  rules.add<SumOp>(reduction<SumOp, prim::Combiner::Sum>);
  rules.add<MeanOp>(reduction<MeanOp, prim::Combiner::Sum>);
  rules.add<MaxOp>(reduction<MaxOp, prim::Combiner::Max>);
  rules.add<MinOp>(reduction<MinOp, prim::Combiner::Min>);
  rules.add<SoftmaxOp>(alongAxis(softmax));
  rules.add<LogSoftmaxOp>(alongAxis(logSoftmax));
}

} // namespace smallnn::snn

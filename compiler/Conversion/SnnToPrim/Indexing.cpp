// Ops that take positions as data. Most compare them with every position of the axis, which suits
// the short axes of small models, and works along `rows` and `time` too.

#include "compiler/Conversion/SnnToPrim/Layer.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace smallnn::snn {

/// Replaces an axis of `x` by those of `indices`.
static Value take(Lowering &b, Value x, Value indices, int64_t axis) {
  // Above this, comparing with every position costs more than a look-up.
  constexpr int64_t kLongestCompared = 16;
  prim::Shape from = prim::shapeOf(x);
  int64_t added = prim::rankOf(indices);
  Axes indexAxes = llvm::to_vector(llvm::seq(axis, axis + added));
  if (cast<RankedTensorType>(x.getType()).hasStaticShape() &&
      from[axis].size() > kLongestCompared) {
    prim::Shape shape = replaceAxis(from, axis, prim::shapeOf(indices));
    llvm::append_range(indexAxes, prim::otherAxes(indexAxes, std::ssize(shape)));
    return b.broadcast(b.gather(moveAxis(b, x, axis, 0), indices), indexAxes, shape);
  }
  Value marks = marksOf(b, indices, added, from[axis]);
  prim::Shape shape = replaceAxis(from, axis, prim::shapeOf(marks));
  Value spread = b.unreduce(x, indexAxes, shape);
  indexAxes.push_back(axis + added);
  return pick(b, spread, b.broadcast(marks, indexAxes, shape), axis + added);
}

static Lowered select(Lowering &b, SelectOp op) {
  Value x = b.operands()[0];
  FailureOr<int64_t> axis = b.resolveAxis(x, op.getAxis());
  if (failed(axis))
    return failure();
  prim::Extent extent = prim::shapeOf(x)[*axis];
  int64_t index = op.getIndex();
  if (extent.isStatic()) {
    if (index < -extent.size() || index >= extent.size())
      return b.error() << "cannot take position " << index << " of an axis of size "
                       << extent.size();
    return sliceAt(b, x, *axis, llvm::mod(index, extent.size()));
  }
  Value position = b.splat(static_cast<double>(index), prim::tensorType({}, b.getI64Type()));
  // No axis is empty, so its first and last positions need no check.
  if (index == -1)
    position = plus(b, position, b.countElements(extent, b.getI64Type()));
  else if (index != 0)
    position = *checkIndices(b, position, extent, "index", /*wrap=*/true);
  return take(b, x, position, *axis);
}

namespace {

/// An op's first two operands, and the axis of the first that the second refers to.
struct Indexed {
  Value x;
  Value indices;
  int64_t axis;
};

} // namespace

static FailureOr<Indexed> readIndexed(Lowering &b, int64_t writtenAxis, bool wrap = false) {
  Value x = b.operands()[0];
  FailureOr<int64_t> axis = b.resolveAxis(x, writtenAxis);
  if (failed(axis))
    return failure();
  Lowered indices = checkIndices(b, b.operands()[1], prim::shapeOf(x)[*axis], "index", wrap);
  if (failed(indices))
    return failure();
  return Indexed{x, *indices, *axis};
}

static Lowered indexSelect(Lowering &b, IndexSelectOp op) {
  FailureOr<Indexed> operands = readIndexed(b, op.getAxis(), op.getWrap());
  if (failed(operands))
    return failure();
  return take(b, operands->x, operands->indices, operands->axis);
}

/// Whether `part` is `whole`, or a smaller fixed size.
static bool fitsIn(prim::Extent part, prim::Extent whole) {
  return part == whole || (part.isStatic() && whole.isStatic() && part.size() < whole.size());
}

static Lowered gather(Lowering &b, GatherOp op) {
  FailureOr<Indexed> operands = readIndexed(b, op.getAxis(), op.getWrap());
  if (failed(operands))
    return failure();
  auto [x, indices, axis] = *operands;
  auto mismatch = [&] {
    return b.error() << "cannot index " << spellType(operands->x) << " with " << spellType(indices)
                     << " along axis " << axis;
  };
  if (prim::rankOf(indices) != prim::rankOf(x))
    return mismatch();
  prim::Shape shape = prim::shapeOf(indices);
  for (int64_t other : prim::otherAxes(axis, prim::rankOf(x))) {
    prim::Extent own = prim::shapeOf(x)[other];
    if (own != shape[other] && fitsIn(shape[other], own))
      x = b.slice(x, other, 0, shape[other].size());
    else if (shape[other] == 1)
      shape[other] = own;
    else if (own != shape[other] && own != 1)
      return mismatch();
  }
  Value marks = marksOf(b, expand(b, indices, shape), axis + 1, prim::shapeOf(x)[axis]);
  return pick(b, expand(b, insertAxis(b, x, axis), prim::shapeOf(marks)), marks, axis + 1);
}

/// Gives the indices and the source, both with the shape of `x` along all other axes.
static FailureOr<Values> alignForScatter(Lowering &b, const Indexed &operands, Value source) {
  auto [x, indices, axis] = operands;
  prim::Shape shape = prim::shapeOf(indices);
  prim::Shape room = prim::shapeOf(x);
  if (shape.size() == room.size())
    room[axis] = shape[axis];
  auto holdsIndices = [&](ArrayRef<prim::Extent> whole) {
    return std::ranges::equal(shape, whole, fitsIn);
  };
  if (!holdsIndices(room) || (prim::rankOf(source) != 0 && !holdsIndices(prim::shapeOf(source))))
    return b.error() << "cannot put " << spellType(source) << " into " << spellType(x) << " at "
                     << spellType(indices) << " along axis " << axis;
  for (int64_t other : axesOf(source))
    if (shape[other].isStatic())
      source = b.slice(source, other, 0, shape[other].size());
  Lowered fitted = b.fit("a source", source, x, shape);
  if (failed(fitted))
    return failure();
  for (int64_t other : axesOf(x)) {
    if (shape[other] == room[other])
      continue;
    int64_t missing = room[other].size() - shape[other].size();
    indices = padWith(b, indices, other, 0, missing, -1.0);
    fitted = padWith(b, *fitted, other, 0, missing, 0.0);
  }
  return Values{indices, *fitted};
}

template <typename Op>
static Lowered scatter(Lowering &b, Op op) {
  constexpr bool kAdds = std::is_same_v<Op, ScatterAddOp>;
  FailureOr<Indexed> operands = readIndexed(b, op.getAxis());
  if (failed(operands) || failed(b.require(operands->x, kAdds ? Domain::Numbers : Domain::Any)))
    return failure();
  FailureOr<Values> aligned = alignForScatter(b, *operands, b.operands()[2]);
  if (failed(aligned))
    return failure();

  // The axis of `x` comes first, and then that of the indices.
  int64_t axis = operands->axis;
  Value x = operands->x;
  Value marks = marksOf(b, aligned->front(), axis, prim::shapeOf(x)[axis]);
  prim::Shape shape = prim::shapeOf(marks);
  Value source = b.unreduce(aligned->back(), axis, shape);
  if (kAdds)
    return plus(b, x, pick(b, source, marks, axis + 1));
  Value order = positions(b, shape, axis + 1, floatThatCounts(b, shape[axis + 1]));
  Value last = b.reduce(prim::Combiner::Max, b.select(marks, order, -1.0), axis + 1);
  Value isLast = compare(b, CmpIPredicate::eq, order, b.unreduce(last, axis + 1, shape));
  return b.select(compare(b, CmpIPredicate::sge, last, 0.0), pick(b, source, isLast, axis + 1), x);
}

static Lowered oneHot(Lowering &b, OneHotOp op) {
  Lowered indices = checkIndices(b, b.operands()[0], op.getClasses(), "class");
  if (failed(indices))
    return failure();
  return b.convert(marksOf(b, *indices, prim::rankOf(*indices), op.getClasses()), b.getI64Type());
}

void addIndexingRules(Rules &rules) {
  rules.add<SelectOp>(select);
  rules.add<IndexSelectOp>(indexSelect);
  rules.add<GatherOp>(gather);
  rules.add<ScatterOp, ScatterAddOp>([](Lowering &b, auto op) { return scatter(b, op); });
  rules.add<OneHotOp>(oneHot);
}

} // namespace smallnn::snn

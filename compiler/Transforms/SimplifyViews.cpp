#include "compiler/Transforms/Simplify.h"

#include "mlir/IR/TypeUtilities.h"

#include <set>

using namespace mlir;

namespace smallnn::simplify {

/// The scalar that `value` repeats, or null.
static Value repeatedScalar(Value value) {
  auto broadcast = value.getDefiningOp<prim::BroadcastOp>();
  return broadcast && broadcast.getAxes().empty() ? broadcast.getInput() : Value();
}

static int64_t sizeAlong(Value value, int64_t axis) { return prim::shapeOf(value)[axis].size(); }

static Value simplifyBroadcast(prim::BroadcastOp op, prim::Builder &b) {
  ArrayRef<int64_t> axes = op.getAxes();
  if (std::ssize(axes) == op.getType().getRank() && llvm::is_sorted(axes))
    return op.getInput();
  auto inner = op.getInput().getDefiningOp<prim::BroadcastOp>();
  if (!inner)
    return {};
  auto composed = llvm::map_to_vector(inner.getAxes(), [&](int64_t axis) { return axes[axis]; });
  return b.broadcast(inner.getInput(), composed, prim::shapeOf(op.getType()));
}

/// The axes whose extent is not 1.
static SmallVector<int64_t> properAxes(ArrayRef<prim::Extent> shape) {
  return llvm::filter_to_vector(llvm::seq(std::ssize(shape)),
                                [&](int64_t axis) { return shape[axis] != 1; });
}

/// A reshape that only adds or drops axes of extent 1 joins a broadcast before it.
static Value reshapeBroadcast(prim::ReshapeOp op, prim::Builder &b) {
  prim::Shape from = prim::shapeOf(op.getInput());
  prim::Shape to = prim::shapeOf(op.getType());
  if (Value scalar = repeatedScalar(op.getInput()))
    return b.broadcast(scalar, {}, to);
  auto broadcast = op.getInput().getDefiningOp<prim::BroadcastOp>();
  SmallVector<int64_t> fromAxes = properAxes(from);
  SmallVector<int64_t> toAxes = properAxes(to);
  if (!broadcast || prim::extentsAt(from, fromAxes) != prim::extentsAt(to, toAxes))
    return {};
  SmallVector<int64_t> axes;
  for (int64_t axis : broadcast.getAxes())
    if (from[axis] != 1)
      axes.push_back(toAxes[llvm::find(fromAxes, axis) - fromAxes.begin()]);
  return b.broadcast(b.reshape(broadcast.getInput(), prim::extentsAt(to, axes)), axes, to);
}

static Value simplifyReshape(prim::ReshapeOp op, prim::Builder &b) {
  if (op.getInput().getType() == op.getType())
    return op.getInput();
  auto inner = op.getInput().getDefiningOp<prim::ReshapeOp>();
  return inner ? b.reshape(inner.getInput(), prim::shapeOf(op.getType())) : Value();
}

static Value simplifySlice(prim::SliceOp op, prim::Builder &b) {
  Value input = op.getInput();
  int64_t axis = op.getAxis();
  int64_t start = op.getStart();
  int64_t size = sizeAlong(op, axis);
  if (input.getType() == op.getType())
    return input;

  if (auto inner = input.getDefiningOp<prim::SliceOp>(); inner && inner.getAxis() == axis)
    return b.slice(inner.getInput(), axis, inner.getStart() + start, size);

  if (auto broadcast = input.getDefiningOp<prim::BroadcastOp>()) {
    ArrayRef<int64_t> axes = broadcast.getAxes();
    Value source = broadcast.getInput();
    if (const int64_t *position = llvm::find(axes, axis); position != axes.end())
      source = b.slice(source, position - axes.begin(), start, size);
    return b.broadcast(source, axes, prim::shapeOf(op.getType()));
  }

  if (auto concat = input.getDefiningOp<prim::ConcatOp>(); concat && concat.getAxis() == axis) {
    for (Value piece : concat.getInputs()) {
      if (start >= 0 && start + size <= sizeAlong(piece, axis))
        return b.slice(piece, axis, start, size);
      start -= sizeAlong(piece, axis);
    }
  }
  return {};
}

static Value simplifyConcat(prim::ConcatOp op, prim::Builder &) {
  return op.getInputs().size() == 1 ? op.getInputs().front() : Value();
}

static bool isPadded(prim::ConcatOp concat) {
  return concat && concat->hasOneUse() &&
         llvm::any_of(concat.getInputs(), [](Value piece) { return splatValue(piece) == 0; });
}

/// The gradients of a tensor's slices are padded with zeros and summed. Summing them piece by piece
/// lets the zeros drop out.
static Value addPiecewise(arith::AddFOp op, prim::Builder &b) {
  auto lhs = op.getLhs().getDefiningOp<prim::ConcatOp>();
  auto rhs = op.getRhs().getDefiningOp<prim::ConcatOp>();
  if (!isPadded(lhs) || !isPadded(rhs) || lhs.getAxis() != rhs.getAxis())
    return {};
  int64_t axis = lhs.getAxis();
  std::set<int64_t> ends;
  for (prim::ConcatOp concat : {lhs, rhs}) {
    int64_t end = 0;
    for (Value piece : concat.getInputs())
      ends.insert(end += sizeAlong(piece, axis));
  }
  SmallVector<Value> pieces;
  int64_t start = 0;
  for (int64_t end : ends) {
    Value left = b.slice(lhs, axis, start, end - start);
    pieces.push_back(b.add(left, b.slice(rhs, axis, start, end - start)));
    start = end;
  }
  return b.concat(pieces, axis);
}

static Value reduceNothing(prim::ReduceOp op, prim::Builder &b) {
  if (!properAxes(prim::extentsAt(prim::shapeOf(op.getInput()), op.getAxes())).empty())
    return {};
  return b.reshape(op.getInput(), prim::shapeOf(op.getType()));
}

/// Reduces the broadcast's input. Along an axis that the broadcast added, a sum is a product.
static Value reduceBeforeBroadcast(prim::ReduceOp op, prim::Builder &b) {
  auto broadcast = op.getInput().getDefiningOp<prim::BroadcastOp>();
  if (!broadcast)
    return {};
  prim::Shape shape = prim::shapeOf(broadcast.getType());
  SmallVector<int64_t> kept = prim::otherAxes(op.getAxes(), std::ssize(shape));
  SmallVector<int64_t> inputAxes;
  SmallVector<int64_t> resultAxes;
  for (auto [inputAxis, axis] : llvm::enumerate(broadcast.getAxes())) {
    if (int64_t *position = llvm::find(kept, axis); position != kept.end())
      resultAxes.push_back(position - kept.begin());
    else
      inputAxes.push_back(static_cast<int64_t>(inputAxis));
  }
  Value result = b.reduce(op.getCombiner(), broadcast.getInput(), inputAxes);
  if (op.getCombiner() == prim::Combiner::Sum) {
    auto repeated = llvm::filter_to_vector(
        op.getAxes(), [&](int64_t axis) { return !llvm::is_contained(broadcast.getAxes(), axis); });
    result = b.mul(result,
                   b.countElements(prim::extentsAt(shape, repeated), getElementTypeOrSelf(result)));
  }
  return b.broadcast(result, resultAxes, prim::shapeOf(op.getType()));
}

void addViewRules(RewritePatternSet &patterns) {
  addRules(patterns, simplifyBroadcast, simplifyReshape, reshapeBroadcast, simplifySlice,
           simplifyConcat, addPiecewise, reduceNothing, reduceBeforeBroadcast);
}

} // namespace smallnn::simplify

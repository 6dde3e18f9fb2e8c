#include "compiler/Transforms/Simplify.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <map>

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
  if (DenseElementsAttr values;
      matchPattern(op.getInput(), m_Constant(&values)) && !values.isSplat())
    return arith::ConstantOp::create(b, values.reshape(op.getType()));
  auto inner = op.getInput().getDefiningOp<prim::ReshapeOp>();
  return inner ? b.reshape(inner.getInput(), prim::shapeOf(op.getType())) : Value();
}

/// The tensor that `value` only splits axes of, or null.
static Value unsplit(Value value) {
  auto reshape = value.getDefiningOp<prim::ReshapeOp>();
  return reshape && prim::mergesAxes(prim::shapeOf(value), prim::shapeOf(reshape.getInput()))
             ? reshape.getInput()
             : Value();
}

/// Whether `value` is a broadcast that varies only along leading axes which `merged` has too.
static bool repeatsAlongMerged(Value value, ArrayRef<prim::Extent> merged) {
  auto broadcast = value.getDefiningOp<prim::BroadcastOp>();
  prim::Shape shape = prim::shapeOf(value);
  int64_t shared = std::ranges::mismatch(shape, merged).in1 - shape.begin();
  return broadcast &&
         llvm::all_of(broadcast.getAxes(), [&](int64_t axis) { return axis < shared; });
}

/// Whether `value` can be had in the shape `merged` with no copy.
static bool mergesFreely(Value value, ArrayRef<prim::Extent> merged, int depth) {
  if (Value whole = unsplit(value))
    return llvm::equal(prim::shapeOf(whole), merged);
  Operation *op = value.getDefiningOp();
  if (repeatsAlongMerged(value, merged) || isa_and_present<prim::ReadOp>(op))
    return true;
  return op && depth > 0 && op->hasTrait<OpTrait::Elementwise>() && op->hasOneUse() &&
         llvm::all_of(op->getOperands(),
                      [&](Value x) { return mergesFreely(x, merged, depth - 1); });
}

static Value computeMerged(Operation *op, ArrayRef<prim::Extent> merged, prim::Builder &b) {
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) {
    Operation *source = x.getDefiningOp();
    if (auto broadcast = dyn_cast<prim::BroadcastOp>(source))
      return b.broadcast(broadcast.getInput(), broadcast.getAxes(), merged);
    return source->hasTrait<OpTrait::Elementwise>() ? computeMerged(source, merged, b)
                                                    : b.reshape(x, merged);
  });
  return b.cloneAs(op, operands, merged);
}

/// Splits axes after an elementwise op, where that costs nothing. A weight that is used as a matrix
/// is then updated as one too, in long loops.
static Value splitAfterwards(Operation *op, prim::Builder &b) {
  constexpr int kDepth = 3;
  if (!op->hasTrait<OpTrait::Elementwise>())
    return {};
  auto split = llvm::find_if(op->getOperands(), unsplit);
  if (split == op->operand_end())
    return {};
  prim::Shape merged = prim::shapeOf(unsplit(*split));
  if (!llvm::all_of(op->getOperands(), [&](Value x) { return mergesFreely(x, merged, kDepth); }))
    return {};
  return b.reshape(computeMerged(op, merged, b), prim::shapeOf(*split));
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

/// The concat that gives `value`, if it pads something with zeros and has no other use.
static prim::ConcatOp asPadded(Value value) {
  auto concat = value.getDefiningOp<prim::ConcatOp>();
  bool pads = concat && concat->hasOneUse() &&
              llvm::any_of(concat.getInputs(), [](Value piece) { return splatValue(piece) == 0; });
  return pads ? concat : nullptr;
}

/// Splits `rest + padded` in two. Any other op gives nulls.
static std::pair<Value, prim::ConcatOp> splitPaddedSum(Operation *op) {
  if (auto sum = dyn_cast_if_present<arith::AddFOp>(op)) {
    if (prim::ConcatOp padded = asPadded(sum.getRhs()))
      return {sum.getLhs(), padded};
    if (prim::ConcatOp padded = asPadded(sum.getLhs()))
      return {sum.getRhs(), padded};
  }
  return {};
}

/// The sum of padded tensors as one concat, or null if two of their pieces overlap only in part.
static Value overlay(ArrayRef<prim::ConcatOp> terms, prim::Builder &b) {
  prim::ConcatOp first = terms.front();
  int64_t axis = first.getAxis();
  std::map<std::pair<int64_t, int64_t>, SmallVector<Value, 1>> ranges;
  for (prim::ConcatOp term : terms) {
    int64_t start = 0;
    for (Value piece : term.getInputs()) {
      int64_t end = start + sizeAlong(piece, axis);
      if (splatValue(piece) != 0)
        ranges[{start, end}].push_back(piece);
      start = end;
    }
  }
  auto overlap = [](auto &left, auto &right) { return left.first.second > right.first.first; };
  if (std::ranges::adjacent_find(ranges, overlap) != ranges.end())
    return {};

  SmallVector<Value> pieces;
  int64_t filled = 0;
  for (const auto &[range, addends] : ranges) {
    if (range.first > filled)
      pieces.push_back(b.zerosAlong(first, axis, range.first - filled));
    pieces.push_back(llvm::accumulate(llvm::drop_begin(addends), addends.front(),
                                      [&](Value x, Value y) { return b.add(x, y); }));
    filled = range.second;
  }
  if (int64_t left = sizeAlong(first, axis) - filled; left > 0)
    pieces.push_back(b.zerosAlong(first, axis, left));
  return b.concat(pieces, axis);
}

/// The gradients of a tensor's slices are padded with zeros and summed in a chain. Taking the whole
/// chain at once, from its end, keeps the cost linear in the number of slices.
static Value joinPaddedSum(arith::AddFOp op, prim::Builder &b) {
  auto [rest, last] = splitPaddedSum(op);
  if (!last)
    return {};
  auto matches = [&](prim::ConcatOp padded) {
    return padded && padded.getAxis() == last.getAxis();
  };
  if (op->hasOneUse() && matches(splitPaddedSum(*op->user_begin()).second))
    return {};

  SmallVector<prim::ConcatOp> terms = {last};
  while (rest && rest.hasOneUse()) {
    auto [earlier, padded] = splitPaddedSum(rest.getDefiningOp());
    if (!padded)
      padded = asPadded(rest);
    if (!matches(padded))
      break;
    terms.push_back(padded);
    rest = earlier;
  }
  Value joined = terms.size() > 1 ? overlay(terms, b) : Value();
  return joined && rest ? b.add(rest, joined) : joined;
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
  addRules(patterns, simplifyBroadcast, simplifyReshape, reshapeBroadcast, splitAfterwards,
           simplifySlice, simplifyConcat, joinPaddedSum, reduceNothing, reduceBeforeBroadcast);
}

} // namespace smallnn::simplify

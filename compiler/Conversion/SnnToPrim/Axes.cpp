// Ops that rearrange elements.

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

namespace {

/// The positions that `start:end:step` takes from a static axis.
struct Range {
  int64_t axis;
  int64_t start;
  int64_t count;
  int64_t step;

  int64_t span() const { return (count - 1) * step + 1; }
};

} // namespace

static FailureOr<Range> resolveRange(Lowering &b, auto op) {
  Value x = b.operands()[0];
  FailureOr<int64_t> axis = b.resolveStaticAxis(x, op.getAxis());
  if (failed(axis))
    return failure();
  int64_t size = prim::shapeOf(x)[*axis].size();
  auto resolve = [&](int64_t position) { return position < 0 ? position + size : position; };
  int64_t start = resolve(op.getStart());
  int64_t end = resolve(op.getEnd().value_or(size));
  if (start < 0 || start >= end || end > size)
    return b.error() << "cannot take " << op.getStart() << ':' << op.getEnd().value_or(size)
                     << " from an axis of size " << size;
  int64_t step = std::min<int64_t>(op.getStep(), size);
  return Range{*axis, start, llvm::divideCeilSigned(end - start, step), step};
}

static Lowered slice(Lowering &b, SliceOp op) {
  FailureOr<Range> range = resolveRange(b, op);
  if (failed(range))
    return failure();
  Value run = b.slice(b.operands()[0], range->axis, range->start, range->span());
  if (range->span() == range->count)
    return run;
  return splitAxis(b, b.window(run, range->axis, 1, range->step, 1), range->axis + 1, {});
}

static Lowered replaceSlice(Lowering &b, ReplaceSliceOp op) {
  FailureOr<Range> range = resolveRange(b, op);
  if (failed(range))
    return failure();
  auto [axis, start, count, step] = *range;
  Value x = b.operands()[0];
  prim::Shape shape = prim::shapeOf(x);
  Lowered fresh = b.fit("a value", b.operands()[1], x, replaceAxis(shape, axis, {count}));
  if (failed(fresh))
    return failure();
  if (range->span() != count) {
    // Each new element fills a whole step, and then only the first place of each is taken.
    Value filled = b.unreduce(*fresh, axis + 1, replaceAxis(shape, axis, {count, step}));
    filled = b.slice(mergeAxes(b, filled, axis), axis, 0, range->span());
    Value phase = b.apply<arith::RemSIOp>(positions(b, {range->span()}, 0, b.getI32Type()),
                                          static_cast<double>(step));
    Value isNew = b.compare(arith::CmpIPredicate::eq, phase, 0.0);
    fresh = b.select(b.broadcast(isNew, axis, prim::shapeOf(filled)), filled,
                     b.slice(x, axis, start, range->span()));
  }
  Values pieces;
  if (start > 0)
    pieces.push_back(b.slice(x, axis, 0, start));
  pieces.push_back(*fresh);
  if (int64_t end = start + range->span(); end < shape[axis].size())
    pieces.push_back(b.slice(x, axis, end, shape[axis].size() - end));
  return b.concat(pieces, axis);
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

static Lowered transpose(Lowering &b, TransposeOp op) {
  Value x = b.operands()[0];
  Axes swapped = axesOf(x);
  if (!op.getAxes()) {
    if (failed(b.resolveAxis(x, -2)))
      return failure();
    std::swap(swapped.end()[-2], swapped.back());
  }
  FailureOr<Axes> order = b.resolveAxes(x, op.getAxes().value_or(swapped));
  if (failed(order))
    return failure();
  prim::Shape from = prim::shapeOf(x);
  if (order->size() != from.size())
    return b.error() << "names " << order->size() << " of the " << from.size() << " axes of "
                     << spellType(x);
  return permute(b, x, *order);
}

static Lowered expandTo(Lowering &b, ExpandOp op) {
  Value x = b.operands()[0];
  auto [shape, keptAxis] = op.getShape();
  if (keptAxis) {
    FailureOr<int64_t> own = b.resolveAxis(x, static_cast<int64_t>(*keptAxis) - std::ssize(shape));
    if (failed(own))
      return failure();
    shape[*keptAxis] = prim::shapeOf(x)[*own];
  }
  return b.fit("a tensor", x, x, shape);
}

static Lowered tile(Lowering &b, TileOp op) {
  Value x = b.operands()[0];
  SmallVector<int64_t> repeats = op.getRepeats();
  prim::Shape shape = prim::shapeOf(x);
  shape.insert(shape.begin(), std::max(repeats.size(), shape.size()) - shape.size(), 1);
  x = b.reshape(x, shape);
  for (auto [axis, count] :
       llvm::zip(llvm::reverse(llvm::seq(prim::rankOf(x))), llvm::reverse(repeats))) {
    if (count == 1)
      continue;
    shape = prim::shapeOf(x);
    shape.insert(shape.begin() + axis, count);
    if (failed(b.resolveStaticAxis(x, axis)) || failed(checkElements(b.getLoc(), shape)))
      return failure();
    x = mergeAxes(b, b.unreduce(x, axis, shape), axis);
  }
  return x;
}

static Lowered flip(Lowering &b, FlipOp op) {
  Value x = b.operands()[0];
  FailureOr<Axes> axes = b.resolveAxes(x, op.getAxes());
  if (failed(axes))
    return failure();
  for (int64_t axis : *axes) {
    if (failed(b.resolveStaticAxis(x, axis)))
      return failure();
    x = b.reverse(x, axis);
  }
  return x;
}

static Lowered roll(Lowering &b, RollOp op) {
  Value x = b.operands()[0];
  FailureOr<int64_t> axis = b.resolveStaticAxis(x, op.getAxis());
  if (failed(axis))
    return failure();
  int64_t size = prim::shapeOf(x)[*axis].size();
  int64_t shift = llvm::mod(op.getShift(), size);
  if (shift == 0)
    return x;
  return b.concat({b.slice(x, *axis, size - shift, shift), b.slice(x, *axis, 0, size - shift)},
                  *axis);
}

/// The `width` elements that a mode other than `constant` puts at one end of an axis.
static Value marginOf(Lowering &b, Value x, int64_t axis, StringRef mode, int64_t width,
                      bool atEnd) {
  prim::Shape shape = prim::shapeOf(x);
  int64_t size = shape[axis].size();
  if (mode == "replicate")
    return b.unreduce(sliceAt(b, x, axis, atEnd ? size - 1 : 0), axis,
                      replaceAxis(shape, axis, {width}));
  if (mode == "reflect")
    return b.reverse(b.slice(x, axis, atEnd ? size - 1 - width : 1, width), axis);
  return b.slice(x, axis, atEnd ? 0 : size - width, width);
}

static Lowered padWithOwnElements(Lowering &b, Value x, int64_t axis, StringRef mode,
                                  int64_t before, int64_t after) {
  auto cut = [&](Value z) {
    return padWith(b, z, axis, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0), 0.0);
  };
  // As in PyTorch, the circle is of what is kept, while the other modes see all elements.
  bool cutsFirst = mode == "circular";
  x = cutsFirst ? cut(x) : x;
  int64_t size = prim::shapeOf(x)[axis].size();
  if (int64_t width = std::max(before, after);
      mode != "replicate" && width > (cutsFirst ? size : size - 1))
    return b.error() << "cannot take a " << mode << " margin of " << width
                     << " from an axis of size " << size;
  Values pieces = {x};
  if (before > 0)
    pieces.insert(pieces.begin(), marginOf(b, x, axis, mode, before, false));
  if (after > 0)
    pieces.push_back(marginOf(b, x, axis, mode, after, true));
  x = b.concat(pieces, axis);
  return cutsFirst ? x : cut(x);
}

static Lowered pad(Lowering &b, PadOp op) {
  Lowered x = b.operands()[0];
  SmallVector<int64_t> widths = op.getWidths();
  if (widths.size() % 2 != 0)
    return b.error() << "needs two widths for each axis, but has " << widths.size();
  Lowered filler = b.scalarSetting("value", op.getValue(), getElementTypeOrSelf(*x));
  if (failed(filler))
    return failure();
  for (int64_t pair = 0; 2 * pair < std::ssize(widths) && succeeded(x); ++pair) {
    auto [before, after] = std::pair(widths[2 * pair], widths[2 * pair + 1]);
    if (before == 0 && after == 0)
      continue;
    FailureOr<int64_t> axis = b.resolveStaticAxis(*x, -1 - pair);
    if (failed(axis))
      return failure();
    if (int64_t size = prim::shapeOf(*x)[*axis].size(); size + before + after < 1)
      return b.error() << "cuts away all of an axis of size " << size;
    x = op.getMode() == "constant" ? padWith(b, *x, *axis, before, after, *filler)
                                   : padWithOwnElements(b, *x, *axis, op.getMode(), before, after);
  }
  return x;
}

void addAxisRules(Rules &rules) {
  rules.add<ConcatOp>(concat);
  rules.add<SliceOp>(slice);
  rules.add<ReshapeOp>(reshape);
  rules.add<TransposeOp>(transpose);
  rules.add<ReplaceSliceOp>(replaceSlice);
  rules.add<ExpandOp>(expandTo);
  rules.add<TileOp>(tile);
  rules.add<FlipOp>(flip);
  rules.add<RollOp>(roll);
  rules.add<PadOp>(pad);
}

} // namespace smallnn::snn

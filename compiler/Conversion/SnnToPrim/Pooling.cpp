// Pooling, as reductions of windows.

#include "compiler/Conversion/SnnToPrim/Windows.h"
#include "dialects/Snn/Limits.h"

using namespace mlir;

namespace smallnn::snn {

/// Sets the padding after an axis of `length` to what the last window needs.
static void fitLastWindow(Sliding &sliding, int64_t length, bool roundsUp) {
  int64_t slack = length + 2 * sliding.before - sliding.span();
  int64_t last = roundsUp ? llvm::divideCeilSigned(slack, sliding.stride)
                          : llvm::divideFloorSigned(slack, sliding.stride);
  // A window must start before the padding at the end.
  if (last * sliding.stride >= length + sliding.before)
    --last;
  int64_t reach = last * sliding.stride + sliding.span() - sliding.before;
  sliding.after = last < 0 ? sliding.before : std::max<int64_t>(reach - length, 0);
}

/// What `avg_pool` multiplies each window's sum by: a scalar if all are alike.
static Value sharesOfWindows(Lowering &b, AvgPoolOp op, Value x, Value sums,
                             const Geometry &geometry) {
  Literal shares = {.numbers = {1.0 / static_cast<double>(op.getDivisorOverride().value_or(1))}};
  for (auto [axis, sliding] : llvm::zip_equal(axesOf(x, kFirstSpatial), geometry)) {
    int64_t margin = op.getCountIncludePad() ? sliding.before : 0;
    int64_t end = prim::shapeOf(x)[axis].size() + margin;
    shares.shape.push_back(prim::shapeOf(sums)[axis]);
    for (double share : std::exchange(shares.numbers, {})) {
      for (int64_t window : llvm::seq(shares.shape.back().size())) {
        int64_t start = window * sliding.stride - sliding.before;
        int64_t count = std::min(start + sliding.size, end) - std::max(start, -margin);
        shares.numbers.push_back(op.getDivisorOverride() ? share
                                                         : share / static_cast<double>(count));
      }
    }
  }
  if (llvm::all_equal(shares.numbers))
    shares = {.numbers = {shares.numbers.front()}};
  return *materialize(b, op, shares, prim::tensorType(shares.shape, getElementTypeOrSelf(x)));
}

/// Fills the padding before an axis with copies of the first real element of each window that
/// reads it. A filler would come first in a tie with -inf, and so take the gradient.
static Value padWithFirstElements(Lowering &b, Value x, int64_t axis, Sliding &sliding) {
  int64_t width = std::exchange(sliding.before, 0);
  if (width == 0)
    return x;
  int64_t period = sliding.dilation;
  Value firsts = padWith(b, x, axis, 0, period - prim::shapeOf(x)[axis].size(), -kInfinity);
  int64_t repeats = llvm::divideCeilSigned(width, period);
  prim::Shape shape = replaceAxis(prim::shapeOf(x), axis, {repeats, period});
  Value repeated = mergeAxes(b, b.unreduce(firsts, axis, shape), axis);
  return b.concat({b.slice(repeated, axis, repeats * period - width, width), x}, axis);
}

template <typename Op>
static Lowered pool(Lowering &b, Op op) {
  constexpr bool kIsMax = std::is_same_v<Op, MaxPoolOp>;
  Lowered x = spatialInput(b);
  if (failed(x) || failed(requireStaticAxes(b, *x, kFirstSpatial)))
    return failure();
  SmallVector<Size> sizes = {{"kernel", op.getKernel(), &Sliding::size},
                             {"stride", op.getStride().value_or(op.getKernel()), &Sliding::stride},
                             {"padding", op.getPadding(), &Sliding::before}};
  if constexpr (kIsMax)
    sizes.push_back({"dilation", op.getDilation(), &Sliding::dilation});
  FailureOr<Geometry> geometry = readGeometry(b, *x, sizes);
  if (failed(geometry))
    return failure();

  Axes places;
  for (auto [axis, sliding] : llvm::zip_equal(axesOf(*x, kFirstSpatial), *geometry)) {
    if (sliding.before > sliding.size / 2)
      return b.error() << "has a padding of " << sliding.before << ", over half its kernel of "
                       << sliding.size;
    fitLastWindow(sliding, prim::shapeOf(*x)[axis].size(), op.getCeilMode());
    if constexpr (kIsMax)
      x = padWithFirstElements(b, *x, axis, sliding);
    places.push_back(axis + std::ssize(places) + 1);
  }
  Lowered windows = takeWindows(b, *x, *geometry, kIsMax ? -kInfinity : 0);
  if (failed(windows))
    return failure();
  if constexpr (kIsMax) {
    return b.reduce(prim::Combiner::Max, *windows, places, /*first=*/true);
  } else {
    Value sums = b.reduce(prim::Combiner::Sum, *windows, places);
    return b.mul(sums, expand(b, sharesOfWindows(b, op, *x, sums, *geometry), prim::shapeOf(sums)));
  }
}

template <typename Op>
static Lowered adaptivePool(Lowering &b, Op op) {
  auto reduce = [&](Value z, int64_t axis) {
    return std::is_same_v<Op, AdaptiveMaxPoolOp>
               ? b.reduce(prim::Combiner::Max, z, axis, /*first=*/true)
               : mean(b, z, axis);
  };
  Lowered input = spatialInput(b);
  if (failed(input))
    return failure();
  FailureOr<Geometry> geometry = readGeometry(b, *input, {{"size", op.getSize(), &Sliding::size}});
  if (failed(geometry))
    return failure();

  // Going from the last axis makes the winner of a tie the first in C order.
  Value x = *input;
  for (int64_t axis : llvm::reverse(llvm::seq(kFirstSpatial, prim::rankOf(x)))) {
    int64_t count = (*geometry)[axis - kFirstSpatial].size;
    if (count == 1) {
      x = insertAxis(b, reduce(x, axis), axis);
      continue;
    }
    if (failed(b.resolveStaticAxis(x, axis)))
      return failure();
    int64_t length = prim::shapeOf(x)[axis].size();
    if (length % count == 0) {
      x = reduce(splitAxis(b, x, axis, {count, length / count}), axis + 1);
      continue;
    }
    if (std::cmp_greater(count, kMaxOperands))
      return b.error() << "has " << count << " windows of uneven sizes, but the limit is "
                       << kMaxOperands;
    auto pieces = llvm::map_to_vector(llvm::seq(count), [&](int64_t window) {
      int64_t start = window * length / count;
      int64_t end = llvm::divideCeilSigned((window + 1) * length, count);
      return insertAxis(b, reduce(b.slice(x, axis, start, end - start), axis), axis);
    });
    x = b.concat(pieces, axis);
  }
  return x;
}

void addPoolingRules(Rules &rules) {
  rules.add<MaxPoolOp, AvgPoolOp>([](Lowering &b, auto op) { return pool(b, op); });
  rules.add<AdaptiveMaxPoolOp, AdaptiveAvgPoolOp>(
      [](Lowering &b, auto op) { return adaptivePool(b, op); });
}

} // namespace smallnn::snn

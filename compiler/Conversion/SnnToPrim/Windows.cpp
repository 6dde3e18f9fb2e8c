#include "compiler/Conversion/SnnToPrim/Windows.h"

#include "dialects/Snn/Limits.h"

using namespace mlir;

namespace smallnn::snn {

Lowered spatialInput(Lowering &b) {
  Lowered x = b.require(b.operands()[0]);
  if (succeeded(x) && prim::rankOf(*x) != 3 && prim::rankOf(*x) != 4)
    return b.error() << "needs [batch, channels] and one or two more axes, but got "
                     << spellType(*x);
  return x;
}

FailureOr<Geometry> readGeometry(Lowering &b, Value x, ArrayRef<Size> sizes) {
  Geometry geometry(prim::rankOf(x) - kFirstSpatial);
  for (const auto &[key, numbers, field] : sizes) {
    if (numbers.size() != 1 && numbers.size() != geometry.size())
      return b.error() << "has " << numbers.size() << " sizes in `" << key << "` for "
                       << spellType(x);
    if (*llvm::max_element(numbers) > kMaxElements)
      return b.error() << "has a size in `" << key << "` over the limit of " << kMaxElements;
    for (auto [axis, sliding] : llvm::enumerate(geometry))
      sliding.*field = numbers[axis % numbers.size()];
  }
  return geometry;
}

LogicalResult requireStaticAxes(Lowering &b, Value x, int64_t first) {
  auto isStatic = [&](int64_t axis) { return succeeded(b.resolveStaticAxis(x, axis)); };
  return success(llvm::all_of(axesOf(x, first), isStatic));
}

Lowered takeWindows(Lowering &b, Value x, const Geometry &geometry, double filler) {
  int64_t first = prim::rankOf(x) - std::ssize(geometry);
  for (auto [axis, sliding] : llvm::zip_equal(axesOf(x, first), geometry)) {
    x = padWith(b, x, axis, sliding.before, sliding.after, filler);
    if (failed(checkLimits(b.getLoc(), prim::shapeOf(x))))
      return failure();
    if (int64_t length = prim::shapeOf(x)[axis].size(); length < sliding.span())
      return b.error() << "has a window that spans " << sliding.span()
                       << ", but the padded axis has size " << length;
  }
  for (auto [index, sliding] : llvm::enumerate(geometry))
    x = b.window(x, first + 2 * static_cast<int64_t>(index), sliding.size, sliding.stride,
                 sliding.dilation);
  return x;
}

} // namespace smallnn::snn

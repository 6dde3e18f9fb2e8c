#include "compiler/Conversion/SnnToPrim/Views.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn::snn {

Axes axesOf(Value x, int64_t first) { return llvm::to_vector(llvm::seq(first, prim::rankOf(x))); }

prim::Shape replaceAxis(ArrayRef<prim::Extent> shape, int64_t axis,
                        ArrayRef<prim::Extent> extents) {
  prim::Shape result(shape);
  result.insert(result.erase(result.begin() + axis), extents.begin(), extents.end());
  return result;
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

Value permute(prim::Builder &b, Value x, ArrayRef<int64_t> order) {
  Axes destinations(order.size());
  for (auto [destination, axis] : llvm::enumerate(order))
    destinations[axis] = static_cast<int64_t>(destination);
  return b.broadcast(x, destinations, prim::extentsAt(prim::shapeOf(x), order));
}

Value moveAxis(prim::Builder &b, Value x, int64_t from, int64_t to) {
  Axes order = prim::otherAxes(from, prim::rankOf(x));
  order.insert(order.begin() + to, from);
  return permute(b, x, order);
}

Value splitAxis(prim::Builder &b, Value x, int64_t axis, ArrayRef<prim::Extent> extents) {
  return b.reshape(x, replaceAxis(prim::shapeOf(x), axis, extents));
}

Value mergeAxes(prim::Builder &b, Value x, int64_t axis) {
  prim::Shape shape = prim::shapeOf(x);
  shape[axis + 1] = shape[axis].size() * shape[axis + 1].size();
  return b.reshape(x, replaceAxis(shape, axis, {}));
}

Value insertAxis(prim::Builder &b, Value x, int64_t axis) {
  prim::Shape shape = prim::shapeOf(x);
  shape.insert(shape.begin() + axis, 1);
  return b.reshape(x, shape);
}

Value sliceAt(prim::Builder &b, Value x, int64_t axis, int64_t index) {
  return splitAxis(b, b.slice(x, axis, index, 1), axis, {});
}

Value padWith(prim::Builder &b, Value x, int64_t axis, int64_t before, int64_t after,
              prim::Builder::Operand filler) {
  prim::Shape shape = prim::shapeOf(x);
  auto margin = [&](int64_t width) {
    prim::Shape piece = replaceAxis(shape, axis, {width});
    return filler.value ? b.broadcast(filler.value, {}, piece)
                        : b.splat(filler.number, prim::tensorType(piece, getElementTypeOrSelf(x)));
  };
  int64_t start = std::max<int64_t>(-before, 0);
  int64_t kept = shape[axis].size() - start + std::min<int64_t>(after, 0);
  if (kept <= 0)
    return margin(shape[axis].size() + before + after);
  SmallVector<Value> pieces;
  if (before > 0)
    pieces.push_back(margin(before));
  pieces.push_back(b.slice(x, axis, start, kept));
  if (after > 0)
    pieces.push_back(margin(after));
  return b.concat(pieces, axis);
}

Value positions(prim::Builder &b, ArrayRef<prim::Extent> shape, int64_t axis, Type element) {
  Type integer = isa<IntegerType>(element) ? element : b.getI32Type();
  Value iota = prim::IotaOp::create(b, prim::tensorType(shape[axis], integer));
  return b.broadcast(b.convert(iota, element), axis, shape);
}

} // namespace smallnn::snn

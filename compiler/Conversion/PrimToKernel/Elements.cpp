#include "compiler/Conversion/PrimToKernel/Elements.h"

#include "dialects/Prim/PrimOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace smallnn::lowering {

using prim::Extent;
using prim::shapeOf;

Element unreshape(ArrayRef<AffineExpr> element, ArrayRef<Extent> to, ArrayRef<Extent> from,
                  MLIRContext *context) {
  AffineExpr zero = getAffineConstantExpr(0, context);
  SmallVector<AffineExpr> indices = squeeze(element, to);
  SmallVector<Extent> extents = squeeze(to);
  Element source(from.size(), zero);
  size_t next = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1)
      continue;
    if (!from[axis].isStatic()) {
      source[axis] = indices[next++];
      continue;
    }
    // The shortest runs of axes with equal sizes regroup among themselves alone.
    size_t first = axis;
    int64_t fromSize = from[axis].size();
    int64_t toSize = 1;
    AffineExpr linear = zero;
    while (toSize != fromSize) {
      if (fromSize < toSize) {
        fromSize *= from[++axis].size();
        continue;
      }
      linear = linear * extents[next].size() + indices[next];
      toSize *= extents[next++].size();
    }
    for (size_t inner = axis; inner > first; --inner) {
      source[inner] = linear % from[inner].size();
      linear = linear.floorDiv(from[inner].size());
    }
    source[first] = linear;
  }
  return source;
}

Element unview(Operation *view, Element element) {
  TypeSwitch<Operation *>(view)
      .Case([&](prim::BroadcastOp op) {
        element = llvm::map_to_vector(op.getAxes(), [&](int64_t axis) { return element[axis]; });
      })
      .Case([&](prim::ReshapeOp op) {
        element =
            unreshape(element, shapeOf(op.getType()), shapeOf(op.getInput()), op.getContext());
      })
      .Case(
          [&](prim::SliceOp op) { element[op.getAxis()] = element[op.getAxis()] + op.getStart(); })
      .Case([&](prim::ReverseOp op) {
        element[op.getAxis()] = op.getType().getDimSize(op.getAxis()) - 1 - element[op.getAxis()];
      })
      .Case([&](prim::WindowOp op) { element = unwindow(element, op); });
  return element;
}

} // namespace smallnn::lowering

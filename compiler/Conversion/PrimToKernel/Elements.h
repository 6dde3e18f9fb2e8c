// Index arithmetic on a tensor's elements.
#ifndef SMALLNN_COMPILER_CONVERSION_PRIMTOKERNEL_ELEMENTS_H
#define SMALLNN_COMPILER_CONVERSION_PRIMTOKERNEL_ELEMENTS_H

#include "dialects/Prim/Shape.h"
#include "mlir/IR/AffineExpr.h"

namespace smallnn::lowering {

/// One element of a tensor, as functions of the loop variables.
using Element = llvm::SmallVector<mlir::AffineExpr>;

/// Loops and buffers leave out axes of size one, so that `[rows, 1]` fuses with `[rows]`.
template <typename T>
llvm::SmallVector<T> squeeze(llvm::ArrayRef<T> items, llvm::ArrayRef<prim::Extent> shape) {
  llvm::SmallVector<T> kept;
  for (auto [item, extent] : llvm::zip_equal(items, shape))
    if (extent != 1)
      kept.push_back(item);
  return kept;
}

inline llvm::SmallVector<prim::Extent> squeeze(llvm::ArrayRef<prim::Extent> shape) {
  return squeeze(shape, shape);
}

/// The element of a tensor of shape `from` that a reshape to `to` puts at `element`.
Element unreshape(llvm::ArrayRef<mlir::AffineExpr> element, llvm::ArrayRef<prim::Extent> to,
                  llvm::ArrayRef<prim::Extent> from, mlir::MLIRContext *context);

/// The element of the whole that an element of its windows lies at.
Element unwindow(Element element, auto op) {
  mlir::AffineExpr place = element[op.getAxis() + 1] * op.getDilation();
  element.erase(element.begin() + op.getAxis() + 1);
  element[op.getAxis()] = element[op.getAxis()] * op.getStride() + place;
  return element;
}

/// The element of a view's input that is `element` of the view.
Element unview(mlir::Operation *view, Element element);

} // namespace smallnn::lowering

#endif

// Rearrangements that several decompositions share. Their callers have checked the shapes.
#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_VIEWS_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_VIEWS_H

#include "dialects/Prim/Builder.h"

namespace smallnn::snn {

using Axes = llvm::SmallVector<int64_t>;

/// The axes of `x` from `first` on.
Axes axesOf(mlir::Value x, int64_t first = 0);
/// `shape` with `extents` in place of one axis.
prim::Shape replaceAxis(llvm::ArrayRef<prim::Extent> shape, int64_t axis,
                        llvm::ArrayRef<prim::Extent> extents);

/// Broadcasts as NumPy does, to a shape that `x` is known to fit.
mlir::Value expand(prim::Builder &b, mlir::Value x, llvm::ArrayRef<prim::Extent> shape);
/// Makes axis `order[i]` of `x` axis `i`.
mlir::Value permute(prim::Builder &b, mlir::Value x, llvm::ArrayRef<int64_t> order);
mlir::Value moveAxis(prim::Builder &b, mlir::Value x, int64_t from, int64_t to);
/// Splits one axis into `extents`. None removes an axis of size 1.
mlir::Value splitAxis(prim::Builder &b, mlir::Value x, int64_t axis,
                      llvm::ArrayRef<prim::Extent> extents);
/// Merges a static axis with the next.
mlir::Value mergeAxes(prim::Builder &b, mlir::Value x, int64_t axis);
mlir::Value insertAxis(prim::Builder &b, mlir::Value x, int64_t axis);
/// One position of a static axis, without that axis.
mlir::Value sliceAt(prim::Builder &b, mlir::Value x, int64_t axis, int64_t index);
/// Extends a static axis with a scalar. A negative width cuts.
mlir::Value padWith(prim::Builder &b, mlir::Value x, int64_t axis, int64_t before, int64_t after,
                    prim::Builder::Operand filler);
/// A tensor of `shape` that holds each element's position along `axis`.
mlir::Value positions(prim::Builder &b, llvm::ArrayRef<prim::Extent> shape, int64_t axis,
                      mlir::Type element);

} // namespace smallnn::snn

#endif

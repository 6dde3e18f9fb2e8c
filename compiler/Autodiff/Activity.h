#ifndef SMALLNN_COMPILER_AUTODIFF_ACTIVITY_H
#define SMALLNN_COMPILER_AUTODIFF_ACTIVITY_H

#include "dialects/Prim/PrimOps.h"
#include "llvm/ADT/DenseSet.h"

namespace smallnn::autodiff {

/// The values on a differentiable path from one of `grad`'s inputs to its output. Only these need
/// a gradient.
llvm::DenseSet<mlir::Value> findActiveValues(prim::GradOp grad);

} // namespace smallnn::autodiff

#endif

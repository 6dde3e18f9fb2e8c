#ifndef SMALLNN_COMPILER_REFERENCE_ELEMENTWISE_H
#define SMALLNN_COMPILER_REFERENCE_ELEMENTWISE_H

#include "compiler/Reference/Evaluator.h"
#include "dialects/Prim/PrimOps.h"

namespace smallnn::reference {

/// These propagate NaN.
double maximum(double x, double y);
double minimum(double x, double y);

/// As an `Array` holds it: signed, except that a bool is 0 or 1.
int64_t toStored(const llvm::APInt &integer);

/// Fills `result`, which has its shape and size. Fails if `op` is not a known elementwise op.
mlir::LogicalResult evaluateElementwise(mlir::Operation *op, llvm::ArrayRef<const Array *> operands,
                                        Array &result);

} // namespace smallnn::reference

#endif

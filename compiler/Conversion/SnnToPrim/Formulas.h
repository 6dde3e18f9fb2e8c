// Formulas that several decompositions share.
#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_FORMULAS_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_FORMULAS_H

#include "dialects/Prim/Builder.h"
#include "dialects/Snn/Settings.h"

namespace smallnn::snn {

/// The constant of a static `type`: a number fills it, and a list must have its shape. Reports
/// against `op` if the literal does not fit.
mlir::FailureOr<mlir::Value> materialize(prim::Builder &b, mlir::Operation *op,
                                         const Literal &literal, mlir::RankedTensorType type);

/// Broadcasts as NumPy does, to a shape that `x` is known to fit.
mlir::Value expand(prim::Builder &b, mlir::Value x, llvm::ArrayRef<prim::Extent> shape);

/// `x / divisor`, with one division in all if the divisor is a scalar.
mlir::Value divide(prim::Builder &b, mlir::Value x, mlir::Value divisor);

/// The parts of a softmax.
struct Exponentials {
  Exponentials(prim::Builder &b, mlir::Value logits, int64_t axis);

  /// The logits less their maximum.
  mlir::Value shifted;
  /// `exp(shifted)`
  mlir::Value powers;
  /// The sum of the powers, without the axis.
  mlir::Value total;
};

mlir::Value logSoftmax(prim::Builder &b, mlir::Value logits, int64_t axis);

/// Calls `uniform` for independent draws from [0, 1).
mlir::Value standardNormal(prim::Builder &b, llvm::function_ref<mlir::Value()> uniform);

} // namespace smallnn::snn

#endif

// Formulas that several decompositions share.
#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_FORMULAS_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_FORMULAS_H

#include "dialects/Prim/Builder.h"
#include "dialects/Snn/Settings.h"
#include "mlir/IR/TypeUtilities.h"

namespace smallnn::snn {

/// The constant of a static `type`: a number fills it, and a list must have its shape. Reports
/// against `op` if the literal does not fit.
mlir::FailureOr<mlir::Value> materialize(prim::Builder &b, mlir::Operation *op,
                                         const Literal &literal, mlir::RankedTensorType type);

inline bool holdsFloats(mlir::Value x) {
  return mlir::isa<mlir::FloatType>(mlir::getElementTypeOrSelf(x));
}
inline bool holdsBools(mlir::Value x) { return mlir::getElementTypeOrSelf(x).isInteger(1); }

using Operand = prim::Builder::Operand;

/// Compares floats, integers or bools. Only `ne` holds for NaN.
mlir::Value compare(prim::Builder &b, mlir::arith::CmpIPredicate predicate, mlir::Value x,
                    Operand y);
mlir::Value isNan(prim::Builder &b, mlir::Value x);
/// Whether `low <= x <= high`.
mlir::Value isWithin(prim::Builder &b, mlir::Value x, Operand low, Operand high);
mlir::Value both(prim::Builder &b, mlir::Value x, mlir::Value y);
mlir::Value either(prim::Builder &b, mlir::Value x, mlir::Value y);

// For floats or integers.
mlir::Value plus(prim::Builder &b, mlir::Value x, Operand y);
mlir::Value minus(prim::Builder &b, mlir::Value x, Operand y);
mlir::Value times(prim::Builder &b, mlir::Value x, Operand y);

/// The slope at 0 is 0, and NaN passes through.
mlir::Value relu(prim::Builder &b, mlir::Value x);
/// `x * log(y)`, which is 0 where `x` is, unless `y` is NaN.
mlir::Value xlogy(prim::Builder &b, mlir::Value x, mlir::Value y);
/// `1 / sqrt(x)`
mlir::Value inverseRoot(prim::Builder &b, mlir::Value x);

/// The narrowest float that counts the elements of `shape` exactly.
mlir::Type floatThatCounts(prim::Builder &b, llvm::ArrayRef<prim::Extent> shape);
/// Reduces elements of any type exactly. The sum of bools is an i64.
mlir::Value reduceAny(prim::Builder &b, prim::Combiner combiner, mlir::Value x,
                      llvm::ArrayRef<int64_t> axes);
mlir::Value mean(prim::Builder &b, mlir::Value x, llvm::ArrayRef<int64_t> axes);
/// Inserts an axis of `extent` into the shape of `indices`, and marks each index along it.
mlir::Value marksOf(prim::Builder &b, mlir::Value indices, int64_t axis, prim::Extent extent);
/// The element of `x` that `mask` marks along `axis`, or zero if it marks none.
mlir::Value pick(prim::Builder &b, mlir::Value x, mlir::Value mask, int64_t axis);
/// The i64 position of the first NaN or extreme element.
mlir::Value positionOfExtreme(prim::Builder &b, prim::Combiner combiner, mlir::Value x,
                              int64_t axis);
/// What to subtract from `x` before `exp`: its maximum, or 0 where that is infinite.
mlir::Value finiteMaximum(prim::Builder &b, mlir::Value x, llvm::ArrayRef<int64_t> axes);

/// `x @ transpose(weight) + bias`. The bias may be null.
mlir::Value affine(prim::Builder &b, mlir::Value x, mlir::Value weight, mlir::Value bias);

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

#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_LINEARSOLVER_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_LINEARSOLVER_H

#include "compiler/Conversion/SnnToPrim/Lowering.h"

namespace smallnn::snn::ode {

/// The identity matrix of `size`.
mlir::Value identity(prim::Builder &b, int64_t size, mlir::Type element);

/// Inverts each of some `[batch, n, n]` matrices, by LU factorisation with partial pivoting.
mlir::Value invert(Lowering &b, mlir::Value matrices);

/// Solves small linear systems, each of a batch by itself.
///
/// It multiplies by the inverse, which gradients do not enter, and then refines the result against
/// the matrix. Each refinement cancels rounding errors of the inverse, and makes one more order of
/// derivatives exact.
class LinearSolver {
public:
  LinearSolver(prim::Builder &b, mlir::Value matrices, mlir::Value inverses, int64_t refinements);

  /// `vectors` is `[batch, n]`.
  mlir::Value solve(mlir::Value vectors) const;
  /// For each matrix, whether it is finite and not singular.
  mlir::Value isRegular() const;

private:
  prim::Builder &b;
  mlir::Value matrices;
  mlir::Value inverses;
  int64_t refinements;
};

} // namespace smallnn::snn::ode

#endif

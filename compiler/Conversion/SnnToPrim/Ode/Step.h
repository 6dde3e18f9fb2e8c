#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_STEP_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_STEP_H

#include "compiler/Conversion/SnnToPrim/Ode/Equation.h"
#include "compiler/Conversion/SnnToPrim/Ode/Tableau.h"

namespace smallnn::snn::ode {

/// What one step hands to the next.
struct Point {
  /// The first point.
  static Point first(Equation &equation, const Tableau &tableau);
  /// Makes this a scan's first carried values, and gives the body's view of them.
  Point carry(prim::ScanDraft &draft) const;
  /// In the order of `carry`.
  Values values() const;

  mlir::Value distance;
  State y;
  /// Empty unless the method reuses its last stage.
  State slope;
};

/// One step of a method.
class Step {
public:
  /// An implicit method computes its `inverse` if that is null.
  Step(Equation &equation, const Tableau &tableau, const Point &from, mlir::Value to,
       mlir::Value inverse = {});

  /// The end for the systems that take the step, and `other` for the rest.
  Point endOr(mlir::Value takes, const Point &other) const;
  State error() const { return change(tableau.error); }
  /// The solution within the step, as coefficients of the powers of its fraction, from the 0th.
  llvm::SmallVector<State> polynomial() const;

  Point end;
  /// `[systems, n, n]`, or `[1, n, n]`: the inverse of an implicit method's matrix.
  mlir::Value inverse;
  /// For each system, whether the slope is finite but its linear system has no solution.
  mlir::Value isSingular;

private:
  void takeExplicitStages();
  void takeImplicitStages();
  /// The slope that the next stage is made from.
  State nextSlope();
  /// `weights . k`
  State combine(const Row &weights) const;
  /// `h weights . k`
  State change(const Row &weights) const;

  Equation &equation;
  Lowering &b;
  const Tableau &tableau;
  Point from;
  mlir::Value h;
  llvm::SmallVector<State> stages;
};

/// The ways in which a solver fails, each with its remedy.
enum class Failure : uint8_t { BlowUp = 1, Singular, Underflow, Tolerance, TooManySteps };

/// Stops the step unless `holds`, whose first axes are those of `distance`, and reports the time.
void check(const Equation &equation, Failure failure, mlir::Value holds, mlir::Value distance);

} // namespace smallnn::snn::ode

#endif

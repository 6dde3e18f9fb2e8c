// Choosing the steps of a solver, apart from taking them.
#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_CONTROL_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_CONTROL_H

#include "compiler/Conversion/SnnToPrim/Ode/Step.h"

namespace smallnn::snn::ode {

/// The steps that reach the last save time. No gradient passes through it.
struct Plan {
  /// `[tape, systems...]`: the distance at which each attempt ends, or 0 if it is not taken.
  mlir::Value ends;
  /// Null, or the `Step::inverse` of each attempt, which is zeros if it is not taken.
  mlir::Value inverses;
  /// For each of `rows`, how much of the tape is in use.
  mlir::Value lengths;
};

/// Steps of `step_size`, the last of which is cut.
mlir::FailureOr<Plan> planFixedSteps(Equation &equation);
/// Solves the equation, with steps that meet the tolerances.
mlir::FailureOr<Plan> planAdaptiveSteps(Equation &equation, const Tableau &tableau,
                                        const Point &first);

} // namespace smallnn::snn::ode

#endif

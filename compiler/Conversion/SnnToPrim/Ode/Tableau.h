// The coefficients of the methods that solve differential equations.
#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_TABLEAU_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_TABLEAU_H

#include "llvm/ADT/StringRef.h"

#include <vector>

namespace smallnn::snn::ode {

/// The weight of each stage in a sum. Those left off at the end are zeros.
using Row = std::vector<double>;

/// A Runge-Kutta method, whose stages are
///
///     k[i] = f(t + nodes[i] h, y + h stages[i] . k)
///
/// or a Rosenbrock method, which writes that `f[i]`, and solves
///
///     (1 - gamma h df/dy) k[i] = gamma (f[i] + couplings[i] . k + drifts[i] h df/dt)
struct Tableau {
  bool isAdaptive() const { return !error.empty(); }
  bool isImplicit() const { return gamma != 0; }
  /// Whether the last stage is the slope at the end, and so the next step's first stage.
  bool reusesLastStage() const { return !isImplicit() && stages.back() == solution; }

  int order = 0;
  Row nodes;
  std::vector<Row> stages;
  /// The step ends at `y + h solution . k`, and `h error . k` estimates its error.
  Row solution;
  Row error;
  /// A fraction `s` of the way, the solution is `y + h (s dense[0] + s^2 dense[1] + ...) . k`.
  std::vector<Row> dense;

  double gamma = 0;
  std::vector<Row> couplings;
  Row drifts;
};

/// `method` is one that `odeint` accepts.
Tableau tableauOf(llvm::StringRef method);

} // namespace smallnn::snn::ode

#endif

// Small programs in primitives, for tests that run them on the reference evaluator.
#ifndef SMALLNN_TEST_COMPILER_FORMULA_H
#define SMALLNN_TEST_COMPILER_FORMULA_H

#include "compiler/Reference/GradientCheck.h"

#include <functional>
#include <gtest/gtest.h>

namespace smallnn::test {

using Numbers = std::vector<double>;

/// Computes `%y` from `%a`, `%b` and so on. The types that it may abbreviate are `!s`, an f64
/// scalar; `!v`, 3 of them; `!m`, 2 x 3; `!ts` and `!tv`, sequences in time of `!s` and `!v`.
struct Formula {
  std::string name;
  std::vector<std::string> parameters;
  std::string result;
  std::string body;

  /// A module whose gradients entry gives the output "y", the loss `sum(weights * y)`, and the
  /// gradients of the parameters "a", "b" and so on.
  std::string text() const;
};

struct Outcome {
  Numbers y;
  /// Those of `sum(y)`, in the order of the parameters.
  std::vector<Numbers> gradients;
};

/// `time` is 4.
Outcome evaluate(const Formula &formula, const std::vector<Numbers> &arguments,
                 reference::EvaluatorOptions options = {});

/// Inputs and parameters with seeded values from 0.1 to 0.9. `rows` is 5 and `time` is 4.
reference::Slots randomSlots(const reference::Evaluator &evaluator);

/// Runs an entry that is expected not to fault.
void run(const reference::Evaluator &evaluator, snn_entry entry, reference::Slots &slots);

/// Checks the evaluator's own gradients as if they were compiled, after `alter` has seen them.
reference::GradientCheck
checkOwnGradients(const std::string &text, const reference::Slots &before, double rows,
                  const std::function<void(reference::Slots &)> &alter = {});

void expectGradientsMatchDifferences(const Formula &formula);

/// Infinities and NaNs must match exactly.
testing::AssertionResult isClose(const Numbers &actual, const Numbers &expected,
                                 double tolerance = reference::kTolerances.f64);

/// These name the instances of a parameterised test.
inline std::string nameOf(const testing::TestParamInfo<Formula> &info) { return info.param.name; }
inline std::ostream &operator<<(std::ostream &os, const Formula &formula) {
  return os << formula.body;
}

} // namespace smallnn::test

#endif

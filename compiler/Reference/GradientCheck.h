// Checks compiled gradients against the reference evaluator, and that against finite differences.
// This header includes nothing of LLVM's.
#ifndef SMALLNN_COMPILER_REFERENCE_GRADIENTCHECK_H
#define SMALLNN_COMPILER_REFERENCE_GRADIENTCHECK_H

#include "compiler/Reference/Evaluator.h"

namespace smallnn::reference {

/// The largest errors that pass, each relative to the norm of the reference.
struct Tolerances {
  /// Compiled code against the evaluator, for a model with any f32 slot and for one with none.
  double f32 = 1e-4;
  double f64 = 1e-10;
  /// The evaluator against finite differences.
  double finiteDifferences = 1e-5;
};
constexpr Tolerances kTolerances;

struct GradientCheck {
  /// Why the check could not run. If it is not empty, the rest is.
  std::string errors;
  /// A row for the loss and for each parameter, and a last line with the verdict.
  std::string table;
  bool passed = false;
};

/// `before` holds every slot that the model's gradients entry reads: one batch of inputs, and the
/// parameters, state, hyperparameters and seed. `compiled` holds the gradient slots as the compiled
/// entry left them, and `compiledLoss` is that batch's loss.
///
/// Finite differences are central, along a few directions for each parameter that `seed` picks,
/// and at a point just beside the given one, which may lie on a kink. They cannot see
/// `stop_gradient`, so they check the model's gradients with each `stop_gradient` left out.
GradientCheck checkGradients(Source source, const Slots &before, double compiledLoss,
                             const Slots &compiled, uint64_t seed = 0);

} // namespace smallnn::reference

#endif

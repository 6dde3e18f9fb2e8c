// Checks compiled gradients against the reference evaluator, and that against finite differences.
// This header includes nothing of LLVM's.
#ifndef SMALLNN_COMPILER_REFERENCE_GRADIENTCHECK_H
#define SMALLNN_COMPILER_REFERENCE_GRADIENTCHECK_H

#include "compiler/Reference/Evaluator.h"

namespace smallnn::reference {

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
/// Finite differences are central, along a few directions for each parameter that `seed` picks.
/// They are left out for a parameter whose gradient `stop_gradient` changes, which the table says.
GradientCheck checkGradients(Source source, const Slots &before, double compiledLoss,
                             const Slots &compiled, uint64_t seed = 0);

} // namespace smallnn::reference

#endif

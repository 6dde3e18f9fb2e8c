#ifndef SMALLNN_TEST_FUZZ_DIFFERENCE_H
#define SMALLNN_TEST_FUZZ_DIFFERENCE_H

#include "compiler/Reference/Evaluator.h"

namespace smallnn::fuzz {

/// The element that is furthest from the oracle's.
struct Difference {
  /// In tolerances, so up to 1 is a match. It is infinite where no rounding could be the cause.
  double size = 0;
  std::string description;
};

/// Compares two results of a call on `before`. `epsilon` is that of the model's float type.
Difference compare(const reference::Slots &actual, const reference::Slots &expected,
                   const reference::Slots &before, double epsilon);

} // namespace smallnn::fuzz

#endif

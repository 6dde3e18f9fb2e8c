#ifndef SMALLNN_TEST_FUZZ_RANDOMMODEL_H
#define SMALLNN_TEST_FUZZ_RANDOMMODEL_H

#include "test/fuzz/Graph.h"

namespace smallnn::fuzz {

/// A network with outputs, a loss and an optimizer, which the seed alone decides.
struct RandomModel {
  explicit RandomModel(uint64_t seed);

  std::string text;
  std::map<std::string, Interval> inputs;
  /// That of its float type.
  double epsilon;
};

} // namespace smallnn::fuzz

#endif

#ifndef SMALLNN_TEST_FUZZ_NETWORK_H
#define SMALLNN_TEST_FUZZ_NETWORK_H

#include "test/fuzz/Dice.h"
#include "test/fuzz/Graph.h"

namespace smallnn::fuzz {

/// Adds inputs, hidden layers and perhaps outputs. The result has `rows` on one axis, a fixed last
/// axis, and elements whose size is about 1.
Value addNetwork(Graph &graph, Dice &dice);

} // namespace smallnn::fuzz

#endif

#ifndef SMALLNN_TEST_FUZZ_STRUCTURES_H
#define SMALLNN_TEST_FUZZ_STRUCTURES_H

#include "test/fuzz/Dice.h"
#include "test/fuzz/Graph.h"

namespace smallnn::fuzz {

/// Adds inputs and a sequence model or a convolutional one. The result has one `rows` axis.
Value addStructure(Graph &graph, Dice &dice);

} // namespace smallnn::fuzz

#endif

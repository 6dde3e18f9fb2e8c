#ifndef SMALLNN_TEST_FUZZ_TRIAL_H
#define SMALLNN_TEST_FUZZ_TRIAL_H

#include "test/fuzz/RandomModel.h"
#include "test/fuzz/Runner.h"

namespace smallnn::fuzz {

enum class Depth : uint8_t { EverySchedule, Brief };

/// Makes calls that reach every schedule of `artifact`, and fails the current test unless each
/// runner gives the oracle's results. The seed decides the sizes and the data.
void expectOracleResults(const RandomModel &model, const snn_artifact &artifact,
                         const Runners &runners, uint64_t seed, Depth depth = Depth::EverySchedule);

} // namespace smallnn::fuzz

#endif

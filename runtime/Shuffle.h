#ifndef SMALLNN_RUNTIME_SHUFFLE_H
#define SMALLNN_RUNTIME_SHUFFLE_H

#include <cstdint>
#include <span>

namespace smallnn::runtime {

/// What decides an epoch's order. It is never 0.
uint64_t shuffleKey(uint64_t seed, int64_t epoch);

/// Fills `order` with a random permutation of its indices. A checkpoint from mid-epoch relies on
/// getting the same one in every release.
void shuffle(std::span<int64_t> order, uint64_t key);

} // namespace smallnn::runtime

#endif

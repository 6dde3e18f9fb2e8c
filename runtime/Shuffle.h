#ifndef SMALLNN_RUNTIME_SHUFFLE_H
#define SMALLNN_RUNTIME_SHUFFLE_H

#include <cstdint>
#include <span>

namespace smallnn::runtime {

/// Fills `order` with a random permutation of its indices. A checkpoint from mid-epoch relies on
/// getting the same one in every release.
void shuffle(std::span<int64_t> order, uint64_t seed, int64_t epoch);

} // namespace smallnn::runtime

#endif

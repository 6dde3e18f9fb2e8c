#include "test/fuzz/Runner.h"

#include "runtime/Shuffle.h"

#include <algorithm>
#include <numeric>

namespace smallnn::fuzz {

std::vector<int64_t> Call::order() const {
  std::vector<int64_t> result(rows);
  std::iota(result.begin(), result.end(), 0);
  if (shuffled)
    runtime::shuffle(result, runtime::shuffleKey(kModelSeed, /*epoch=*/0));
  return result;
}

std::vector<int64_t> Call::resolve(std::span<const int64_t> shape) const {
  std::vector<int64_t> result(shape.begin(), shape.end());
  std::ranges::replace(result, SNN_ROWS, rows);
  std::ranges::replace(result, SNN_TIME, time);
  return result;
}

} // namespace smallnn::fuzz

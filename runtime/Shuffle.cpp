#include "runtime/Shuffle.h"

#include <algorithm>

namespace smallnn::runtime {
namespace {

/// SplitMix64.
class Random {
public:
  explicit Random(uint64_t state) : state(state) {}

  uint64_t next() {
    uint64_t word = state += 0x9e3779b97f4a7c15;
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

private:
  uint64_t state;
};

/// Extends a permutation of [0, index) by one, at a random place. Read as a fraction, `word` times
/// the number of places has the place as its whole part; the rest is returned, still random.
uint64_t insert(int64_t *order, uint64_t index, uint64_t word) {
  const __uint128_t product = __uint128_t{word} * (index + 1);
  const auto place = static_cast<uint64_t>(product >> 64);
  order[index] = order[place];
  order[place] = static_cast<int64_t>(index);
  return static_cast<uint64_t>(product);
}

} // namespace

uint64_t shuffleKey(uint64_t seed, int64_t epoch) {
  return std::max<uint64_t>(Random(Random(seed).next() + epoch).next(), 1);
}

void shuffle(std::span<int64_t> order, uint64_t key) {
  Random random(key);
  // A tiny model's epoch takes about a microsecond, so early places share a word. Four draws below
  // 1024 use 40 of its bits, which leaves a bias under 2^-24.
  constexpr size_t kDrawsPerWord = 4;
  const size_t sharedEnd = std::min<size_t>(order.size(), 1024);
  size_t index = 0;
  while (index + kDrawsPerWord <= sharedEnd) {
    uint64_t word = random.next();
    for (size_t draw = 0; draw < kDrawsPerWord; ++draw)
      word = insert(order.data(), index++, word);
  }
  for (; index < order.size(); ++index)
    insert(order.data(), index, random.next());
}

} // namespace smallnn::runtime

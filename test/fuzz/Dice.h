#ifndef SMALLNN_TEST_FUZZ_DICE_H
#define SMALLNN_TEST_FUZZ_DICE_H

#include <cstdint>
#include <initializer_list>
#include <random>

namespace smallnn::fuzz {

/// Random choices. They avoid the standard distributions, which differ between libraries.
class Dice {
public:
  explicit Dice(uint64_t seed) : engine(seed) {}

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % (high - low + 1));
  }
  size_t below(size_t count) { return engine() % count; }
  bool oneIn(size_t count) { return below(count) == 0; }
  double real(double low, double high) {
    return low + (high - low) * static_cast<double>(engine()) * 0x1p-64;
  }

  template <typename Range>
  auto pick(const Range &choices) {
    return std::data(choices)[below(std::size(choices))];
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }

private:
  std::mt19937_64 engine;
};

} // namespace smallnn::fuzz

#endif

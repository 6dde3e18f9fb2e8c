#include "test/compiler/Formula.h"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>
#include <numeric>
#include <set>

namespace smallnn::test {
namespace {

using namespace reference;

constexpr int64_t kRows = 512;
constexpr int64_t kWidth = 128;
/// A statistic passes within this many standard deviations of its mean.
constexpr double kDeviations = 4.5;

struct Key {
  int64_t seed = 0;
  int64_t counter = 0;
  int64_t stream = 0;
};

Numbers draw(Key key, const std::string &type = "tensor<?x128xf32, #prim.symbols<rows>>",
             std::vector<int64_t> shape = {kRows, kWidth}) {
  std::string text = fmt::format(R"(
    prim.slot @like input "like" : {0}
    prim.slot @u output "u" : {0}
    prim.entry predict {{
      %seed = arith.constant dense<{1}> : tensor<i64>
      %counter = arith.constant dense<{2}> : tensor<i64>
      %u = prim.random %seed, %counter stream {3} : {0}
      prim.write @u, %u : {0}
    }})",
                                 type, key.seed, key.counter, key.stream);
  Numbers zeros(std::reduce(shape.begin(), shape.end(), size_t{1}, std::multiplies()));
  Slots slots = {{{SNN_ROLE_INPUT, "like"}, {std::move(shape), zeros}}};
  run(Evaluator({text, "random.mlir"}), SNN_ENTRY_PREDICT, slots);
  return slots[{SNN_ROLE_OUTPUT, "u"}].reals;
}

/// How far the pairs (x[i], y[i + lag]) are from filling a 16 x 16 grid evenly: chi-squared, in
/// standard deviations. `scale` picks the bits that count.
double unevenness(const Numbers &x, const Numbers &y, size_t lag, double scale = 16) {
  constexpr int kSide = 16;
  auto cell = [&](double u) { return static_cast<size_t>(u * scale) % kSide; };
  Numbers counts(size_t{kSide} * kSide);
  for (size_t i = 0; i + lag < x.size(); ++i)
    ++counts[(cell(x[i]) * kSide) + cell(y[i + lag])];
  auto cells = static_cast<double>(counts.size());
  double expected = static_cast<double>(x.size() - lag) / cells;
  double chiSquared = 0;
  for (double count : counts)
    chiSquared += (count - expected) * (count - expected) / expected;
  return std::abs(chiSquared - (cells - 1)) / std::sqrt(2 * (cells - 1));
}

TEST(Random, StaysInTheUnitInterval) {
  auto [least, most] = std::ranges::minmax(draw({}));
  EXPECT_TRUE(least >= 0 && least < 1e-3) << least;
  EXPECT_TRUE(most < 1 && most > 1 - 1e-3) << most;
}

TEST(Random, NeighboursAreUniformAndIndependent) {
  for (int64_t seed : {0, 1, -1}) {
    Numbers u = draw({.seed = seed});
    for (size_t lag : {1, 2, 3, 16, 127, 128, 129, 256, 4096}) {
      EXPECT_LT(unevenness(u, u, lag), kDeviations) << "high bits, lag " << lag;
      EXPECT_LT(unevenness(u, u, lag, 0x1p24), kDeviations) << "low bits, lag " << lag;
    }
  }
}

TEST(Random, KeysGiveIndependentSequencesThatShareNoRun) {
  std::vector<Numbers> sequences;
  for (Key key : {Key{}, Key{.seed = 1}, Key{.counter = 1}, Key{.counter = 2}, Key{.stream = 1},
                  Key{.counter = int64_t{1} << 32}, Key{1, 1, 0}})
    sequences.push_back(draw(key));

  std::set<std::pair<double, double>> runs;
  for (size_t i = 0; i < sequences.size(); ++i) {
    for (size_t j = 0; j < i; ++j)
      EXPECT_LT(unevenness(sequences[i], sequences[j], 0), kDeviations) << i << " and " << j;
    for (size_t k = 0; k + 1 < sequences[i].size(); ++k)
      runs.emplace(sequences[i][k], sequences[i][k + 1]);
  }
  // A pair has 48 bits, so one that repeats shows a shifted copy.
  EXPECT_EQ(runs.size(), sequences.size() * (kRows * kWidth - 1));
}

TEST(Random, DependsOnTheIndexInCOrderAlone) {
  Numbers flat = draw({7}, "tensor<24xf32>", {24});
  EXPECT_EQ(draw({7}, "tensor<24xf64>", {24}), flat);
  EXPECT_EQ(draw({7}, "tensor<?x?x4xf32, #prim.symbols<time, rows>>", {2, 3, 4}), flat);
  EXPECT_EQ(draw({7}, "tensor<f32>", {}), Numbers({flat[0]}));
}

} // namespace
} // namespace smallnn::test

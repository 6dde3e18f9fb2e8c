// Expanding composites and simplifying keep the evaluator's results.
#include "test/compiler/Formula.h"

#include <algorithm>
#include <filesystem>
#include <fmt/ranges.h>
#include <fstream>
#include <random>
#include <span>

namespace smallnn::test {
namespace {

using namespace reference;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

void expectSameOutcome(const Formula &formula, const std::vector<Numbers> &arguments) {
  Outcome plain = evaluate(formula, arguments);
  Outcome simplified = evaluate(formula, arguments, {.simplified = true});
  EXPECT_TRUE(isClose(simplified.y, plain.y)) << formula;
  for (size_t i = 0; i < plain.gradients.size(); ++i)
    EXPECT_TRUE(isClose(simplified.gradients[i], plain.gradients[i])) << formula;
}

/// Compares every slot after `entries`, relative to the slot's largest element or to 1.
void expectSameSlots(const std::string &text, const std::vector<snn_entry> &entries,
                     double tolerance) {
  Evaluator plain({text, "m.mlir"});
  Evaluator simplified({text, "m.mlir"}, {.simplified = true});
  Slots expected = randomSlots(plain);
  expected[{SNN_ROLE_SEED, "seed"}].integers = {1};
  Slots actual = expected;
  for (snn_entry entry : entries) {
    run(plain, entry, expected);
    run(simplified, entry, actual);
  }
  for (const auto &[key, array] : expected) {
    ASSERT_EQ(actual[key].shape, array.shape) << key.second << " of " << text;
    EXPECT_EQ(actual[key].integers, array.integers);
    double scale = 1;
    for (double x : array.reals)
      scale = std::max(scale, std::abs(x));
    for (size_t i = 0; i < array.reals.size(); ++i)
      ASSERT_NEAR(actual[key].reals[i], array.reals[i], tolerance * scale)
          << key.second << " of " << text;
  }
}

TEST(ExpandComposites, IsAccurateInTheTails) {
  for (std::string op : {"sigmoid", "softplus"})
    for (const Numbers &x : {Numbers{-700, -40, 1e-9, 40, 89, 700},
                             Numbers{-kInfinity, -1e10, 0, 1e10, kInfinity, kNan}})
      expectSameOutcome({op, {"!m"}, "!m", "%y = prim." + op + " %a : !m"}, {x});
  expectSameOutcome({"bce", {"!m", "!m"}, "!m", "%y = prim.binary_cross_entropy %a, %b : !m"},
                    {{0, 1, 1e-20, 1e-60, 0.3, kNan}, {1, 0, 0, 1, 0.6, 1}});
}

TEST(Simplify, KeepsTheMaskOfARelu) {
  for (std::string predicate : {"ole", "olt", "ogt", "oge", "ule", "ugt", "oeq", "une"})
    for (std::string choices : {"%zero, %a", "%a, %zero", "%leak, %a", "%a, %leak"})
      for (std::string slope : {"0.1", "-0.1"})
        expectSameOutcome({"relu",
                           {"!m"},
                           "!m",
                           fmt::format(R"(
          %zero = arith.constant dense<0.0> : !m
          %slope = arith.constant dense<{}> : !m
          %leak = arith.mulf %slope, %a : !m
          %mask = arith.cmpf {}, %a, %zero : !m
          %y = arith.select %mask, {} : tensor<2x3xi1>, !m)",
                                       slope, predicate, choices)},
                          {{-kInfinity, -1, 0, 1, kInfinity, kNan}});
}

TEST(Simplify, KeepsConstantPowers) {
  for (double exponent : {-3.0, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0, 4.0})
    expectSameOutcome({"power",
                       {"!v"},
                       "!v",
                       fmt::format(R"(
      %exponent = arith.constant dense<{:.1f}> : !v
      %y = math.powf %a, %exponent : !v)",
                                   exponent)},
                      {{-2, 0, 3}});
}

TEST(Simplify, KeepsTheExamples) {
  int count = 0;
  for (const auto &file : std::filesystem::directory_iterator(SMALLNN_EXAMPLES)) {
    if (file.path().extension() != ".mlir")
      continue;
    std::ifstream stream(file.path());
    // Constants are folded in f32.
    expectSameSlots({std::istreambuf_iterator<char>(stream), {}},
                    {SNN_ENTRY_INITIALIZE, SNN_ENTRY_GRADIENTS, SNN_ENTRY_EVALUATE},
                    kTolerances.f32);
    ++count;
  }
  EXPECT_GT(count, 0);
}

/// Random programs on 3 x 3 x 3 tensors, dense in what the rules look for.
class Generator {
public:
  explicit Generator(unsigned seed) : random(seed) {}

  Formula formula() {
    for (const char *number : {"0.0", "1.0", "2.5"})
      add(fmt::format("arith.constant dense<{}> : {}", number, kCube));
    values.insert(values.end(), {"%a", "%b"});
    for (int i = 0; i < 12; ++i)
      grow();
    body += fmt::format("%y = arith.addf {}, {} : {}", values.back(), pick(), kCube);
    return {"random", {kCube, kCube}, kCube, body};
  }

private:
  static constexpr const char *kCube = "tensor<3x3x3xf64>";

  size_t below(size_t bound) { return random() % bound; }
  /// Favours recent values, so that chains form.
  std::string pick() { return values[std::max(below(values.size()), below(values.size()))]; }
  std::string define(const std::string &op) {
    std::string name = fmt::format("%v{}", count++);
    body += fmt::format("{} = {}\n", name, op);
    return name;
  }
  void add(const std::string &op) { values.push_back(define(op)); }

  /// Reduces over some axes, and broadcasts the rest back in any order.
  void reduceAndBroadcast(const std::string &x) {
    const std::array types = {"!s", "!v", "tensor<3x3xf64>", kCube};
    size_t rank = below(types.size());
    std::array axes = {0, 1, 2};
    std::ranges::shuffle(axes, random);
    std::span reduced = std::span(axes).subspan(rank);
    std::ranges::sort(reduced);
    std::string small = define(
        fmt::format("prim.reduce sum {} axes {} : {} -> {}", x, reduced, kCube, types[rank]));
    std::ranges::shuffle(axes, random);
    add(fmt::format("prim.broadcast {} axes {} : {} -> {}", small, std::span(axes).first(rank),
                    types[rank], kCube));
  }

  /// Joins one layer of `x` with two of `y`.
  void splice(const std::string &x, const std::string &y) {
    size_t axis = below(3);
    auto type = [&](char size) { return std::string(kCube).replace(7 + (2 * axis), 1, 1, size); };
    std::string one = define(fmt::format("prim.slice {} axis {} from {} : {} -> {}", x, axis,
                                         below(3), kCube, type('1')));
    std::string two = define(fmt::format("prim.slice {} axis {} from {} : {} -> {}", y, axis,
                                         below(2), kCube, type('2')));
    add(fmt::format("prim.concat {}, {} axis {} : ({}, {}) -> {}", one, two, axis, type('1'),
                    type('2'), kCube));
  }

  /// Takes one layer of `x`, drops its axis, and repeats it along another.
  void repeatLayer(const std::string &x) {
    std::string layer = define(
        fmt::format("prim.slice {} axis 1 from {} : {} -> tensor<3x1x3xf64>", x, below(3), kCube));
    std::string square =
        define(fmt::format("prim.reshape {} : tensor<3x1x3xf64> -> tensor<3x3xf64>", layer));
    add(fmt::format("prim.broadcast {} axes [2, {}] : tensor<3x3xf64> -> {}", square, below(2),
                    kCube));
  }

  void grow() {
    std::string x = pick();
    std::string y = pick();
    auto binary = [&](const char *op) {
      add(fmt::format("arith.{} {}, {} : {}", op, x, y, kCube));
    };
    switch (below(10)) {
    case 0:
      return binary("addf");
    case 1:
      return binary("subf");
    case 2:
    case 3:
      return binary("mulf");
    case 4:
      return add(fmt::format("arith.negf {} : {}", x, kCube));
    case 5:
      return add(fmt::format("math.tanh {} : {}", x, kCube));
    case 6:
      return splice(x, y);
    case 7:
      return repeatLayer(x);
    default:
      return reduceAndBroadcast(x);
    }
  }

  std::mt19937 random;
  std::string body;
  std::vector<std::string> values;
  int count = 0;
};

TEST(Simplify, KeepsRandomProgramsAndTheirGradients) {
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed)
    expectSameSlots(Generator(seed).formula().text(), {SNN_ENTRY_GRADIENTS}, kTolerances.f64);
}

} // namespace
} // namespace smallnn::test

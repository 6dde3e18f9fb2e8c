#include "compiler/Reference/GradientCheck.h"

#include "test/compiler/Formula.h"

#include <cmath>

namespace smallnn::test {
namespace {

using namespace reference;

constexpr double kRows = 5;

/// `%a`, the hidden layer, is computed from `%h` by `activation`.
std::string classifier(const std::string &activation) {
  return R"(snn.model @m {
    %x = input "x" : f32[rows, 4]
    %y = input "y" : i64[rows]
    %h = linear "hidden" %x, features = 6
    )" + activation +
         R"(
    %logits = linear "out" %a, features = 3
    %loss = cross_entropy %logits, %y
    sgd %loss
  })";
}

Slots initialized(const std::string &text) {
  Evaluator evaluator({text, "m.mlir"});
  Slots slots = randomSlots(evaluator);
  slots[{SNN_ROLE_SEED, "seed"}].integers = {1};
  run(evaluator, SNN_ENTRY_INITIALIZE, slots);
  return slots;
}

class GradientCheckTest : public testing::Test {
protected:
  GradientCheck check(const std::function<void(Slots &)> &alter = {}) const {
    return checkOwnGradients(text, slots, kRows, alter);
  }
  Numbers &parameter(const std::string &name) { return slots[{SNN_ROLE_PARAMETER, name}].reals; }
  void use(const std::string &activation) {
    text = classifier(activation);
    slots = initialized(text);
  }

  std::string text = classifier("%a = relu %h");
  Slots slots = initialized(text);
};

/// The last word on the table's line for `name`.
std::string verdictOn(const GradientCheck &check, const std::string &name) {
  size_t end = check.table.find('\n', check.table.find(name));
  size_t start = check.table.rfind("  ", end) + 2;
  return check.table.substr(start, end - start);
}

TEST_F(GradientCheckTest, PassesRightGradients) {
  use("%r = relu %h  %a = dropout %r, p = 0.5");
  GradientCheck result = check();
  EXPECT_TRUE(result.passed) << result.errors << result.table;
  EXPECT_EQ(verdictOn(result, "hidden.weight"), "ok");
}

TEST_F(GradientCheckTest, NamesAWrongGradient) {
  for (double factor : {1.01, std::nan("")}) {
    GradientCheck result =
        check([&](Slots &after) { after[{SNN_ROLE_GRADIENT, "out.bias"}].reals[0] *= factor; });
    EXPECT_FALSE(result.passed);
    EXPECT_EQ(verdictOn(result, "out.bias"), "WRONG");
    EXPECT_EQ(verdictOn(result, "out.weight"), "ok");
  }
}

TEST_F(GradientCheckTest, NamesAWrongLoss) {
  GradientCheck result =
      check([](Slots &after) { after[{SNN_ROLE_LOSS_SUM, "loss_sum"}].reals[0] *= 1.01; });
  EXPECT_FALSE(result.passed);
  EXPECT_EQ(verdictOn(result, "(loss)"), "WRONG");
}

TEST_F(GradientCheckTest, PassesWithEveryUnitOnItsKink) {
  std::ranges::fill(parameter("hidden.weight"), 0);
  std::ranges::fill(parameter("hidden.bias"), 0);
  GradientCheck result = check();
  EXPECT_TRUE(result.passed) << result.errors << result.table;
}

TEST_F(GradientCheckTest, ExcusesAKinkThatRoundingCrosses) {
  // The first unit of the first row is just below zero here, and just above it for "compiled" code.
  const Numbers &x = slots[{SNN_ROLE_INPUT, "x"}].reals;
  double sum = 0;
  for (int i = 0; i < 4; ++i)
    sum += x[i] * parameter("hidden.weight")[i];
  parameter("hidden.bias")[0] = -sum - 1e-9;
  GradientCheck result = check([&](Slots &after) {
    after = slots;
    after[{SNN_ROLE_PARAMETER, "hidden.bias"}].reals[0] += 2e-9;
    run(Evaluator({text, "m.mlir"}), SNN_ENTRY_GRADIENTS, after);
  });
  EXPECT_TRUE(result.passed) << result.errors << result.table;
  EXPECT_EQ(verdictOn(result, "hidden.bias"), "ok, at a kink");
}

TEST_F(GradientCheckTest, LeavesStopGradientOutOfFiniteDifferences) {
  use("%fixed = stop_gradient %h  %a = mul %h, %fixed");
  GradientCheck result = check();
  EXPECT_TRUE(result.passed) << result.errors << result.table;
  EXPECT_NE(result.table.find("without its stop_gradient"), std::string::npos);
}

TEST_F(GradientCheckTest, SaysWhyItCannotRun) {
  auto errors = [&] { return checkGradients({text, "m.mlir"}, slots, 0, {}).errors; };
  EXPECT_EQ(errors(), "the compiled gradient of \"hidden.weight\" is missing or has another size");
  parameter("out.bias")[0] = std::numeric_limits<double>::infinity();
  EXPECT_TRUE(errors().starts_with("the loss on this batch is")) << errors();
  slots[{SNN_ROLE_INPUT, "y"}].integers[0] = 3;
  EXPECT_TRUE(errors().starts_with("m.mlir:7:")) << errors();
  text = "snn.model @m {";
  EXPECT_NE(errors().find("error:"), std::string::npos);
}

TEST(GradientCheck, FiniteDifferencesCatchWhatBothSidesGetWrong) {
  // Rounding down to a fine grid has slope 1 in the large, and no gradient.
  Formula staircase = {"staircase", {"!s"}, "!s", R"(
    %grid = arith.constant dense<1.0e15> : !s
    %scaled = arith.mulf %a, %grid : !s
    %whole = arith.fptosi %scaled : !s to tensor<i64>
    %rounded = arith.sitofp %whole : tensor<i64> to !s
    %y = arith.divf %rounded, %grid : !s)"};
  std::string text = staircase.text();
  GradientCheck result = checkOwnGradients(text, randomSlots(Evaluator({text, "m.mlir"})), 1);
  EXPECT_EQ(result.errors, "");
  EXPECT_FALSE(result.passed) << result.table;
}

} // namespace
} // namespace smallnn::test

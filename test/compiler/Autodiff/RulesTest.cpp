#include "compiler/Autodiff/Rules.h"

#include "compiler/Autodiff/Activity.h"
#include "compiler/Driver/Parse.h"
#include "compiler/Driver/Pipeline.h"
#include "test/compiler/Formula.h"

#include <numbers>
#include <set>

namespace smallnn::test {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

std::string mnemonic(const std::string &op) { return op.substr(op.find('.') + 1); }

Formula unary(const std::string &op) {
  return {mnemonic(op), {"!v"}, "!v", "%y = " + op + " %a : !v"};
}

Formula binary(const std::string &op) {
  return {mnemonic(op), {"!m", "!m"}, "!m", "%y = " + op + " %a, %b : !m"};
}

Formula reduction(const std::string &combiner) {
  return {"reduce_" + combiner,
          {"tensor<2x3x2xf64>"},
          "!v",
          "%y = prim.reduce " + combiner + " %a axes [0, 2] : tensor<2x3x2xf64> -> !v"};
}

std::vector<Formula> cases() {
  return {
      binary("arith.addf"),
      binary("arith.subf"),
      binary("arith.mulf"),
      binary("arith.divf"),
      binary("arith.remf"),
      binary("arith.maximumf"),
      binary("arith.minimumf"),
      binary("math.powf"),
      binary("prim.binary_cross_entropy"),
      unary("arith.negf"),
      unary("math.sqrt"),
      unary("math.exp"),
      unary("math.expm1"),
      unary("math.log"),
      unary("math.log1p"),
      unary("math.tanh"),
      unary("math.sin"),
      unary("math.cos"),
      unary("math.erf"),
      unary("prim.sigmoid"),
      unary("prim.softplus"),
      reduction("sum"),
      reduction("max"),
      reduction("min"),
      {"reduce_first", {"!m"}, "!s", "%y = prim.reduce max first %a axes [0, 1] : !m -> !s"},
      {"rounding", {"!v"}, "!v", R"(
        %down = math.floor %a : !v
        %up = math.ceil %a : !v
        %near = math.roundeven %a : !v
        %ends = arith.addf %down, %up : !v
        %steps = arith.addf %ends, %near : !v
        %y = arith.mulf %steps, %a : !v)"},
      {"reverse", {"!m"}, "!m", "%y = prim.reverse %a axis 1 : !m"},
      {"window", {"tensor<8xf64>"}, "!m", R"(
        %y = prim.window %a axis 0 stride 2 dilation 2 : tensor<8xf64> -> !m)"},
      {"overlap_add", {"!m"}, "tensor<5xf64>", R"(
        %y = prim.overlap_add %a axis 0 stride 1 dilation 1 : !m -> tensor<5xf64>)"},
      {"gather", {"!m"}, "tensor<3x3xf64>", R"(
        %i = arith.constant dense<[1, 0, 1]> : tensor<3xi64>
        %y = prim.gather %a, %i : (!m, tensor<3xi64>) -> tensor<3x3xf64>)"},
      {"scatter_add", {"tensor<3x3xf64>"}, "!m", R"(
        %i = arith.constant dense<[1, 0, 1]> : tensor<3xi64>
        %y = prim.scatter_add %a, %i : (tensor<3x3xf64>, tensor<3xi64>) -> !m)"},
      {"absf", {"!m", "!m"}, "!m", "%d = arith.subf %a, %b : !m  %y = math.absf %d : !m"},
      {"select", {"!v", "!v"}, "!v", R"(
        %mask = arith.constant dense<[true, false, true]> : tensor<3xi1>
        %y = arith.select %mask, %a, %b : tensor<3xi1>, !v)"},
      {"truncf_and_extf", {"!v"}, "!v", R"(
        %narrow = arith.truncf %a : !v to tensor<3xf32>
        %y = arith.extf %narrow : tensor<3xf32> to !v)"},
      {"broadcast_scalar", {"!s"}, "!tv", "%y = prim.broadcast %a axes [] : !s -> !tv"},
      {"broadcast_and_permute",
       {"tensor<2x2x2xf64>"},
       "tensor<2x3x2x2xf64>",
       "%y = prim.broadcast %a axes [2, 3, 0] : tensor<2x2x2xf64> -> tensor<2x3x2x2xf64>"},
      {"reshape", {"tensor<6xf64>"}, "!m", "%y = prim.reshape %a : tensor<6xf64> -> !m"},
      {"slice",
       {"tensor<2x6xf64>"},
       "!m",
       "%y = prim.slice %a axis 1 from 1 : tensor<2x6xf64> -> !m"},
      {"concat",
       {"!m", "tensor<2x1xf64>", "!m"},
       "tensor<2x7xf64>",
       "%y = prim.concat %a, %b, %c axis 1 : (!m, tensor<2x1xf64>, !m) -> tensor<2x7xf64>"},
      {"contract",
       {"!tv", "!m"},
       "tensor<?x2xf64, #time>",
       "%y = prim.contract %a [0, 2], %b [1, 2] : (!tv, !m) -> tensor<?x2xf64, #time>"},
      {"contract_batched", {"tensor<2x2x2xf64>", "tensor<2x2x2xf64>"}, "tensor<2x2x2xf64>", R"(
        %y = prim.contract %a [3, 2, 0], %b [1, 3, 2]
            : (tensor<2x2x2xf64>, tensor<2x2x2xf64>) -> tensor<2x2x2xf64>)"},
      {"contract_outer",
       {"!ts", "!v"},
       "!tv",
       "%y = prim.contract %a [0], %b [1] : (!ts, !v) -> !tv"},
      {"contract_with_itself",
       {"!m"},
       "!s",
       "%y = prim.contract %a [0, 1], %a [0, 1] : (!m, !m) -> !s"},
  };
}

class Rule : public testing::TestWithParam<Formula> {};

TEST_P(Rule, MatchesFiniteDifferences) { expectGradientsMatchDifferences(GetParam()); }

/// The gradient of `sum(y^2)` depends on the parameters through the rule and through its input.
TEST_P(Rule, CanBeDifferentiatedAgain) {
  Formula second = GetParam();
  for (size_t at = 0; (at = second.body.find("%y", at)) != std::string::npos;)
    second.body.replace(at, 2, "%first");
  second.body += "\n%square = arith.mulf %first, %first : " + second.result +
                 "\n%y = prim.grad %square : " + second.result +
                 " wrt %a : " + second.parameters[0];
  second.result = second.parameters[0];
  expectGradientsMatchDifferences(second);
}

INSTANTIATE_TEST_SUITE_P(Rules, Rule, testing::ValuesIn(cases()), nameOf);

TEST(Rules, EachHasAFiniteDifferenceCase) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  std::set<std::pair<std::string, size_t>> covered;
  for (const Formula &formula : cases()) {
    std::string text = formula.text();
    SourceFile file(context, {text, formula.name});
    mlir::OwningOpRef<mlir::ModuleOp> module = file.parse();
    ASSERT_TRUE(module) << file.errors();
    module->walk([&](prim::GradOp grad) {
      llvm::DenseSet<mlir::Value> active = autodiff::findActiveValues(grad);
      for (mlir::Value value : active)
        for (mlir::OpOperand &use : value.getDefiningOp()->getOpOperands())
          if (active.contains(use.get()))
            covered.emplace(use.getOwner()->getName().getStringRef(), use.getOperandNumber());
    });
  }
  for (const auto &[op, rules] : autodiff::derivativeRules()) {
    for (auto [operand, rule] : llvm::enumerate(rules))
      EXPECT_TRUE(!rule || covered.contains({op.str(), operand}))
          << "no case differentiates operand " << operand << " of " << op.str();
  }
}

TEST(Kinks, AbsHasSlopeZeroAtZero) {
  EXPECT_EQ(evaluate(unary("math.absf"), {{-2, 0, 2}}).gradients[0], Numbers({-1, 0, 1}));
}

TEST(Kinks, MaximumAndMinimumSplitTies) {
  std::vector<Numbers> arguments = {{1, 2, 3, kNan, 0, 0}, {2, 2, 2, 0, 0, 1}};
  EXPECT_EQ(evaluate(binary("arith.maximumf"), arguments).gradients,
            std::vector<Numbers>({{0, 0.5, 1, 1, 0.5, 0}, {1, 0.5, 0, 1, 0.5, 1}}));
  EXPECT_EQ(evaluate(binary("arith.minimumf"), arguments).gradients,
            std::vector<Numbers>({{1, 0.5, 0, 1, 0.5, 1}, {0, 0.5, 1, 1, 0.5, 0}}));
}

TEST(Kinks, ReductionsSplitTies) {
  Numbers x = {1, 1, 1, 2, 0, 5, 1, 1, 2, 1, 0, 0};
  EXPECT_EQ(evaluate(reduction("max"), {x}).gradients[0],
            Numbers({0.25, 0.25, 0, 0.5, 0, 1, 0.25, 0.25, 0.5, 0, 0, 0}));
  EXPECT_TRUE(isClose(evaluate(reduction("min"), {x}).gradients[0],
                      {0.25, 0.25, 0.5, 0, 1. / 3, 0, 0.25, 0.25, 0, 0.5, 1. / 3, 1. / 3}));
}

TEST(Kinks, TheFirstTieOrNanTakesAll) {
  Formula formula = {"first",
                     {"!m"},
                     "tensor<2xf64>",
                     "%y = prim.reduce max first %a axes [1] : !m -> tensor<2xf64>"};
  EXPECT_EQ(evaluate(formula, {{1, 3, 3, 9, kNan, 0}}).gradients[0], Numbers({0, 1, 0, 0, 1, 0}));
}

TEST(Kinks, PowerAtZero) {
  Outcome outcome = evaluate(binary("math.powf"), {{0, 0, 0, 2, -2, 1}, {0, 1, 2, 0, 2, 3}});
  EXPECT_EQ(outcome.gradients[0], Numbers({0, 1, 0, 0, -4, 3}));
  EXPECT_TRUE(isClose(outcome.gradients[1], {0, 0, 0, std::numbers::ln2, kNan, 0}));
}

TEST(Tails, SaturatedActivationsHaveSlopeZero) {
  EXPECT_EQ(evaluate(unary("math.tanh"), {{1e10, -1e10, 0}}).gradients[0], Numbers({0, 0, 1}));
  EXPECT_EQ(evaluate(unary("prim.sigmoid"), {{89, -1e10, 0}}).gradients[0], Numbers({0, 0, 0.25}));
  EXPECT_EQ(evaluate(unary("prim.softplus"), {{1e10, -1e10, 0}}).gradients[0],
            Numbers({1, 0, 0.5}));
}

TEST(Tails, CrossEntropyIsBoundedAtCertainty) {
  Outcome outcome =
      evaluate(binary("prim.binary_cross_entropy"), {{0, 0, 1, 1, 0.5, 0.5}, {0, 1, 0, 1, 0, 1}});
  EXPECT_TRUE(isClose(outcome.y, {0, 100, 100, 0, std::numbers::ln2, std::numbers::ln2}));
  double steepest = 1.0 / 1e-12F; // PyTorch's floor is a float in every precision.
  EXPECT_TRUE(isClose(outcome.gradients[0], {0, -steepest, steepest, 0, 2, -2}));
}

TEST(Masks, StopANan) {
  Formula formula = {"mask", {"!v", "!v"}, "!v", R"(
    %mask = arith.constant dense<[true, false, false]> : tensor<3xi1>
    %zero = arith.constant dense<0.0> : !v
    %kept = arith.select %mask, %a, %zero : tensor<3xi1>, !v
    %y = arith.mulf %kept, %b : !v)"};
  EXPECT_EQ(evaluate(formula, {{1, 1, 1}, {2, kNan, 2}}).gradients[0], Numbers({2, 0, 0}));
}

} // namespace
} // namespace smallnn::test

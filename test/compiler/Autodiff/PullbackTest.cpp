#include "test/compiler/Formula.h"

#include <cmath>

namespace smallnn::test {
namespace {

/// h = tanh(c h + b[t]) from h = a. Its results are the last h and every h.
std::string recurrence(const std::string &direction) {
  return "%last, %all = prim.scan " + direction + R"( carry(%a : !v) over(%b : !tv) -> !v, !tv {
    ^bb0(%h: !v, %x: !v):
      %mixed = prim.contract %c [0, 1], %h [1] : (tensor<3x3xf64>, !v) -> !v
      %sum = arith.addf %mixed, %x : !v
      %next = math.tanh %sum : !v
      prim.yield %next, %next : !v, !v
    })";
}

Formula withRecurrence(const std::string &name, const std::string &direction,
                       const std::string &result, const std::string &rest) {
  return {name, {"!v", "!tv", "tensor<3x3xf64>"}, result, recurrence(direction) + rest};
}

/// a b[0] b[1] ... with each factor also multiplied by the captured c.
constexpr const char *kProduct = R"(
  %product = prim.scan carry(%a : !s) over(%b : !ts) -> !s {
  ^bb0(%p: !s, %x: !s):
    %factor = arith.mulf %x, %c : !s
    %next = arith.mulf %p, %factor : !s
    prim.yield %next : !s
  })";

std::vector<Formula> cases() {
  const std::string both = R"(
    %spread = prim.broadcast %last axes [1] : !v -> !tv
    %y = arith.mulf %spread, %all : !tv)";
  return {
      withRecurrence("last", "", "!v", "%y = math.sin %last : !v"),
      withRecurrence("outputs", "", "!tv", "%y = math.sin %all : !tv"),
      withRecurrence("both", "", "!tv", both),
      withRecurrence("reversed", "reverse", "!tv", both),
      withRecurrence("second_derivative", "", "!tv", "%y = prim.grad %all : !tv wrt %b : !tv"),
      withRecurrence("third_derivative", "reverse", "!v", R"(
        %first = prim.grad %last : !v wrt %c : tensor<3x3xf64>
        %y = prim.grad %first : tensor<3x3xf64> wrt %a : !v)"),
      {"carried_values_that_swap", {"!v", "!tv"}, "!v", R"(
        %zero = arith.constant dense<0.0> : !v
        %p, %q = prim.scan carry(%zero, %a : !v, !v) over(%b : !tv) -> !v, !v {
        ^bb0(%u: !v, %w: !v, %x: !v):
          %next = arith.mulf %u, %x : !v
          %raised = math.exp %next : !v
          prim.yield %w, %raised : !v, !v
        }
        %y = math.sin %q : !v)"},
      {"captured_value_yielded_as_it_is", {"!v", "!tv"}, "!tv", R"(
        %all = prim.scan over(%b : !tv) -> !tv {
        ^bb0(%x: !v):
          prim.yield %a : !v
        }
        %y = arith.mulf %all, %b : !tv)"},
      {"integer_carried", {"!s", "!ts"}, "!s", R"(
        %one = arith.constant dense<1> : tensor<i64>
        %count, %y = prim.scan carry(%one, %a : tensor<i64>, !s) over(%b : !ts) -> tensor<i64>, !s {
        ^bb0(%i: tensor<i64>, %p: !s, %x: !s):
          %position = arith.sitofp %i : tensor<i64> to !s
          %term = arith.mulf %position, %x : !s
          %next = arith.mulf %p, %term : !s
          %j = arith.addi %i, %one : tensor<i64>
          prim.yield %j, %next : tensor<i64>, !s
        })"},
      {"nested", {"!s", "!tv", "!s"}, "!s", R"(
        %y = prim.scan carry(%a : !s) over(%b : !tv) -> !s {
        ^bb0(%outer: !s, %row: !v):
          %total = prim.scan reverse carry(%outer : !s) over(%row : !v) -> !s {
          ^bb0(%inner: !s, %x: !s):
            %scaled = arith.mulf %inner, %c : !s
            %gated = arith.mulf %x, %outer : !s
            %sum = arith.addf %scaled, %gated : !s
            %next = math.cos %sum : !s
            prim.yield %next : !s
          }
          prim.yield %total : !s
        })"},
      {"gradient_inside", {"!v", "!tv", "!v"}, "!v", R"(
        %scale = math.exp %c : !v
        %y = prim.scan carry(%a : !v) over(%b : !tv) -> !v {
        ^bb0(%h: !v, %x: !v):
          %angle = arith.mulf %h, %scale : !v
          %wave = math.sin %angle : !v
          %energy = arith.mulf %wave, %x : !v
          %dh, %dc = prim.grad %energy : !v wrt %h, %c : !v, !v
          %next = arith.subf %dh, %dc : !v
          prim.yield %next : !v
        })"},
  };
}

class Scan : public testing::TestWithParam<Formula> {};

TEST_P(Scan, MatchesFiniteDifferences) { expectGradientsMatchDifferences(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Pullback, Scan, testing::ValuesIn(cases()), nameOf);

TEST(Pullback, ScanMatchesItsClosedForm) {
  // y = a b0 b1 b2 b3 c^4
  Formula formula = {"product",
                     {"!s", "!ts", "!s"},
                     "!s",
                     std::string(kProduct) + "%y = arith.negf %product : !s"};
  Outcome outcome = evaluate(formula, {{3}, {1, 2, 3, 4}, {2}});
  EXPECT_EQ(outcome.y, Numbers({-1152}));
  EXPECT_EQ(outcome.gradients, std::vector<Numbers>({{-384}, {-1152, -576, -384, -288}, {-2304}}));
}

TEST(Pullback, SecondDerivativeOfAScanMatchesItsClosedForm) {
  // y = 4 a b0 b1 b2 b3 c^3
  Formula formula = {"product",
                     {"!s", "!ts", "!s"},
                     "!s",
                     std::string(kProduct) + "%y = prim.grad %product : !s wrt %c : !s"};
  Outcome outcome = evaluate(formula, {{3}, {1, 2, 3, 4}, {2}});
  EXPECT_EQ(outcome.y, Numbers({2304}));
  EXPECT_EQ(outcome.gradients, std::vector<Numbers>({{768}, {2304, 1152, 768, 576}, {3456}}));
}

TEST(Pullback, SecondDerivativeMatchesItsClosedForm) {
  Formula formula = {
      "sine", {"!s"}, "!s", "%sine = math.sin %a : !s  %y = prim.grad %sine : !s wrt %a : !s"};
  Outcome outcome = evaluate(formula, {{0.5}});
  EXPECT_TRUE(isClose(outcome.y, {std::cos(0.5)}));
  EXPECT_TRUE(isClose(outcome.gradients[0], {-std::sin(0.5)}));
}

TEST(Pullback, GradientInsideAScanGoesThroughCapturedValues) {
  Formula formula = {"inside", {"!s", "!ts"}, "!ts", R"(
    %square = arith.mulf %a, %a : !s
    %y = prim.scan over(%b : !ts) -> !ts {
    ^bb0(%x: !s):
      %term = arith.mulf %square, %x : !s
      %slope = prim.grad %term : !s wrt %a : !s
      prim.yield %slope : !s
    })"};
  EXPECT_EQ(evaluate(formula, {{3}, {1, 2, 3, 4}}).y, Numbers({6, 12, 18, 24}));
}

TEST(Pullback, StopGradientHoldsForAnEnclosingGradient) {
  // y = d/da (stop(a) a^2) = 2 stop(a) a, whose own derivative is 2 stop(a).
  Formula formula = {"stop", {"!s"}, "!s", R"(
    %fixed = prim.stop_gradient %a : !s
    %square = arith.mulf %a, %a : !s
    %cube = arith.mulf %fixed, %square : !s
    %y = prim.grad %cube : !s wrt %a : !s)"};
  Outcome outcome = evaluate(formula, {{3}});
  EXPECT_EQ(outcome.y, Numbers({18}));
  EXPECT_EQ(outcome.gradients[0], Numbers({6}));
}

TEST(Pullback, GoesOnThroughAnInputThatDependsOnAnother) {
  Formula formula = {"chain", {"!s"}, "!s", R"(
    %square = arith.mulf %a, %a : !s
    %cube = arith.mulf %square, %a : !s
    %bySquare, %byA = prim.grad %cube : !s wrt %square, %a : !s, !s
    %y = arith.subf %byA, %bySquare : !s)"};
  EXPECT_EQ(evaluate(formula, {{3}}).y, Numbers({27 - 3}));
}

} // namespace
} // namespace smallnn::test

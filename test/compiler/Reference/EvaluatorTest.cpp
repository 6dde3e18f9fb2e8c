#include "compiler/Reference/Evaluator.h"

#include "test/compiler/Formula.h"

#include <cmath>
#include <numbers>

namespace smallnn::test {
namespace {

using namespace reference;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Numbers valueOf(const Formula &formula, const std::vector<Numbers> &arguments = {}) {
  return evaluate(formula, arguments).y;
}

TEST(Evaluator, ComputesFunctionsOfOneReal) {
  const std::map<std::string, double> atOneHalf = {{"arith.negf", -0.5},
                                                   {"math.absf", 0.5},
                                                   {"math.sqrt", std::numbers::sqrt2 / 2},
                                                   {"math.exp", 1.6487212707001},
                                                   {"math.expm1", 0.6487212707001},
                                                   {"math.log", -std::numbers::ln2},
                                                   {"math.log1p", 0.4054651081082},
                                                   {"math.tanh", 0.4621171572600},
                                                   {"math.sin", 0.4794255386042},
                                                   {"math.cos", 0.8775825618904},
                                                   {"math.erf", 0.5204998778130},
                                                   {"prim.sigmoid", 0.6224593312019},
                                                   {"prim.softplus", 0.9740769841801}};
  for (const auto &[op, expected] : atOneHalf)
    EXPECT_TRUE(
        isClose(valueOf({op, {"!s"}, "!s", "%y = " + op + " %a : !s"}, {{0.5}}), {expected}))
        << op;
}

TEST(Evaluator, ComputesFunctionsOfTwoReals) {
  const std::map<std::string, Numbers> results = {
      {"arith.addf", {5, kNan, kNan}},     {"arith.subf", {1, kNan, kNan}},
      {"arith.mulf", {6, kNan, kNan}},     {"arith.divf", {1.5, kNan, kNan}},
      {"arith.maximumf", {3, kNan, kNan}}, {"arith.minimumf", {2, kNan, kNan}},
      {"math.powf", {9, kNan, kNan}}};
  for (const auto &[op, expected] : results) {
    Formula formula = {op, {"!v", "!v"}, "!v", "%y = " + op + " %a, %b : !v"};
    EXPECT_TRUE(isClose(valueOf(formula, {{3, kNan, 2}, {2, 2, kNan}}), expected)) << op;
  }
}

TEST(Evaluator, WrapsIntegersAtTheirWidth) {
  const std::map<std::string, Numbers> results = {
      {"addi", {-0x1p31, 27, 18}},     {"subi", {0x1p31 - 2, -29, 6}},
      {"muli", {0x1p31 - 1, -28, 72}}, {"andi", {1, 28, 4}},
      {"ori", {0x1p31 - 1, -1, 14}},   {"xori", {0x1p31 - 2, -29, 10}},
      {"shrui", {0x1p30 - 1, 15, 0}}};
  for (const auto &[op, expected] : results) {
    Formula formula = {op, {}, "!v", R"(
      %i = arith.constant dense<[2147483647, -1, 12]> : tensor<3xi32>
      %j = arith.constant dense<[1, 28, 6]> : tensor<3xi32>
      %k = arith.)" + op + R"( %i, %j : tensor<3xi32>
      %y = arith.sitofp %k : tensor<3xi32> to !v)"};
    EXPECT_EQ(valueOf(formula), expected) << op;
  }
}

TEST(Evaluator, ConvertsAndComparesIntegers) {
  Formula formula = {"convert", {"!v"}, "!v", R"(
    %whole = arith.fptosi %a : !v to tensor<3xi64>
    %narrow = arith.trunci %whole : tensor<3xi64> to tensor<3xi32>
    %wide = arith.extsi %narrow : tensor<3xi32> to tensor<3xi64>
    %count = prim.iota : tensor<3xi64>
    %less = arith.cmpi slt, %wide, %count : tensor<3xi64>
    %least = arith.select %less, %wide, %count : tensor<3xi1>, tensor<3xi64>
    %y = arith.sitofp %least : tensor<3xi64> to !v)"};
  EXPECT_EQ(valueOf(formula, {{-2.7, 0x1p32 - 5, 9}}), Numbers({-2, -5, 2}));
}

TEST(Evaluator, DoesNotRoundToF32) {
  Formula formula = {"f32", {"!s"}, "!s", R"(
    %narrow = arith.truncf %a : !s to tensor<f32>
    %y = arith.extf %narrow : tensor<f32> to !s)"};
  EXPECT_EQ(valueOf(formula, {{0.1}}), Numbers({0.1}));
}

TEST(Evaluator, MovesElements) {
  Formula formula = {"views", {"!m"}, "tensor<3x3xf64>", R"(
    %turned = prim.broadcast %a axes [1, 0] : !m -> tensor<3x2xf64>
    %flat = prim.reshape %turned : tensor<3x2xf64> -> tensor<6xf64>
    %middle = prim.slice %flat axis 0 from 2 : tensor<6xf64> -> !v
    %column = prim.broadcast %middle axes [0] : !v -> tensor<3x1xf64>
    %y = prim.concat %turned, %column axis 1
        : (tensor<3x2xf64>, tensor<3x1xf64>) -> tensor<3x3xf64>)"};
  EXPECT_EQ(valueOf(formula, {{1, 2, 3, 4, 5, 6}}), Numbers({1, 4, 2, 2, 5, 5, 3, 6, 3}));
}

TEST(Evaluator, Contracts) {
  Formula formula = {"contract",
                     {"!m", "!m"},
                     "tensor<2x2xf64>",
                     "%y = prim.contract %a [1, 2], %b [0, 2] : (!m, !m) -> tensor<2x2xf64>"};
  EXPECT_EQ(valueOf(formula, {{1, 2, 3, 4, 5, 6}, {1, 0, 0, 0, 1, 1}}), Numbers({1, 4, 5, 11}));
}

TEST(Evaluator, ReducesAndPropagatesNan) {
  const std::map<std::string, Numbers> results = {
      {"sum", {-5, kNan, kNan}}, {"max", {-1, kNan, kNan}}, {"min", {-4, kNan, kNan}}};
  for (const auto &[combiner, expected] : results) {
    Formula formula = {
        combiner, {"!m"}, "!v", "%y = prim.reduce " + combiner + " %a axes [0] : !m -> !v"};
    EXPECT_TRUE(isClose(valueOf(formula, {{-1, kNan, 3, -4, 5, kNan}}), expected)) << combiner;
  }
}

TEST(Evaluator, ScansInBothDirections) {
  auto runningSum = [](const std::string &direction) {
    return Formula{"scan", {"!ts"}, "!ts", R"(
      %length = prim.extent time : tensor<i64>
      %start = arith.sitofp %length : tensor<i64> to !s
      %last, %y = prim.scan )" + direction + R"( carry(%start : !s) over(%a : !ts) -> !s, !ts {
      ^bb0(%sum: !s, %x: !s):
        %next = arith.addf %sum, %x : !s
        prim.yield %next, %next : !s, !s
      })"};
  };
  EXPECT_EQ(valueOf(runningSum(""), {{1, 2, 3, 4}}), Numbers({5, 7, 10, 14}));
  EXPECT_EQ(valueOf(runningSum("reverse"), {{1, 2, 3, 4}}), Numbers({14, 13, 11, 8}));
}

constexpr Source kSwap = {R"(!x = tensor<2x?xf64, #prim.symbols<rows>>
prim.slot @x input "x" : !x
prim.slot @limit input "limit" : !x
prim.slot @p state "p" : tensor<i64>
prim.slot @q state "q" : tensor<i64>
prim.entry train {
  %p = prim.read @p : tensor<i64>
  prim.write @q, %p : tensor<i64>
  %q = prim.read @q : tensor<i64>
  prim.write @p, %q : tensor<i64>
  %x = prim.read @x : !x
  %limit = prim.read @limit : !x
  %small = arith.cmpf olt, %x, %limit : !x
  prim.check %small, %x "x is too large" : tensor<2x?xi1, #prim.symbols<rows>>, !x
})",
                          "swap.mlir"};

class Swap : public testing::Test {
protected:
  Array &input(const std::string &name) { return slots[{SNN_ROLE_INPUT, name}]; }
  int64_t state(const std::string &name) { return slots[{SNN_ROLE_STATE, name}].integers.at(0); }
  Fault fault(snn_entry entry = SNN_ENTRY_TRAIN) {
    return Evaluator(kSwap).run(entry, slots).value_or(Fault{"no fault"});
  }

  Slots slots = {{{SNN_ROLE_INPUT, "x"}, {{2, 3}, {0, 0, 0, 0, 0, 0}}},
                 {{SNN_ROLE_INPUT, "limit"}, {{2, 3}, {1, 1, 1, 1, 1, 1}}},
                 {{SNN_ROLE_STATE, "p"}, {.integers = {1}}},
                 {{SNN_ROLE_STATE, "q"}, {.integers = {2}}}};
};

TEST_F(Swap, ReadsSeeTheStartOfTheStep) {
  EXPECT_EQ(fault().message, "no fault");
  EXPECT_EQ(state("p"), 2);
  EXPECT_EQ(state("q"), 1);
}

TEST_F(Swap, AFailedCheckNamesItsRowAndCommitsNothing) {
  input("x").reals[4] = 7;
  Fault failed = fault();
  EXPECT_EQ(failed.message, "swap.mlir:14:3: x is too large");
  EXPECT_EQ(failed.row, 1);
  EXPECT_EQ(failed.value, 7);
  EXPECT_EQ(state("p"), 1);
  EXPECT_EQ(state("q"), 2);
}

TEST_F(Swap, RefusesInputsWhoseRowsDiffer) {
  input("limit") = {{2, 1}, {1, 1}};
  EXPECT_EQ(fault().message, "input \"limit\" has shape [2, 1], but should have [2, 3]");
}

TEST_F(Swap, RefusesNoRows) {
  input("x") = {{2, 0}};
  EXPECT_EQ(fault().message, "input \"x\" has shape [2, 0], but should have [2, rows]");
}

TEST_F(Swap, RefusesTooFewElements) {
  input("x").reals.pop_back();
  EXPECT_EQ(fault().message, "input \"x\" has 5 reals, but its shape needs 6");
}

TEST_F(Swap, RefusesAMissingSlot) {
  slots.erase({SNN_ROLE_STATE, "q"});
  EXPECT_EQ(fault().message, "state \"q\" has no value");
}

TEST_F(Swap, RefusesAMissingEntry) {
  EXPECT_EQ(fault(SNN_ENTRY_PREDICT).message, "the model has no predict entry");
}

std::string faultOfEntry(const std::string &body) {
  Slots slots;
  Evaluator evaluator({"prim.entry train {\n" + body + "}", "m.mlir"});
  return evaluator.run(SNN_ENTRY_TRAIN, slots).value_or(Fault()).message;
}

TEST(Evaluator, RefusesWhatItCannotEvaluate) {
  EXPECT_TRUE(faultOfEntry("%x = prim.what").starts_with("m.mlir:2:6: error:"));
  EXPECT_EQ(faultOfEntry("%x = prim.iota : tensor<3xi32>\n%y = math.absi %x : tensor<3xi32>"),
            "m.mlir:3:6: this math.absi is not a primitive");
  EXPECT_EQ(faultOfEntry("%x = prim.iota : tensor<1000000000xi32>"),
            "m.mlir:2:6: this has 1000000000 elements, but the reference evaluator takes at most "
            "268435456; use fewer rows");
}

} // namespace
} // namespace smallnn::test

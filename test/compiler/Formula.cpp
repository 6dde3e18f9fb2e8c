#include "test/compiler/Formula.h"

#include <algorithm>
#include <cmath>
#include <fmt/ranges.h>
#include <numeric>
#include <random>

namespace smallnn::test {

using namespace reference;

static std::string parameterName(size_t index) { return {static_cast<char>('a' + index)}; }

static size_t rankOf(const std::string &type) {
  const std::map<std::string, size_t> abbreviations = {
      {"!s", 0}, {"!v", 1}, {"!m", 2}, {"!ts", 1}, {"!tv", 2}};
  return abbreviations.contains(type) ? abbreviations.at(type) : std::ranges::count(type, 'x');
}

std::string Formula::text() const {
  std::string slots;
  std::string reads;
  std::string writes;
  for (size_t i = 0; i < parameters.size(); ++i) {
    std::string p = parameterName(i);
    const std::string &type = parameters[i];
    slots += fmt::format("prim.slot @{0} parameter \"{0}\" : {1}\n"
                         "prim.slot @d{0} gradient \"{0}\" : {1}\n",
                         p, type);
    reads += fmt::format("%{0} = prim.read @{0} : {1}\n", p, type);
    // The reshape keeps the slot of an unreached gradient, so that its zeros are checked too.
    writes += fmt::format("%grad.{0} = prim.grad %loss : !s wrt %{0} : {1}\n"
                          "%kept.{0} = prim.reshape %grad.{0} : {1} -> {1}\n"
                          "prim.write @d{0}, %kept.{0} : {1}\n",
                          p, type);
  }
  std::vector<int> axes(rankOf(result));
  std::iota(axes.begin(), axes.end(), 0);
  return fmt::format(R"(
    #time = #prim.symbols<time>
    !s = tensor<f64>
    !v = tensor<3xf64>
    !m = tensor<2x3xf64>
    !ts = tensor<?xf64, #time>
    !tv = tensor<?x3xf64, #time>
    prim.slot @weights input "weights" : {0}
    prim.slot @y output "y" : {0}
    prim.slot @loss loss_sum "loss" : !s
    {1}
    prim.entry gradients {{
      {2}
      {3}
      %weights = prim.read @weights : {0}
      %weighted = arith.mulf %weights, %y : {0}
      %loss = prim.reduce sum %weighted axes {4} : {0} -> !s
      prim.write @y, %y : {0}
      prim.write @loss, %loss : !s
      {5}
    }})",
                     result, slots, reads, body, axes, writes);
}

Slots randomSlots(const Evaluator &evaluator) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(0.1, 0.9);
  Slots slots;
  for (const SlotInfo &slot : evaluator.slots()) {
    if (slot.key.first != SNN_ROLE_INPUT && slot.key.first != SNN_ROLE_PARAMETER)
      continue;
    Array &array = slots[slot.key] = {slot.shape};
    std::ranges::replace(array.shape, SNN_ROWS, 5);
    std::ranges::replace(array.shape, SNN_TIME, 4);
    size_t count =
        std::reduce(array.shape.begin(), array.shape.end(), size_t{1}, std::multiplies());
    if (slot.dtype == SNN_F32 || slot.dtype == SNN_F64)
      std::generate_n(std::back_inserter(array.reals), count, [&] { return uniform(random); });
    else
      std::generate_n(std::back_inserter(array.integers), count, [&] {
        return slot.key.second == "lengths" ? 1 + random() % 4 : random() % 2;
      });
  }
  return slots;
}

void run(const Evaluator &evaluator, snn_entry entry, Slots &slots) {
  if (std::optional<Fault> fault = evaluator.run(entry, slots))
    ADD_FAILURE() << fault->message;
}

Outcome evaluate(const Formula &formula, const std::vector<Numbers> &arguments,
                 EvaluatorOptions options) {
  Evaluator evaluator({formula.text(), formula.name}, options);
  Slots slots = randomSlots(evaluator);
  std::ranges::fill(slots[{SNN_ROLE_INPUT, "weights"}].reals, 1);
  for (size_t i = 0; i < arguments.size(); ++i)
    slots[{SNN_ROLE_PARAMETER, parameterName(i)}].reals = arguments[i];
  run(evaluator, SNN_ENTRY_GRADIENTS, slots);
  Outcome outcome{slots[{SNN_ROLE_OUTPUT, "y"}].reals};
  for (size_t i = 0; i < formula.parameters.size(); ++i)
    outcome.gradients.push_back(slots[{SNN_ROLE_GRADIENT, parameterName(i)}].reals);
  return outcome;
}

GradientCheck checkOwnGradients(const std::string &text, const Slots &before, double rows,
                                const std::function<void(Slots &)> &alter) {
  Slots after = before;
  run(Evaluator({text, "m.mlir"}), SNN_ENTRY_GRADIENTS, after);
  if (alter)
    alter(after);
  double loss = 0;
  for (const auto &[key, array] : after)
    if (key.first == SNN_ROLE_LOSS_SUM)
      loss = array.reals.front() / rows;
  return checkGradients({text, "m.mlir"}, before, loss, after);
}

void expectGradientsMatchDifferences(const Formula &formula) {
  std::string text = formula.text();
  GradientCheck check = checkOwnGradients(text, randomSlots(Evaluator({text, "m.mlir"})), 1);
  EXPECT_TRUE(check.passed) << check.errors << check.table;
}

testing::AssertionResult isClose(const Numbers &actual, const Numbers &expected, double tolerance) {
  auto close = [&](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) ||
           (std::isfinite(y) && std::abs(x - y) <= tolerance * std::abs(y));
  };
  if (std::ranges::equal(actual, expected, close))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format("{} is not close to {}", actual, expected);
}

} // namespace smallnn::test

#include "compiler/Reference/GradientCheck.h"

#include "compiler/Reference/Elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <fmt/format.h>
#include <numbers>
#include <numeric>
#include <random>

namespace smallnn::reference {
namespace {

using Vector = std::vector<double>;

constexpr int kDirections = 3;
/// Tried in turn. A step that straddles a kink gives a wrong slope, and a shorter one rarely does.
constexpr std::array kSteps = {1e-6, 1e-7, 1e-8};
/// How far finite differences move away from the given parameters.
constexpr double kNudge = 1e-4;
/// The relative error of a loss that is summed in f64.
constexpr double kLossNoise = 1e-14;
/// A gradient that should be zero is rounding noise, so each gradient's scale is taken to be at
/// least this share of the norm of all.
constexpr double kSmallestShare = 1e-2;
/// The relative error with which f32 code may compute what it compares with a kink.
constexpr double kRoundingReach = 1e-6;
/// How many points within that reach are searched for a kink.
constexpr size_t kNeighbours = 8;

double dot(const Vector &x, const Vector &y) {
  return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
}

double norm(const Vector &x) { return std::sqrt(dot(x, x)); }

Vector plus(Vector x, double scale, const Vector &y) {
  std::ranges::transform(x, y, x.begin(), [&](double a, double b) { return a + scale * b; });
  return x;
}

double distance(const Vector &x, const Vector &y) { return norm(plus(x, -1, y)); }

/// Zero where there is no error, at any scale.
double relative(double error, double scale) { return error == 0 ? 0 : error / scale; }

const Vector &gradientIn(const Slots &slots, const std::string &name) {
  return slots.at({SNN_ROLE_GRADIENT, name}).reals;
}

/// The loss and gradients at one point.
struct Evaluation {
  double loss = 0;
  Slots slots;
};

struct Row {
  std::string name;
  double norm = 0;
  double compiledError = 0;
  std::optional<double> differencesError;
  bool atKink = false;
};

class Checker {
public:
  Checker(Source source, const Slots &before, uint64_t seed)
      : model(source), transparent(source, {.ignoreStopGradient = true}), before(before),
        random(seed) {
    for (const SlotInfo &slot : model.slots()) {
      if (slot.key.first == SNN_ROLE_GRADIENT)
        names.push_back(slot.key.second);
      if (slot.dtype == SNN_F32)
        tolerance = kTolerances.f32;
      auto given = before.find(slot.key);
      auto axis = static_cast<size_t>(std::ranges::find(slot.shape, SNN_ROWS) - slot.shape.begin());
      if (slot.key.first == SNN_ROLE_INPUT && given != before.end() && axis < slot.shape.size() &&
          axis < given->second.shape.size())
        rows = static_cast<double>(given->second.shape[axis]);
    }
  }

  GradientCheck check(double compiledLoss, const Slots &compiled) {
    Evaluation reference = evaluate(model, before);
    if (errors.empty() && !std::isfinite(reference.loss))
      errors = fmt::format("the loss on this batch is {}, so it has no gradient", reference.loss);
    for (const std::string &name : names) {
      auto given = compiled.find({SNN_ROLE_GRADIENT, name});
      if (errors.empty() &&
          (given == compiled.end() ||
           given->second.reals.size() != gradientIn(reference.slots, name).size()))
        errors =
            fmt::format("the compiled gradient of \"{}\" is missing or has another size", name);
    }
    if (!errors.empty())
      return {.errors = errors};

    std::vector<Row> table = compareCompiled(reference, compiled);
    compareDifferences(table);
    if (!errors.empty())
      return {.errors = errors};
    double magnitude = std::abs(reference.loss);
    // A loss near zero comes from differences that cancel, so its error does not shrink with it.
    double lossError =
        std::abs(compiledLoss - reference.loss) / std::max(magnitude, kSmallestShare);
    table.insert(table.begin(), {"(loss)", magnitude, lossError});
    return report(table);
  }

private:
  /// After a fault, which is kept in `errors`, the result is empty.
  Evaluation evaluate(const Evaluator &evaluator, Slots slots) {
    auto isLossSum = [](const auto &slot) { return slot.first.first == SNN_ROLE_LOSS_SUM; };
    std::erase_if(slots, isLossSum);
    if (std::optional<Fault> fault = evaluator.run(SNN_ENTRY_GRADIENTS, slots)) {
      errors = fault->message;
      return {};
    }
    auto sum = std::ranges::find_if(slots, isLossSum);
    if (sum == slots.end() || sum->second.reals.empty()) {
      errors = "the model's gradients entry gives no loss";
      return {};
    }
    return {sum->second.reals.front() / rows, std::move(slots)};
  }

  /// Elements of mean 0 and variance 1, so that a gradient's slope along it is about its norm.
  Vector drawDirection(size_t size) {
    Vector direction(size);
    for (double &element : direction)
      element = std::numbers::sqrt3 * (static_cast<double>(random()) * 0x1p-63 - 1);
    return direction;
  }

  /// Moves each parameter's elements by about `reach` times their size plus `floor`.
  Slots perturb(double reach, double floor) {
    Slots slots = before;
    for (auto &[key, array] : slots) {
      if (key.first != SNN_ROLE_PARAMETER)
        continue;
      Vector direction = drawDirection(array.reals.size());
      std::ranges::transform(array.reals, direction, array.reals.begin(), [&](double x, double d) {
        return x + reach * (std::abs(x) + floor) * d;
      });
    }
    return slots;
  }

  std::vector<Row> compareCompiled(const Evaluation &reference, const Slots &compiled) {
    double total = 0;
    for (const std::string &name : names)
      total = std::hypot(total, norm(gradientIn(reference.slots, name)));

    std::vector<Row> table;
    std::vector<Evaluation> neighbours;
    for (const std::string &name : names) {
      const Vector &expected = gradientIn(reference.slots, name);
      double scale = std::max(norm(expected), kSmallestShare * total);
      double error = distance(gradientIn(compiled, name), expected);
      table.push_back({name, norm(expected), relative(error, scale)});
      if (table.back().compiledError <= tolerance || tolerance != kTolerances.f32)
        continue;

      // Rounding may have put the compiled code on the other side of a kink. If so, the reference
      // jumps as much between points that rounding cannot tell apart.
      while (neighbours.size() < kNeighbours)
        neighbours.push_back(evaluate(model, perturb(kRoundingReach, 0)));
      if (!errors.empty())
        break;
      table.back().atKink = std::ranges::any_of(neighbours, [&](const Evaluation &neighbour) {
        return error <= 2 * distance(gradientIn(neighbour.slots, name), expected);
      });
    }
    return table;
  }

  void compareDifferences(std::vector<Row> &table) {
    Slots point = perturb(kNudge, 1);
    Evaluation centre = evaluate(transparent, point);
    for (Row &row : table) {
      double worst = 0;
      for (int i = 0; i < kDirections && errors.empty(); ++i)
        worst = maximum(worst, slopeError(point, centre, row.name));
      row.differencesError = worst;
    }
  }

  /// Compares one parameter's gradient with the loss's slope along a random direction.
  double slopeError(Slots point, const Evaluation &centre, const std::string &name) {
    const Vector &gradient = gradientIn(centre.slots, name);
    Vector &parameter = point.at({SNN_ROLE_PARAMETER, name}).reals;
    Vector start = parameter;
    Vector direction = drawDirection(start.size());
    auto lossAt = [&](double step) {
      parameter = plus(start, step, direction);
      return evaluate(transparent, point).loss;
    };
    double error = 0;
    for (double step : kSteps) {
      double slope = (lossAt(step) - lossAt(-step)) / (2 * step);
      double noise = kLossNoise * std::abs(centre.loss) / step;
      error = relative(std::abs(slope - dot(gradient, direction)),
                       norm(gradient) + noise / kTolerances.finiteDifferences);
      if (error <= kTolerances.finiteDifferences)
        break;
    }
    return error;
  }

  GradientCheck report(const std::vector<Row> &table) const {
    size_t width = std::string_view("parameter").size();
    for (const Row &row : table)
      width = std::max(width, row.name.size());
    auto line = [&](const auto &...cells) {
      return fmt::format("{1:<{0}}  {2:>9}  {3:>14}  {4:>17}  {5}\n", width, cells...);
    };
    auto number = [](double x) { return fmt::format("{:.2e}", x); };

    GradientCheck result{.passed = true};
    result.table = line("parameter", "norm", "compiled error", "differences error", "verdict");
    for (const Row &row : table) {
      bool passed = (row.compiledError <= tolerance || row.atKink) &&
                    row.differencesError.value_or(0) <= kTolerances.finiteDifferences;
      result.passed &= passed;
      const char *praise = row.atKink ? "ok, at a kink" : "ok";
      result.table += line(row.name, number(row.norm), number(row.compiledError),
                           row.differencesError ? number(*row.differencesError) : "-",
                           passed ? praise : "WRONG");
    }
    if (transparent.ignoredStopGradient())
      result.table += "Finite differences checked the model without its stop_gradient.\n";
    result.table += fmt::format(
        "The gradients {} (relative limits: compiled {:.0e}, differences {:.0e}).\n",
        result.passed ? "agree" : "DO NOT agree", tolerance, kTolerances.finiteDifferences);
    return result;
  }

  Evaluator model;
  /// The model without its `stop_gradient`s.
  Evaluator transparent;
  const Slots &before;
  std::mt19937_64 random;
  /// The parameters that have gradients.
  std::vector<std::string> names;
  double tolerance = kTolerances.f64;
  double rows = 1;
  std::string errors;
};

} // namespace

GradientCheck checkGradients(Source source, const Slots &before, double compiledLoss,
                             const Slots &compiled, uint64_t seed) {
  return Checker(source, before, seed).check(compiledLoss, compiled);
}

} // namespace smallnn::reference

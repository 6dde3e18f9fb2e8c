#include "test/fuzz/Graph.h"

#include <algorithm>
#include <fmt/format.h>
#include <numeric>

namespace smallnn::fuzz {
namespace {

std::string annotation(std::string_view type, const Shape &shape) {
  return fmt::format(" : {}{}", type, shape.empty() ? "" : spell(shape));
}

Shape broadcast(Shape a, Shape b) {
  if (a.size() < b.size())
    std::swap(a, b);
  for (auto to = a.end() - std::ssize(b); int64_t extent : b) {
    if (*to == 1)
      *to = extent;
    ++to;
  }
  return a;
}

} // namespace

int64_t fixedElements(const Shape &shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, [](int64_t count, int64_t extent) {
    return isFixed(extent) ? count * extent : count;
  });
}

std::string spell(const Shape &shape) {
  std::vector<std::string> extents;
  for (int64_t extent : shape)
    extents.push_back(extent == SNN_ROWS   ? "rows"
                      : extent == SNN_TIME ? "time"
                                           : std::to_string(extent));
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

size_t axisOf(const Shape &shape, int64_t extent) {
  return std::ranges::find(shape, extent) - shape.begin();
}

bool broadcastsTo(const Shape &shape, const Shape &target) {
  return shape.size() <= target.size() &&
         std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                    [](int64_t from, int64_t to) { return from == 1 || from == to; });
}

Value number(double value) { return {fmt::format("{:.3g}", value)}; }

std::string Graph::nameForLine() const { return fmt::format("v{}", lines.size()); }

Value Graph::define(std::string_view head, Shape shape, std::string_view settings,
                    std::string_view tail) {
  Value result{"%" + nameForLine(), std::move(shape)};
  lines.push_back(fmt::format("{} = {}{}{}{}", result.text, head, settings.empty() ? "" : ", ",
                              settings, tail));
  return result;
}

Value Graph::input(const Shape &shape, Interval interval, std::string_view type) {
  inputs[nameForLine()] = interval;
  return define(fmt::format("input \"{}\"", nameForLine()), shape, "",
                annotation(type.empty() ? floatType : type, shape));
}

Value Graph::parameter(const Shape &shape, std::string_view settings) {
  return define(fmt::format("parameter \"{}\"", nameForLine()), shape, settings,
                annotation(floatType, shape));
}

Value Graph::hyperparameter(double value) {
  Value wide = define(fmt::format("hyperparameter \"{}\"", nameForLine()), {},
                      "value = " + number(value).text);
  return map("cast", {wide}, "dtype = " + floatType);
}

void Graph::output(const Value &x) {
  lines.push_back(fmt::format("output \"{}\" {}", nameForLine(), x.text));
}

void Graph::optimizer(std::string_view name, const Value &loss, std::string_view settings) {
  lines.push_back(fmt::format("{} {}, {}", name, loss.text, settings));
}

Value Graph::apply(std::string_view op, const std::vector<Value> &operands, Shape result,
                   std::string_view settings) {
  std::vector<std::string> texts(operands.size());
  std::ranges::transform(operands, texts.begin(), &Value::text);
  return define(fmt::format("{} {}", op, fmt::join(texts, ", ")), std::move(result), settings);
}

Value Graph::map(std::string_view op, const std::vector<Value> &operands,
                 std::string_view settings) {
  Shape result;
  for (const Value &operand : operands)
    result = broadcast(result, operand.shape);
  return apply(op, operands, result, settings);
}

Value Graph::layer(std::string_view op, const Value &x, Shape result, std::string_view settings) {
  return define(fmt::format("{} \"{}\" {}", op, nameForLine(), x.text), std::move(result),
                settings);
}

Value Graph::linear(const Value &x, int64_t features, std::string_view settings) {
  Shape result = x.shape;
  result.back() = features;
  return layer("linear", x, result,
               fmt::format("features = {}{}{}", features, settings.empty() ? "" : ", ", settings));
}

Value Graph::scan(const Value &sequence, size_t axis, const Value &initial, bool stacks,
                  std::string_view settings,
                  const std::function<Value(const Value &, const Value &)> &body) {
  const std::string name = "%" + nameForLine();
  lines.push_back(
      fmt::format("{0}_last, {0}_all = scan {0}_step in {1}, {0}_carried = {2}, axis = {3}, {4} {{",
                  name, sequence.text, initial.text, axis, settings));
  Shape step = sequence.shape;
  step.erase(step.begin() + axis);
  Value next = body({name + "_step", step}, {name + "_carried", initial.shape});
  lines.push_back(fmt::format("yield {0}, {0} }}", next.text));
  if (stacks)
    next.shape.insert(next.shape.begin() + axis, sequence.shape[axis]);
  return {name + (stacks ? "_all" : "_last"), next.shape};
}

Value Graph::matmul(const Value &a, const Value &b) {
  Shape result = broadcast({a.shape.begin(), a.shape.end() - 2}, //
                           {b.shape.begin(), b.shape.end() - 2});
  result.insert(result.end(), {a.shape[a.rank() - 2], b.shape.back()});
  return apply("matmul", {a, b}, result);
}

Value Graph::reduce(std::string_view op, const Value &x, const std::vector<size_t> &axes,
                    bool keep) {
  Shape result;
  for (size_t axis = 0; axis < x.rank(); ++axis)
    if (std::ranges::count(axes, axis) == 0)
      result.push_back(x.shape[axis]);
    else if (keep)
      result.push_back(1);
  return apply(op, {x}, result,
               fmt::format("axes = [{}], keepdims = {}", fmt::join(axes, ", "), keep));
}

Value Graph::reshape(const Value &x, const Shape &shape) {
  return apply("reshape", {x}, shape, "shape = " + spell(shape));
}

Value Graph::swapAxes(const Value &x, size_t first, size_t second) {
  if (first == second)
    return x;
  std::vector<size_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[first], axes[second]);
  Shape result = x.shape;
  std::swap(result[first], result[second]);
  return apply("transpose", {x}, result, fmt::format("axes = [{}]", fmt::join(axes, ", ")));
}

std::string Graph::text() const {
  return fmt::format("snn.model @random {{\n  {}\n}}\n", fmt::join(lines, "\n  "));
}

} // namespace smallnn::fuzz

// A network is a chain of random moves, some of which reach back to earlier links. Each move takes
// and gives a value with one `rows` axis, and keeps the size of its elements near 1.
#include "test/fuzz/Network.h"

#include "test/fuzz/Structures.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <fmt/format.h>

namespace smallnn::fuzz {
namespace {

constexpr Interval kData = {-1.5, 1.5};
constexpr size_t kMaxRank = 4;
/// A square weight of this width is large enough to get a schedule of its own.
constexpr int64_t kWide = 260;
/// Bounds the oracle's time.
constexpr int64_t kMaxElementsInRow = 300;
/// Stands for `rows` or `time` where a sum has to be scaled down.
constexpr double kTypicalExtent = 50;

bool hasTime(const Value &x) { return axisOf(x.shape, SNN_TIME) < x.rank(); }

class Network {
public:
  Network(Graph &graph, Dice &dice) : graph(graph), dice(dice) {}

  Value build() {
    using Move = Value (Network::*)(Value);
    static constexpr auto kMoves = std::to_array<Move>(
        {&Network::layer,     &Network::layer,     &Network::layer,    &Network::project,
         &Network::activate,  &Network::combine,   &Network::combine,  &Network::choose,
         &Network::addNoise,  &Network::concat,    &Network::slice,    &Network::regroup,
         &Network::transpose, &Network::normalize, &Network::pool,     &Network::softmax,
         &Network::relate,    &Network::slope,     &Network::multiply, &Network::recenter});
    Value x = start();
    for (int64_t moves = dice.between(2, 7); moves > 0; --moves) {
      links.push_back(x);
      x = (this->*dice.pick(kMoves))(x);
      if (dice.oneIn(12))
        graph.output(dice.oneIn(3) ? reduce(x, someAxes(x), false) : x);
    }
    return withFeaturesLast(x);
  }

private:
  Value start() {
    if (dice.oneIn(2))
      return addStructure(graph, dice);
    if (dice.oneIn(10))
      return activate(graph.linear(graph.input({SNN_ROWS, kWide}, kData), kWide));
    auto shape = dice.pick<Shape>({{SNN_ROWS},
                                   {SNN_ROWS},
                                   {SNN_ROWS},
                                   {SNN_ROWS},
                                   {SNN_ROWS, 3},
                                   {SNN_ROWS, SNN_TIME},
                                   {SNN_TIME, SNN_ROWS}});
    shape.push_back(widthBeside(shape));
    if (dice.oneIn(5))
      std::swap(shape.front(), shape.back());
    return layer(graph.input(shape, kData));
  }

  // Shapes ----------------------------------------------------------------------------------------

  /// A width for an axis that joins those of `others`.
  int64_t widthBeside(const Shape &others) {
    const int64_t width =
        dice.oneIn(12) ? dice.pick({130, 260}) : dice.pick({1, 3, 4, 7, 8, 15, 17, 33, 66});
    const int64_t steps = std::ranges::count(others, SNN_TIME) ? 4 : 1;
    return width == 1 || width * steps * fixedElements(others) <= kMaxElementsInRow
               ? width
               : widthBeside(others);
  }

  int64_t widthFor(const Value &x) { return widthBeside({x.shape.begin(), x.shape.end() - 1}); }

  /// Never empty.
  std::vector<size_t> someAxes(const Value &x) {
    std::vector<size_t> axes;
    const size_t certain = dice.below(x.rank());
    for (size_t axis = 0; axis < x.rank(); ++axis)
      if (axis == certain || dice.oneIn(4))
        axes.push_back(axis);
    return axes;
  }

  /// Adds one to `x` if it has none.
  size_t someFixedAxis(Value &x) {
    if (std::ranges::none_of(x.shape, isFixed)) {
      Shape shape = x.shape;
      shape.push_back(1);
      x = graph.reshape(x, shape);
    }
    const size_t axis = dice.below(x.rank());
    return isFixed(x.shape[axis]) ? axis : someFixedAxis(x);
  }

  Value withFeaturesLast(Value x) {
    if (isFixed(x.shape.back()))
      return x;
    const size_t axis = someFixedAxis(x);
    return graph.swapAxes(x, axis, x.rank() - 1);
  }

  // Operands --------------------------------------------------------------------------------------

  /// Prefers to share an earlier one.
  Value parameter(const Shape &shape, std::string_view init) {
    auto earlier = std::ranges::find(parameters, shape, &Value::shape);
    if (earlier != parameters.end() && !dice.oneIn(4))
      return *earlier;
    return parameters.emplace_back(
        graph.parameter(shape, fmt::format("init = {}, frozen = {}", init, dice.oneIn(6))));
  }

  Value weight(const Shape &shape, int64_t summed) {
    return parameter(shape, fmt::format("normal(0, {:.3g})", 1 / std::sqrt(summed)));
  }

  /// A value that broadcasts to the shape of `x`.
  Value partner(const Value &x) {
    const Value link = dice.pick(links);
    if (link.text != x.text && broadcastsTo(link.shape, x.shape))
      return dice.oneIn(6) ? graph.map("stop_gradient", {link}) : link;
    if (isFixed(link.shape.back()) && isFixed(x.shape.back()) && dice.oneIn(2) &&
        std::equal(link.shape.begin(), link.shape.end() - 1, x.shape.begin(), x.shape.end() - 1))
      return graph.linear(link, x.shape.back());
    if (dice.oneIn(6))
      return graph.hyperparameter(dice.real(0.5, 1));

    const bool isInput = dice.oneIn(2);
    Shape shape(x.shape.begin() + (dice.oneIn(3) ? dice.between(0, x.rank()) : 0), x.shape.end());
    for (int64_t &extent : shape)
      if (dice.oneIn(4) || (!isInput && !isFixed(extent)))
        extent = 1;
    return isInput ? graph.input(shape, kData) : parameter(shape, "uniform(0.5, 1.5)");
  }

  /// At least 1.
  Value positive(const Value &x) { return graph.map("add", {graph.map("square", {x}), number(1)}); }

  Value reduce(const Value &x, const std::vector<size_t> &axes, bool keep) {
    const std::string_view op = dice.pick({"mean", "mean", "sum", "max", "min"});
    Value result = graph.reduce(op, x, axes, keep);
    double terms = 1;
    for (size_t axis : axes)
      terms *= isFixed(x.shape[axis]) ? static_cast<double>(x.shape[axis]) : kTypicalExtent;
    return op == "sum" ? graph.map("div", {result, number(terms)}) : result;
  }

  // Moves -----------------------------------------------------------------------------------------

  Value layer(Value x) { return activate(project(x)); }

  Value project(Value x) {
    x = withFeaturesLast(x);
    const int64_t in = x.shape.back();
    Shape result = x.shape;
    const int64_t out = result.back() = widthFor(x);
    switch (dice.below(5)) {
    case 0:
      return graph.apply("dense", {x, weight({out, in}, in), parameter({out}, "uniform(-1, 1)")},
                         result);
    case 1: { // Tied weights, as in an autoencoder.
      const Value tied = weight({out, in}, std::max(in, out));
      return graph.matmul(activate(graph.apply("dense", {x, tied}, result)), tied);
    }
    default:
      return graph.linear(
          x, out,
          dice.pick({"", "", "bias = false", "frozen = true", "init = xavier_normal",
                     "init = xavier_uniform(0.8), bias_init = 0.1", "init = kaiming_uniform(1)",
                     "init = kaiming_normal(1)"}));
    }
  }

  /// The products that a layer is not: by a vector, from the left, and by a matrix for each row.
  Value multiply(Value x) {
    x = withFeaturesLast(x);
    const int64_t in = x.shape.back();
    const int64_t across = x.shape[x.rank() - 2];
    Shape leading(x.shape.begin(), x.shape.end() - 1);
    if (dice.oneIn(4))
      return graph.apply("matmul", {x, weight({in}, in)}, leading);
    if (!isFixed(across))
      return graph.matmul(x, weight({in, widthFor(x)}, in));
    if (dice.oneIn(2))
      return graph.matmul(weight({dice.pick({1, 3}), across}, across), x);
    const Value other = graph.swapAxes(graph.linear(x, widthFor(x)), x.rank() - 2, x.rank() - 1);
    return graph.map("div", {graph.matmul(graph.map("tanh", {other}), graph.linear(x, 3)),
                             number(std::sqrt(across))});
  }

  Value activate(Value x) {
    switch (dice.below(10)) {
    case 0:
      return graph.map(dice.pick({"log", "log1p", "sqrt", "rsqrt"}), {positive(x)});
    case 1:
      return graph.map(dice.pick({"exp", "expm1", "square"}), {graph.map("tanh", {x})});
    case 2:
      return graph.map("clamp", {x, number(-0.7), number(0.9)});
    case 3: {
      const Value wide = graph.map("cast", {x}, "dtype = f64");
      return graph.map("cast", {graph.map("tanh", {wide})}, "dtype = " + graph.floatType);
    }
    default:
      const auto [op, settings] = dice.pick<std::pair<const char *, const char *>>(
          {{"relu", ""},
           {"relu", ""},
           {"leaky_relu", "negative_slope = 0.2"},
           {"elu", "alpha = 0.8"},
           {"gelu", ""},
           {"gelu", "approximate = tanh"},
           {"softplus", "beta = 2, threshold = 3"},
           {dice.pick({"silu", "sigmoid", "tanh"}), ""},
           {dice.pick({"sin", "cos", "erf", "abs", "neg"}), ""}});
      return graph.map(op, {x}, settings);
    }
  }

  Value combine(Value x) {
    const Value other = partner(x);
    const std::string_view op =
        dice.pick({"add", "add", "sub", "mul", "mul", "div", "pow", "minimum", "maximum"});
    if (op == "div")
      return graph.map(op, {x, positive(other)});
    if (op == "pow")
      return graph.map(op, {positive(graph.map("tanh", {x})), graph.map("tanh", {other})});
    return dice.oneIn(2) ? graph.map(op, {x, other}) : graph.map(op, {other, x});
  }

  Value choose(Value x) {
    Value mask = graph.input(x.shape, {0, 1}, "bool");
    if (dice.oneIn(2))
      mask = graph.map(dice.pick({"logical_and", "logical_or"}),
                       {graph.map(dice.pick({"lt", "ge"}), {x, number(0.3)}), mask});
    return graph.map("where", {mask, x, partner(x)});
  }

  Value addNoise(Value x) {
    if (dice.oneIn(4))
      return graph.map("add", {x, graph.map("mul", {graph.map("randn_like", {x}), number(0.3)})});
    return graph.map("dropout", {x}, "p = 0.25");
  }

  Value concat(Value x) {
    const size_t axis = someFixedAxis(x);
    if (fixedElements(x.shape) > kMaxElementsInRow)
      return x;
    std::vector<Value> parts = {x};
    Shape result = x.shape;
    for (int64_t more = dice.between(1, 2); more > 0; --more) {
      Shape shape = x.shape;
      shape[axis] = dice.pick({1, 3, 7});
      const Value part = dice.oneIn(2) ? graph.input(shape, kData) : activate(x);
      parts.insert(dice.oneIn(2) ? parts.begin() : parts.end(), part);
      result[axis] += part.shape[axis];
    }
    return graph.apply("concat", parts, result, fmt::format("axis = {}", axis));
  }

  /// One range, or two that may overlap and that gate each other.
  Value slice(Value x) {
    const size_t axis = someFixedAxis(x);
    Shape result = x.shape;
    result[axis] = dice.between(1, x.shape[axis]);
    auto cut = [&] {
      const int64_t first = dice.between(0, x.shape[axis] - result[axis]);
      return graph.apply(
          "slice", {x}, result,
          fmt::format("axis = {}, start = {}, end = {}", axis, first, first + result[axis]));
    };
    return dice.oneIn(2) ? cut() : graph.map("mul", {cut(), graph.map("sigmoid", {cut()})});
  }

  /// Merges an axis with the next, splits it, or both.
  Value regroup(Value x) {
    const size_t axis = someFixedAxis(x);
    Shape shape = x.shape;
    if (axis + 1 < shape.size() && isFixed(shape[axis + 1])) {
      shape[axis] *= shape[axis + 1];
      shape.erase(shape.begin() + axis + 1);
    }
    if (shape.size() < kMaxRank && (shape == x.shape || dice.oneIn(2))) {
      int64_t factor = dice.between(2, 11);
      while (shape[axis] % factor != 0)
        --factor;
      shape[axis] /= factor;
      shape.insert(shape.begin() + axis + dice.below(2), factor);
    }
    return graph.reshape(x, shape);
  }

  Value transpose(Value x) {
    const size_t first = dice.below(x.rank());
    return graph.swapAxes(x, first, (first + 1) % x.rank());
  }

  /// Layer norm, batch norm and their kin.
  Value normalize(Value x) {
    const std::vector<size_t> axes = someAxes(x);
    x = graph.map("sub", {x, graph.map("mul", {graph.reduce("mean", x, axes, true), number(0.7)})});
    return graph.map("mul",
                     {x, graph.map("rsqrt", {graph.reduce("mean", positive(x), axes, true)})});
  }

  Value recenter(Value x) {
    const Value statistic = reduce(x, someAxes(x), true);
    // The shift keeps an element that equals its statistic off the kink of a later activation.
    return graph.map("sub", {x, graph.map("add", {statistic, number(0.2)})});
  }

  Value pool(Value x) {
    const size_t axis = hasTime(x) ? axisOf(x.shape, SNN_TIME) : someFixedAxis(x);
    return reduce(x, {axis}, dice.oneIn(3));
  }

  Value softmax(Value x) {
    const std::string axis = fmt::format("axis = {}", dice.below(x.rank()));
    if (dice.oneIn(2))
      return graph.map("div", {graph.map("log_softmax", {x}, axis), number(3)});
    return graph.map("add", {graph.map("softmax", {x}, axis), x});
  }

  /// Lets every row, or every time step, meet every other: by attention or by distances.
  Value relate(Value x) {
    x = withFeaturesLast(x);
    const size_t last = x.rank() - 1;
    x = graph.swapAxes(x, axisOf(x.shape, hasTime(x) && !dice.oneIn(4) ? SNN_TIME : SNN_ROWS),
                       last - 1);
    if (fixedElements(x.shape) > 8 * x.shape.back())
      return x;
    const Value keys = graph.swapAxes(graph.linear(x, 3), last - 1, last);
    const Value pairs =
        dice.oneIn(2) ? graph.matmul(graph.linear(x, 3), keys)
                      : graph.map("sub", {graph.linear(x, 1), reduce(keys, {last - 1}, true)});
    if (dice.oneIn(2))
      return graph.map("add", {x, reduce(activate(pairs), {last}, true)});
    const Value weights = graph.map("softmax", {dice.oneIn(4) ? addNoise(pairs) : pairs});
    return graph.matmul(weights, graph.linear(x, dice.pick({1, 7, 17})));
  }

  /// Puts a derivative in the forward pass, so that training takes a second one.
  Value slope(Value x) {
    const Value energy = graph.map("tanh", {project(x)});
    return graph.map("add", {x, graph.map("tanh", {graph.apply("grad", {energy, x}, x.shape)})});
  }

  Graph &graph;
  Dice &dice;
  std::vector<Value> links;
  std::vector<Value> parameters;
};

} // namespace

Value addNetwork(Graph &graph, Dice &dice) { return Network(graph, dice).build(); }

} // namespace smallnn::fuzz

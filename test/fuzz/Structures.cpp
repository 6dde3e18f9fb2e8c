// The parts of a network that need loops, windows or tables.
#include "test/fuzz/Structures.h"

#include <fmt/format.h>

namespace smallnn::fuzz {
namespace {

constexpr Interval kData = {-1.5, 1.5};

class Sequences {
public:
  Sequences(Graph &graph, Dice &dice) : graph(graph), dice(dice) {}

  Value build() {
    const auto length = dice.pick<int64_t>({SNN_TIME, SNN_TIME, 1, 4});
    timeAxis = dice.below(2);
    Shape leading = {SNN_ROWS};
    leading.insert(leading.begin() + timeAxis, length);
    if (dice.oneIn(3))
      lengths = ", lengths = " + drawLengths(length).text;

    Value x = dice.oneIn(2) ? embed(leading) : graph.input(withFeatures(leading, width()), kData);
    for (int64_t layers = dice.between(1, 2); layers > 0 && x.rank() == 3; --layers)
      x = dice.oneIn(2) ? recurrentLayer(x) : writtenCell(x);
    return x;
  }

private:
  int64_t width() { return dice.pick({1, 3, 8, 11, 17}); }

  static Shape withFeatures(Shape leading, int64_t features) {
    leading.push_back(features);
    return leading;
  }

  Value drawLengths(int64_t length) {
    // Only an input itself has its rows sorted.
    if (isFixed(length))
      return graph.input({SNN_ROWS}, {1, static_cast<double>(length)}, "i64");
    const Value most = graph.apply("extent of = time", {}, {});
    return graph.map("minimum", {graph.input({SNN_ROWS}, {1, dice.pick({2.0, 9.0})}, "i64"), most});
  }

  Value embed(const Shape &leading) {
    const int64_t count = dice.pick({2, 7, 300});
    const Value words = graph.input(leading, {0, static_cast<double>(count - 1)}, "i64");
    const int64_t features = width();
    return graph.layer("embedding", words, withFeatures(leading, features),
                       fmt::format("count = {}, features = {}{}", count, features,
                                   dice.oneIn(2) ? ", padding_idx = 1" : ""));
  }

  Value recurrentLayer(const Value &x) {
    const int64_t features = width();
    const bool bidirectional = dice.oneIn(3);
    Shape result = x.shape;
    result.back() = features * (bidirectional ? 2 : 1);
    return graph.layer(dice.pick({"lstm", "gru", "rnn"}), x, result,
                       fmt::format("features = {}, bidirectional = {}, batch_first = {}{}{}",
                                   features, bidirectional, timeAxis == 1, lengths,
                                   dice.oneIn(4) ? ", layers = 2, dropout = 0.25" : ""));
  }

  Value writtenCell(const Value &x) {
    const int64_t features = width();
    const Value context = graph.linear(graph.input({SNN_ROWS, 3}, kData), features);
    auto cell = [&](const Value &step, const Value &state) {
      Value sum = graph.map("add", {graph.linear(step, features), graph.linear(state, features)});
      if (dice.oneIn(3))
        sum = graph.map("add", {sum, context});
      if (dice.oneIn(4))
        sum = graph.map("dropout", {sum}, "p = 0.25");
      if (dice.oneIn(4)) // Along rows, this leaves no tile alone. Padding would enter the mean.
        sum = graph.map(
            "sub",
            {sum, graph.map("mul",
                            {graph.reduce("mean", sum, {lengths.empty() ? dice.below(2) : 1}, true),
                             number(0.7)})});
      Value candidate = graph.map(dice.pick({"tanh", "sin"}), {sum});
      if (dice.oneIn(2))
        return candidate;
      const Value gate = graph.map("sigmoid", {graph.linear(candidate, features)});
      return graph.map("add",
                       {state, graph.map("mul", {gate, graph.map("sub", {candidate, state})})});
    };
    return graph.scan(x, timeAxis, context, !dice.oneIn(3),
                      fmt::format("reverse = {}{}", dice.oneIn(3), lengths), cell);
  }

  Graph &graph;
  Dice &dice;
  size_t timeAxis = 0;
  /// A setting, with its comma.
  std::string lengths;
};

class Images {
public:
  Images(Graph &graph, Dice &dice) : graph(graph), dice(dice) {}

  Value build() {
    Shape shape = {SNN_ROWS, dice.pick({1, 2, 6}), dice.between(3, 9)};
    if (dice.oneIn(2))
      shape.push_back(dice.between(2, 5));
    Value x = graph.input(shape, kData);
    for (int64_t layers = dice.between(1, 3); layers > 0; --layers) {
      x = graph.map(dice.pick({"tanh", "silu"}), {convolve(x)});
      if (dice.oneIn(3))
        x = pool(x);
    }
    return graph.linear(graph.reshape(x, {SNN_ROWS, fixedElements(x.shape)}), dice.pick({4, 17}));
  }

private:
  struct Window {
    int64_t size;
    int64_t stride;
    int64_t dilation;
    int64_t padding;

    int64_t span() const { return (size - 1) * dilation + 1; }
    std::string settings() const {
      return fmt::format("kernel = {}, stride = {}, padding = {}", size, stride, padding);
    }
  };

  /// Draws one that fits, and gives the shape that it leaves.
  Window fit(Shape &shape, int64_t mostDilation) {
    Window window{dice.between(1, 3), dice.pick({1, 1, 2, 3}), dice.between(1, mostDilation), 0};
    window.padding = dice.between(0, window.size / 2);
    Shape result = shape;
    for (size_t axis = 2; axis < shape.size(); ++axis) {
      const int64_t room = shape[axis] + 2 * window.padding - window.span();
      if (room < 0)
        return fit(shape, mostDilation);
      result[axis] = room / window.stride + 1;
    }
    shape = result;
    return window;
  }

  Value convolve(const Value &x) {
    const int64_t groups =
        x.shape[1] % 2 == 0 && dice.oneIn(3) ? dice.pick({int64_t{2}, x.shape[1]}) : 1;
    Shape result = x.shape;
    result[1] = groups * (groups > 2 ? 1 : dice.pick({1, 3, 8}));
    const bool transposes = fixedElements(x.shape) <= 8 * x.shape[1] && dice.oneIn(3);
    Window window{dice.between(1, 3), dice.between(1, 2), 1, 0};
    if (transposes)
      for (size_t axis = 2; axis < result.size(); ++axis)
        result[axis] = (result[axis] - 1) * window.stride + window.span();
    else
      window = fit(result, 2);
    return graph.layer(transposes ? "conv_transpose" : "conv", x, result,
                       fmt::format("features = {}, {}, dilation = {}, groups = {}", result[1],
                                   window.settings(), window.dilation, groups));
  }

  Value pool(const Value &x) {
    Shape result = x.shape;
    const Window window = fit(result, 1);
    return graph.apply(dice.pick({"max_pool", "avg_pool"}), {x}, result, window.settings());
  }

  Graph &graph;
  Dice &dice;
};

} // namespace

Value addStructure(Graph &graph, Dice &dice) {
  return dice.oneIn(2) ? Sequences(graph, dice).build() : Images(graph, dice).build();
}

} // namespace smallnn::fuzz

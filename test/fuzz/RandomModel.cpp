#include "test/fuzz/RandomModel.h"

#include "test/fuzz/Network.h"

#include <cfloat>
#include <fmt/format.h>

namespace smallnn::fuzz {
namespace {

/// Lopsided, so that the rows' gradients do not cancel.
constexpr Interval kTargets = {0.3, 1};

Value addCrossEntropy(Graph &graph, Dice &dice, Value logits, std::string_view reduction) {
  const int64_t classes = logits.shape.back();
  const size_t axis = dice.oneIn(4) ? dice.below(logits.rank()) : logits.rank() - 1;
  logits = graph.swapAxes(logits, axis, logits.rank() - 1);
  Shape labels = logits.shape;
  labels.erase(labels.begin() + axis);

  std::string settings = fmt::format("reduction = {}, axis = {}, label_smoothing = {}", reduction,
                                     axis, dice.pick({0.0, 0.0, 0.1}));
  std::vector<Value> operands = {logits};
  if (dice.oneIn(4)) {
    operands.push_back(graph.input(logits.shape, {0, 2.0 / static_cast<double>(classes)}));
  } else {
    operands.push_back(graph.input(labels, {0, static_cast<double>(classes - 1)}, "i64"));
    // The mean of a batch whose labels are all ignored is NaN.
    settings += dice.oneIn(3) && reduction != "mean" ? ", ignore_index = 1" : "";
  }
  if (dice.oneIn(3))
    operands.push_back(graph.input({classes}, kTargets));
  return graph.apply("cross_entropy", operands, labels, settings);
}

/// Adds a last layer, which is an output, and gives a loss on it.
Value addHead(Graph &graph, Dice &dice, const Value &hidden) {
  const std::string_view op =
      dice.pick({"mse", "l1", "huber", "bce", "bce_with_logits", "cross_entropy", "cross_entropy"});
  const bool classifies = op == "cross_entropy";
  Value head = graph.linear(hidden, dice.pick({classifies ? 2 : 1, 3, 7, 10, 17}));
  if (op == "bce")
    head = graph.map("sigmoid", {graph.map("tanh", {head})});
  graph.output(head);

  const std::string_view reduction = dice.pick({"mean", "mean", "mean", "sum", "none"});
  Value loss = classifies ? addCrossEntropy(graph, dice, head, reduction)
                          : graph.map(op, {head, graph.input(head.shape, kTargets)},
                                      fmt::format("reduction = {}", reduction));
  if (reduction == "none")
    return graph.apply("mean", {graph.map("mul", {loss, graph.input(loss.shape, kTargets)})}, {});
  loss.shape = {};
  if (reduction == "sum")
    return graph.map("mul", {loss, number(0.01 / static_cast<double>(fixedElements(head.shape)))});
  return loss;
}

/// Each `eps` is large, or the update would turn the rounding error of a tiny gradient into a full
/// step.
void addOptimizer(Graph &graph, Dice &dice, const Value &loss) {
  const auto [name, settings] = dice.pick<std::pair<const char *, const char *>>({
      {"sgd", ""},
      {"sgd", ", momentum = 0.8, dampening = 0.1"},
      {"sgd", ", momentum = 0.8, nesterov = true"},
      {"adam", ", eps = 0.2"},
      {"adam", ", eps = 0.2, beta1 = 0.7, beta2 = 0.6, amsgrad = true"},
      {"adamw", ", eps = 0.2"},
      {"rmsprop", ", eps = 0.5"},
      {"rmsprop", ", eps = 0.5, alpha = 0.8, momentum = 0.5, centered = true"},
  });
  std::string all = fmt::format("lr = 0.02{}", settings);
  for (const char *extra : {", weight_decay = 0.05", ", clip_norm = 0.3", ", clip_value = 0.1"})
    all += dice.oneIn(4) ? extra : "";
  graph.optimizer(name, loss, all);
}

} // namespace

RandomModel::RandomModel(uint64_t seed) {
  Dice dice(seed);
  const bool isDouble = dice.oneIn(3);
  Graph graph(isDouble ? "f64" : "f32");
  const Value hidden = addNetwork(graph, dice);
  Value loss = addHead(graph, dice, hidden);
  if (dice.oneIn(6))
    loss = graph.map("add", {loss, addHead(graph, dice, hidden)});
  // Here every gradient waits for a sum over all rows.
  if (dice.oneIn(8))
    loss = graph.map("log1p", {loss});
  addOptimizer(graph, dice, loss);

  text = graph.text();
  inputs = graph.inputs;
  // Layers are in f32 unless something is declared otherwise.
  epsilon = isDouble && text.find(": f64") != std::string::npos ? DBL_EPSILON : FLT_EPSILON;
}

} // namespace smallnn::fuzz

#ifndef SMALLNN_TEST_FUZZ_GRAPH_H
#define SMALLNN_TEST_FUZZ_GRAPH_H

#include "smallnn/abi.h"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace smallnn::fuzz {

/// Sizes, SNN_ROWS and SNN_TIME.
using Shape = std::vector<int64_t>;

constexpr bool isFixed(int64_t extent) { return extent > 0; }
/// The product of the fixed extents.
int64_t fixedElements(const Shape &shape);
/// The rank, if no axis has that extent.
size_t axisOf(const Shape &shape, int64_t extent);
std::string spell(const Shape &shape);
bool broadcastsTo(const Shape &shape, const Shape &target);

struct Value {
  /// As an operand is written.
  std::string text;
  Shape shape;

  size_t rank() const { return shape.size(); }
};

Value number(double value);

/// The numbers that an input may hold.
struct Interval {
  double low;
  double high;
};

/// Writes a model's ops as text, and keeps track of their shapes. Settings are "key = value, ...".
class Graph {
public:
  explicit Graph(std::string floatType) : floatType(std::move(floatType)) {}

  Value input(const Shape &shape, Interval interval, std::string_view type = "");
  Value parameter(const Shape &shape, std::string_view settings);
  Value hyperparameter(double value);
  void output(const Value &x);
  void optimizer(std::string_view name, const Value &loss, std::string_view settings);

  Value apply(std::string_view op, const std::vector<Value> &operands, Shape result,
              std::string_view settings = "");
  /// For ops whose result has the shape that their operands broadcast to.
  Value map(std::string_view op, const std::vector<Value> &operands,
            std::string_view settings = "");
  /// A layer that owns its parameters.
  Value layer(std::string_view op, const Value &x, Shape result, std::string_view settings);
  /// Runs `body` on each step of `sequence` and on the carried value, which it gives the next of.
  /// The result is the last of those, or with `stacks` all of them along the sequence's axis.
  Value scan(const Value &sequence, size_t axis, const Value &initial, bool stacks,
             std::string_view settings,
             const std::function<Value(const Value &, const Value &)> &body);
  Value linear(const Value &x, int64_t features, std::string_view settings = "");
  Value matmul(const Value &a, const Value &b);
  Value reduce(std::string_view op, const Value &x, const std::vector<size_t> &axes, bool keep);
  Value reshape(const Value &x, const Shape &shape);
  Value swapAxes(const Value &x, size_t first, size_t second);

  std::string text() const;

  const std::string floatType;
  std::map<std::string, Interval> inputs;

private:
  /// `head` ends with a name, or with the op. `tail` is a type, with its colon.
  Value define(std::string_view head, Shape shape, std::string_view settings,
               std::string_view tail = "");
  /// No two lines get the same one.
  std::string nameForLine() const;

  std::vector<std::string> lines;
};

} // namespace smallnn::fuzz

#endif

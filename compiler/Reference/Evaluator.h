// The oracle for compiled code: primitives evaluated one by one, in float64.
// This header includes nothing of LLVM's.
#ifndef SMALLNN_COMPILER_REFERENCE_EVALUATOR_H
#define SMALLNN_COMPILER_REFERENCE_EVALUATOR_H

#include "compiler/Driver/Compile.h"
#include "smallnn/abi.h"

#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace smallnn::reference {

using smallnn::Array;

/// Values by their slot's role and name.
using SlotKey = std::pair<snn_role, std::string>;
using Slots = std::map<SlotKey, Array>;

struct SlotInfo {
  SlotKey key;
  snn_dtype dtype;
  /// Sizes, SNN_ROWS and SNN_TIME.
  std::vector<int64_t> shape;
};

/// A check on the data that did not hold, or a slot that is missing or has the wrong shape.
struct Fault {
  std::string message;
  int64_t row = -1;
  double value = 0;
};

struct EvaluatorOptions {
  /// Evaluates what the back ends are given, to test the passes that lead there.
  bool simplified = false;
  /// Lets gradients through every `stop_gradient` that the source spells out.
  bool ignoreStopGradient = false;
};

/// f32 is computed as f64, with no rounding. Integers wrap at their width.
class Evaluator {
public:
  /// Takes a model, or a module of primitives.
  explicit Evaluator(Source source, EvaluatorOptions options = {});
  ~Evaluator();

  /// Located messages. If there are any, there are no slots and `run` faults.
  const std::string &errors() const;
  /// In the order of the artifact's slots.
  const std::vector<SlotInfo> &slots() const;

  /// Whether `ignoreStopGradient` found any.
  bool ignoredStopGradient() const;

  /// Runs one step on all rows of the inputs, or on one row if there are none, and stores what it
  /// writes in `slots`. A fault leaves them as they were. A loss sum that is absent counts as zero.
  [[nodiscard]] std::optional<Fault> run(snn_entry entry, Slots &slots) const;

private:
  struct Program;
  std::unique_ptr<Program> program;
};

} // namespace smallnn::reference

#endif

#ifndef SMALLNN_PYTHON_NATIVE_VARIANT_H
#define SMALLNN_PYTHON_NATIVE_VARIANT_H

#include "python/native/Arguments.h"
#include "python/native/Code.h"
#include "python/native/Guards.h"

namespace smallnn::python {

/// A pass over whole tensors, in batches.
struct Epochs {
  int64_t batchRows = 0;
  /// The number of the first, for messages.
  int64_t first = 0;
  int64_t count = 1;
  bool shuffle = false;
  /// Gets the loss of each finished epoch.
  nb::list losses;
  /// None, or called now and then with the finished part of the current epoch.
  nb::handle onProgress;
  /// Of the shuffles and random values; by default, drawn from PyTorch's generator.
  std::optional<uint64_t> seed;
};

/// One recording of a function: its code, its guards, and where each slot's value comes from.
/// smallnn/plan.py documents the parts. They refer to the plan's objects without owning them, so
/// that the garbage collector need only know of the plan.
class Variant {
public:
  /// What `check` found, for the call that follows it.
  struct Sight {
    nb::object tensor;
    View view;
  };
  struct Reading {
    explicit Reading(Arguments &call) : tensors(call.scratch()), numbers(call.scratch()) {}

    std::pmr::vector<Sight> tensors;
    /// The hyperparameters, and then the counters.
    std::pmr::vector<double> numbers;
  };

  /// The memory of a live or state tensor.
  struct Claim {
    Range range;
    bool isWritten;

    bool operator==(const Claim &) const = default;
  };
  class Pass;

  Variant(nb::handle plan, Arguments &recorded);
  Variant(const Variant &) = delete;

  /// Whether the arguments are like the recorded ones. If `rows` is not 0, it asks this of a batch
  /// of that many of their rows.
  bool accepts(Arguments &arguments, int64_t rows = 0) const;
  /// Whether all else is as it was recorded.
  bool check(const Arguments &arguments, Reading &reading) const;

  nb::object call(Arguments &arguments, Reading &reading);
  /// Makes the choice that `call` would, and changes nothing.
  void choose(Arguments &arguments, Reading &reading);
  /// Trains or evaluates, by the variant's entry.
  void runEpochs(Arguments &arguments, Reading &reading, Epochs &epochs);

  [[nodiscard]] bool canLoop() const { return isLoopable; }
  /// Whether running this in place of `other` gives the same result.
  [[nodiscard]] bool standsFor(const Reading &own, const Variant &other, const Reading &its) const;
  [[nodiscard]] int64_t steps() const { return stepsDone; }

  nb::object plan;

private:
  struct Input {
    size_t leaf;
    const snn_slot *slot;
    TensorKind kind;
    nb::handle admits;
    bool isWritten;
  };
  struct Live {
    const snn_slot *slot;
    nb::handle recorded;
    std::vector<Place> places;
    TensorKind kind;
    bool isPinned;
    bool isTrained;
    bool isWritten;
    /// Its memory, when that was last lent to the code.
    const std::byte *lent = nullptr;
  };
  struct State {
    const snn_slot *slot;
    StateTensor tensor;
  };
  struct Number {
    const snn_slot *slot;
    std::optional<Place> place;
    std::optional<size_t> item;
    std::optional<size_t> leaf;
    nb::handle recorded;
  };
  struct Counter {
    const snn_slot *slot;
    std::vector<StateTensor> tensors;
    std::optional<double> start;
  };
  struct Output {
    const snn_slot *slot;
    std::vector<int64_t> shape;
    TensorKind kind;
  };
  class Run;

  /// Makes a tensor for each item of `results`, for the next run to write.
  void bindOutputs(const nb::tuple &results);
  bool readLive(const Live &live, Reading &reading) const;
  bool readNumber(const Number &number, const Arguments &arguments, Reading &reading) const;
  bool readCounter(const Counter &counter, Reading &reading) const;

  Code &code;
  snn_entry entry;
  /// The device of the tensors, unless that is the CPU.
  std::optional<int32_t> gpu;
  Guards guards;
  std::vector<Arguments::Token> structure;
  std::vector<std::pair<size_t, nb::handle>> constants;
  std::vector<Input> inputs;
  std::vector<Live> lives;
  std::vector<State> states;
  std::vector<Number> numbers;
  std::vector<Counter> counters;
  std::vector<Output> outputs;
  nb::handle finish;
  bool returnsTuple;
  bool isRandom;
  bool isLoopable;

  /// As they were when they were last found not to overlap.
  std::vector<Claim> claims;
  int64_t stepsDone = 0;
  /// Until a call has been short.
  bool releasesGil = true;
};

/// A variant's code, locked and ready to go over whole tensors.
class Variant::Pass {
public:
  Pass(Variant &variant, Arguments &arguments, Reading &reading, const Epochs &epochs);
  ~Pass();

  [[nodiscard]] Model &model() const { return variant.code.model; }
  [[nodiscard]] Tensors inputs() const;
  [[nodiscard]] std::span<const Claim> claims() const { return variant.claims; }
  [[nodiscard]] double *epochLosses() { return losses.data(); }

  void evaluate();
  /// Passes on the losses of the epochs that have finished since the last time.
  void reportLosses();
  /// Tells PyTorch of the steps, however the training ended.
  void finish();

private:
  Variant &variant;
  Epochs epochs;
  std::unique_ptr<Run> run;
  std::vector<double> losses;
  size_t reported = 0;
};

} // namespace smallnn::python

#endif

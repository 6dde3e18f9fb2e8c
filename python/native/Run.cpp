// Running a variant on PyTorch's memory.
#include "python/native/Progress.h"
#include "python/native/Variant.h"
#include "smallnn/launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

namespace smallnn::python {
namespace {

using Clock = std::chrono::steady_clock;

/// A shorter call keeps the GIL, since getting it back from a busy thread takes milliseconds.
constexpr std::chrono::microseconds kLongCall(50);

snn_role roleOf(const snn_slot &slot) { return static_cast<snn_role>(slot.role); }
snn_dtype dtypeOf(const snn_slot &slot) { return static_cast<snn_dtype>(slot.dtype); }

/// It asks for no loss, so that CUDA need not wait: that is one of the outputs.
Result<> runOnce(Model &model, snn_entry entry, Tensors inputs) {
  if (entry == SNN_ENTRY_TRAIN)
    return model.queueStep(inputs);
  if (entry == SNN_ENTRY_GRADIENTS)
    return model.queueGradients(inputs);
  if (entry == SNN_ENTRY_PREDICT)
    return model.predict(inputs);
  const Result<double> loss = model.evaluate(inputs);
  return loss ? Result<>(std::monostate()) : loss.error();
}

} // namespace

/// Holds the code from pointing its slots at tensors until PyTorch has been told of the changes.
class Variant::Run {
public:
  Run(Variant &variant, Arguments &arguments, Reading &reading)
      : variant(variant), model(variant.code.model), reading(reading),
        hasWaited(!variant.code.lockAtOnce()), lock(variant.code, std::adopt_lock),
        given(arguments.scratch()) {
    // The other thread's steps count too.
    if (hasWaited && !variant.check(arguments, reading))
      refuse("another thread changed the model while a call waited for its turn");
    if (variant.gpu)
      must(model.setStream(currentStream(*variant.gpu)));
    if (!isLentAlready())
      lendAll();
    gatherInputs(arguments);
    auto value = reading.numbers.begin();
    for (const Number &number : variant.numbers)
      variant.code.set(*number.slot, *value++);
    for (const Counter &counter : variant.counters)
      variant.code.set(*counter.slot, *value++);
  }

  [[nodiscard]] Tensors inputs() const { return {given.data(), given.size()}; }

  /// Tells PyTorch what compiled code has written.
  void commit(int64_t steps) {
    if (steps == 0)
      return;
    auto value = reading.numbers.begin() + std::ssize(variant.numbers);
    for (const Counter &counter : variant.counters) {
      const double count = *value++ + static_cast<double>(steps);
      variant.code.assume(*counter.slot, count);
      for (const StateTensor &tensor : counter.tensors)
        store(tensor.view(), count);
    }
    variant.stepsDone += steps;

    for (size_t i = 0; i < variant.lives.size(); ++i)
      if (variant.lives[i].isWritten)
        markChanged(reading.tensors[i].tensor);
    for (const auto &[original, copy] : writtenCopies)
      original.attr("detach")().attr("copy_")(copy);
  }

private:
  static void store(const View &scalar, double value) {
    if (scalar.isPlain(SNN_F32))
      *reinterpret_cast<float *>(scalar.data) = static_cast<float>(value);
    else
      *reinterpret_cast<double *>(scalar.data) = value;
  }

  struct Loan {
    const snn_slot *slot;
    nb::handle tensor;
    View view;
    bool isWritten;
  };

  [[nodiscard]] bool isLentAlready() const {
    const auto isInPlace = [](const Live &live, const Sight &now) {
      return !live.slot || (now.view.data == live.lent && now.view.isPlain(dtypeOf(*live.slot)));
    };
    return variant.code.lender == &variant &&
           std::ranges::equal(variant.lives, reading.tensors, isInPlace);
  }

  void lendAll() {
    variant.code.lender = nullptr;
    std::vector<Loan> loans;
    for (size_t i = 0; Live &live : variant.lives) {
      const auto &[tensor, view] = reading.tensors[i++];
      live.lent = view.data;
      if (live.slot)
        loans.push_back({live.slot, tensor, view, live.isWritten});
    }
    for (const auto &[slot, state] : variant.states)
      loans.push_back({slot, state.object(), state.view(), true});
    checkOverlaps(loans);
    bool hasCopies = false;
    for (const Loan &loan : loans)
      hasCopies |= !lendInPlace(loan);
    if (!hasCopies)
      variant.code.lender = &variant;
  }

  void checkOverlaps(std::span<const Loan> loans) {
    std::vector<Claim> claims;
    for (const Loan &loan : loans)
      claims.push_back({Range(loan.view), loan.isWritten});
    if (claims == variant.claims)
      return;
    for (size_t i = 0; i < claims.size(); ++i)
      for (size_t j = i + 1; j < claims.size(); ++j)
        if ((claims[i].isWritten || claims[j].isWritten) &&
            claims[i].range.overlaps(claims[j].range))
          refuse(fmt::format("'{}' and '{}' share memory, and the step writes to one of them; use "
                             "one tensor in both places, or clone() one",
                             loans[i].slot->name, loans[j].slot->name));
    variant.claims = std::move(claims);
  }

  /// Gives false if it had to lend a copy.
  bool lendInPlace(const Loan &loan) {
    const auto &[slot, tensor, view, isWritten] = loan;
    const bool isAligned =
        !view.isOnCuda() || reinterpret_cast<uintptr_t>(view.data) % SNN_DEVICE_ALIGNMENT == 0;
    if (isAligned && view.isPlain(dtypeOf(*slot))) {
      variant.code.lend(*slot, tensor, view);
      return true;
    }
    const nb::object copy = plainCopy(tensor, dtypeOf(*slot));
    variant.code.lend(*slot, copy, requireView(copy));
    if (isWritten)
      writtenCopies.emplace_back(nb::borrow(tensor), copy);
    return false;
  }

  /// The recording took the function's write to change this argument alone.
  void requireOwnMemory(const Input &written, Arguments &arguments) const {
    const auto rangeOf = [&](const Input &input) {
      return Range(*arguments.asTensor(input.leaf).view);
    };
    const auto shares = [range = rangeOf(written)](Range other) { return range.overlaps(other); };
    const auto isAlias = [&](const Input &other) {
      return &other != &written && other.slot && shares(rangeOf(other));
    };
    if (std::ranges::any_of(variant.inputs, isAlias) ||
        std::ranges::any_of(variant.claims, shares, &Claim::range))
      refuse(fmt::format("the function changes '{}', whose memory another tensor shares",
                         written.slot->name));
  }

  void gatherInputs(Arguments &arguments) {
    given.reserve(variant.inputs.size());
    for (const Input &input : variant.inputs) {
      if (!input.slot)
        continue;
      const Arguments::Leaf &leaf = arguments.asTensor(input.leaf);
      View view = *leaf.view;
      if (input.isWritten)
        requireOwnMemory(input, arguments);
      const auto changesIt = [range = Range(view)](const Claim &claim) {
        return claim.isWritten && claim.range.overlaps(range);
      };
      if (!view.isPlain(dtypeOf(*input.slot)) || std::ranges::any_of(variant.claims, changesIt))
        view = requireView(inputCopies.emplace_back(plainCopy(leaf.tensor, dtypeOf(*input.slot))));
      given.push_back(describe(*input.slot, view.data, view.shape));
    }
  }

  Variant &variant;
  Model &model;
  Reading &reading;
  bool hasWaited;
  std::lock_guard<Code> lock;
  std::pmr::vector<snn_tensor> given;
  std::vector<nb::object> inputCopies;
  std::vector<std::pair<nb::object, nb::object>> writtenCopies;
};

void Variant::bindOutputs(const nb::tuple &results) {
  for (Py_ssize_t i = 0; const Output &output : outputs) {
    const nb::handle tensor = output.kind.allocate().release();
    PyTuple_SET_ITEM(results.ptr(), i++, tensor.ptr());
    const View view = requireView(tensor);
    if (!view.isPlain(dtypeOf(*output.slot)))
      refuse(fmt::format("a result cannot have the type of '{}'", output.slot->name));
    must(code.model.bind(roleOf(*output.slot), describe(*output.slot, view.data, output.shape)));
  }
}

void Variant::choose(Arguments &arguments, Reading &reading) {
  const auto results = nb::steal<nb::tuple>(PyTuple_New(std::ssize(outputs)));
  const Run run(*this, arguments, reading);
  bindOutputs(results);
  must(withoutGil([&] { return code.model.choose(entry, run.inputs()); }));
}

nb::object Variant::call(Arguments &arguments, Reading &reading) {
  const auto results = nb::steal<nb::tuple>(PyTuple_New(std::ssize(outputs)));
  {
    Run run(*this, arguments, reading);
    Model &model = code.model;
    bindOutputs(results);
    if (isRandom)
      must(model.setProgress({.seed = drawSeed()}));

    if (releasesGil) {
      Clock::duration duration{};
      must(withoutGil([&] {
        const Clock::time_point start = Clock::now();
        Result<> done = runOnce(model, entry, run.inputs());
        duration = Clock::now() - start;
        return done;
      }));
      releasesGil = duration > kLongCall;
    } else {
      must(runOnce(model, entry, run.inputs()));
    }
    run.commit(1);
  }
  if (!finish.is_none())
    return finish(results, arguments.allLeaves());
  return returnsTuple ? nb::object(results) : nb::object(results[0]);
}

Variant::Pass::Pass(Variant &variant, Arguments &arguments, Reading &reading, const Epochs &epochs)
    : variant(variant), epochs(epochs), run(std::make_unique<Run>(variant, arguments, reading)),
      losses(epochs.count) {
  for (const snn_slot &slot : model().slots())
    if (slot.role == SNN_ROLE_OUTPUT)
      must(model().bind(SNN_ROLE_OUTPUT, {slot.name}));
  const bool needsSeed = !epochs.seed && (variant.isRandom || epochs.shuffle);
  const uint64_t seed = needsSeed ? drawSeed() : epochs.seed.value_or(0);
  must(model().setProgress({.seed = seed, .epochs = epochs.first}));
}

Variant::Pass::~Pass() = default;

Tensors Variant::Pass::inputs() const { return run->inputs(); }

void Variant::Pass::evaluate() {
  epochs.losses.append(
      must(withoutGil([&] { return model().evaluate(inputs(), epochs.batchRows); })));
  run->commit(1);
}

void Variant::Pass::reportLosses() {
  while (std::cmp_less(reported, model().progress().epochs - epochs.first))
    epochs.losses.append(losses[reported++]);
}

void Variant::Pass::finish() {
  run->commit(model().progress().steps);
  reportLosses();
}

void Variant::runEpochs(Arguments &arguments, Reading &reading, Epochs &epochs) {
  Pass pass(*this, arguments, reading, epochs);
  if (entry == SNN_ENTRY_EVALUATE)
    return pass.evaluate();

  ProgressReport report(epochs.onProgress);
  const auto onProgress = [&](const snn_progress &now) {
    return report(static_cast<double>(now.rows_done) / static_cast<double>(now.rows),
                  [&] { pass.reportLosses(); });
  };
  const snn_fit_options options = {.epochs = epochs.count,
                                   .batch_rows = epochs.batchRows,
                                   .shuffle = epochs.shuffle,
                                   .epoch_losses = pass.epochLosses()};
  Result<> done = withoutGil([&] { return code.model.fit(pass.inputs(), options, onProgress); });
  pass.finish();
  report.rethrow();
  must(std::move(done));
}

} // namespace smallnn::python

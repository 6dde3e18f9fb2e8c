#include "test/fuzz/Trial.h"

#include "test/fuzz/Dice.h"
#include "test/fuzz/Difference.h"
#include "test/fuzz/Elements.h"

#include <array>
#include <cmath>
#include <gtest/gtest.h>

namespace smallnn::fuzz {
namespace {

/// Enough for three tiles, the last of them short.
constexpr int64_t kMaxBatchRows = 150;
constexpr int64_t kFewRows = 12;
/// Rounding can put a value on the other side of a kink, such as ReLU's. That does not happen again
/// on other data, as a fault would.
constexpr int kDraws = 3;

std::string describe(const Call &call) {
  static constexpr std::array kEntries = {"initialize", "train", "gradients", "evaluate",
                                          "predict"};
  return fmt::format("{} on {} {}rows in batches of {}, with time {}", kEntries[call.entry],
                     call.rows, call.shuffled ? "shuffled " : "", call.batchRows, call.time);
}

class Trial {
public:
  Trial(const RandomModel &model, const snn_artifact &artifact, const Runners &runners,
        uint64_t seed)
      : model(model), artifact(artifact), runners(runners), dice(seed),
        evaluator({model.text, "model.mlir"}), oracle(createOracle(evaluator)) {}

  void initialize() {
    for (const snn_slot &slot : runtime::slotsOf(artifact))
      if (slot.role == SNN_ROLE_SEED)
        start[keyOf(slot)].integers = {kModelSeed};
    ASSERT_TRUE(matches({SNN_ENTRY_INITIALIZE}));
    start = *runners.front()->run({SNN_ENTRY_INITIALIZE}, start);
  }

  /// A few rows, and then a batch of several tiles that a short one follows.
  void trainBriefly() {
    ASSERT_TRUE(matches(drawCall(SNN_ENTRY_TRAIN, dice.between(1, kFewRows), 1)));
    const int64_t rows = dice.between(kFewRows + 1, kMaxBatchRows * 2 / 3);
    Call call = drawCall(SNN_ENTRY_TRAIN, rows, 1);
    call.rows = std::min(call.rows, rows + kFewRows);
    ASSERT_TRUE(matches(call));
  }

  void coverSchedules() {
    std::map<int32_t, int64_t> coveredRows;
    for (const snn_schedule &schedule : std::span(artifact.schedules, artifact.schedule_count)) {
      if (schedule.entry == SNN_ENTRY_INITIALIZE)
        continue;
      const int64_t least = std::exchange(coveredRows[schedule.entry], schedule.max_rows) + 1;
      const int64_t most = std::min(schedule.max_rows, least - 1 + kMaxBatchRows);
      // One batch near each end of the schedule's range, and often at that end.
      for (auto [end, toward] : {std::pair(least, most), std::pair(most, least)}) {
        const int64_t offset = dice.oneIn(3) ? 0 : dice.between(0, (most - least + 1) / 2);
        const int64_t batchRows = toward > end ? end + offset : end - offset;
        const auto entry = static_cast<snn_entry>(schedule.entry);
        const bool trains = entry == SNN_ENTRY_TRAIN || entry == SNN_ENTRY_ENSEMBLE;
        ASSERT_TRUE(matches(drawCall(trains ? SNN_ENTRY_TRAIN : entry, batchRows, trains ? 2 : 1)));
      }
    }
  }

private:
  Call drawCall(snn_entry entry, int64_t batchRows, int64_t fullBatches) {
    // Each step would overwrite a result that has no rows.
    const bool isOneStep = std::ranges::any_of(runtime::slotsOf(artifact), [&](const auto &slot) {
      return (slot.role == SNN_ROLE_OUTPUT || slot.role == SNN_ROLE_GRADIENT) &&
             runtime::isUsedBy(slot, entry) && !runtime::rowAxis(slot);
    });
    Call call{.entry = entry,
              .rows = isOneStep ? batchRows : fullBatches * batchRows + dice.between(1, batchRows),
              .batchRows = batchRows,
              .time = dice.pick({1, 2, 3, 5, 9}),
              .shuffled = dice.oneIn(2)};
    call.shuffled &=
        std::ranges::any_of(runners, [&](const auto &one) { return one->accepts(call); });
    return call;
  }

  Slots drawData(const Call &call) {
    Slots slots = start;
    for (const snn_slot &slot : runtime::slotsOf(artifact)) {
      if (slot.role != SNN_ROLE_INPUT || call.entry == SNN_ENTRY_INITIALIZE)
        continue;
      const auto [low, high] = model.inputs.at(slot.name);
      Array &array = slots[keyOf(slot)] = {call.resolve(runtime::Shape(slot))};
      for (size_t count = runtime::elementCount(array.shape); count > 0; --count)
        if (slot.dtype == SNN_F32)
          array.reals.push_back(static_cast<float>(dice.real(low, high)));
        else if (slot.dtype == SNN_F64)
          array.reals.push_back(dice.real(low, high));
        else
          array.integers.push_back(dice.between(std::lround(low), std::lround(high)));
    }
    return slots;
  }

  /// That of the runner which does worst on one draw of the data.
  Difference measure(const Call &call) {
    const Slots before = drawData(call);
    Result<Slots> expected = oracle->run(call, before);
    if (!expected)
      return {INFINITY, oracle->name() + ": " + expected.error().message};
    Difference worst;
    for (const std::unique_ptr<Runner> &runner : runners) {
      if (!runner->accepts(call))
        continue;
      Result<Slots> actual = runner->run(call, before);
      const Difference difference = actual ? compare(*actual, *expected, before, model.epsilon)
                                           : Difference{INFINITY, actual.error().message};
      if (difference.size > worst.size)
        worst = {difference.size, runner->name() + ": " + difference.description};
    }
    return worst;
  }

  testing::AssertionResult matches(const Call &call) {
    testing::AssertionResult failure = testing::AssertionFailure() << describe(call);
    for (int draw = 0; draw < kDraws; ++draw) {
      const Difference difference = measure(call);
      if (difference.size <= 1)
        return testing::AssertionSuccess();
      failure << "\n  " << difference.description;
      if (std::isinf(difference.size))
        break;
    }
    return failure;
  }

  const RandomModel &model;
  const snn_artifact &artifact;
  const Runners &runners;
  Dice dice;
  reference::Evaluator evaluator;
  std::unique_ptr<Runner> oracle;
  /// The seed, and then the parameters, state and hyperparameters that it gives.
  Slots start;
};

} // namespace

void expectOracleResults(const RandomModel &model, const snn_artifact &artifact,
                         const Runners &runners, uint64_t seed, Depth depth) {
  Trial trial(model, artifact, runners, seed);
  ASSERT_NO_FATAL_FAILURE(trial.initialize());
  depth == Depth::Brief ? trial.trainBriefly() : trial.coverSchedules();
}

} // namespace smallnn::fuzz

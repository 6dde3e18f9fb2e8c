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

  void run() {
    for (const snn_slot &slot : runtime::slotsOf(artifact))
      if (slot.role == SNN_ROLE_SEED)
        start[keyOf(slot)].integers = {kModelSeed};
    ASSERT_TRUE(matches({SNN_ENTRY_INITIALIZE}));
    start = *runners.front()->run({SNN_ENTRY_INITIALIZE}, start);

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
        ASSERT_TRUE(
            matches(drawCall(entry == SNN_ENTRY_ENSEMBLE ? SNN_ENTRY_TRAIN : entry, batchRows)));
      }
    }
  }

private:
  Call drawCall(snn_entry entry, int64_t batchRows) {
    // Each step would overwrite a result that has no rows.
    const bool isOneStep = std::ranges::any_of(runtime::slotsOf(artifact), [&](const auto &slot) {
      return (slot.role == SNN_ROLE_OUTPUT || slot.role == SNN_ROLE_GRADIENT) &&
             runtime::isUsedBy(slot, entry) && !runtime::rowAxis(slot);
    });
    const int64_t fullBatches = entry == SNN_ENTRY_TRAIN ? 2 : 1;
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
                         const Runners &runners, uint64_t seed) {
  Trial(model, artifact, runners, seed).run();
}

} // namespace smallnn::fuzz

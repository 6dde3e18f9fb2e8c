#ifndef SMALLNN_TEST_FUZZ_RUNNER_H
#define SMALLNN_TEST_FUZZ_RUNNER_H

#include "compiler/Reference/Evaluator.h"
#include "smallnn/smallnn.hpp"

namespace smallnn::fuzz {

using reference::Array;
using reference::Slots;

/// Every call draws its random numbers and its shuffle from this.
constexpr int64_t kModelSeed = 7;

/// One call of an entry: a step for each batch of the rows.
struct Call {
  snn_entry entry;
  int64_t rows = 1;
  int64_t batchRows = 1;
  int64_t time = 1;
  bool shuffled = false;

  /// The row at each position. A shuffle is that of a fit's first epoch.
  std::vector<int64_t> order() const;
  /// Puts this call's sizes in the place of SNN_ROWS and SNN_TIME.
  std::vector<int64_t> resolve(std::span<const int64_t> shape) const;
};

/// One way to run one model. It keeps nothing between calls.
class Runner {
public:
  virtual ~Runner() = default;

  virtual std::string name() const = 0;
  virtual bool accepts(const Call &call) const { return true; }
  /// Gives `slots` as the call leaves them, with what it writes added. The loss sum starts at zero.
  virtual Result<Slots> run(const Call &call, Slots slots) = 0;
};

using Runners = std::vector<std::unique_ptr<Runner>>;

/// Takes the steps one by one in the float64 evaluator.
std::unique_ptr<Runner> createOracle(const reference::Evaluator &evaluator);

/// Goes through the public API alone, so it serves any target. With `others`, it only
/// trains, in an ensemble with that many members of other seeds.
std::unique_ptr<Runner> createApiRunner(Model &model, std::string name = "the API",
                                        size_t others = 0);

enum class TurnOrder : uint8_t { Ascending, Descending };

/// Calls CPU code itself, with this many workers where the schedule allows. They take turns from
/// barrier to barrier, so a missing barrier shows every time. Arrays end at a page that traps, and
/// memory that holds nothing yet holds NaN.
std::unique_ptr<Runner> createAbiRunner(const snn_artifact &artifact, int32_t workers,
                                        TurnOrder turns);

} // namespace smallnn::fuzz

#endif

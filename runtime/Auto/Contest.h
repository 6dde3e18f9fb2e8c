#ifndef SMALLNN_RUNTIME_AUTO_CONTEST_H
#define SMALLNN_RUNTIME_AUTO_CONTEST_H

#include <algorithm>
#include <cmath>
#include <span>

namespace smallnn::runtime {

/// One timed run.
struct Lap {
  /// Infinite if the run failed, or there was none.
  double stepNs = INFINITY;
  double totalNs = 0;
  /// The part of that in which the calling thread had no core.
  double idleNs = 0;
};

struct Contestant {
  /// Comparable with the favourite's; 0 if it is not, and then the first lap is always run.
  double estimateNs = 0;
  bool isRunning = true;
  int laps = 0;
  /// Interruptions only add time, so the best lap is the truest.
  Lap best;
  Lap latest;
};

/// Finds the fastest of several ways to run a call. They take turns, so that a drift in the
/// machine's speed falls on all alike.
class Contest {
public:
  /// No round begins that is expected to end later than this. Each device gets one lap even so.
  static constexpr double kLimitNs = 1e9;

  /// The first is the favourite, which a model that does not measure would take.
  explicit Contest(std::span<Contestant> field) : field(field) {}

  /// `runLap` takes an index. Returns that of the winner.
  template <typename RunLap>
  size_t hold(RunLap runLap) {
    for (int round = 0; round < kRounds && isOpen(); ++round) {
      for (size_t i = 0; i < field.size(); ++i) {
        if (round == 0 && i > 0 && !canAffordFirstLap(field[i]))
          field[i].isRunning = false;
        if (field[i].isRunning)
          record(field[i], runLap(i));
      }
      if (round + 1 >= kRoundsToSettle)
        for (Contestant &challenger : field.subspan(1))
          challenger.isRunning &= challenger.best.stepNs < kHopeless * field[leader()].best.stepNs;
    }
    // One cold lap must not cost the favourite its threads. Both were short enough to compare.
    if (leader() != 0 && field[leader()].estimateNs > 0 && field[0].laps == 1)
      record(field[0], runLap(0));
    return field[leader()].best.stepNs < kMargin * field[0].best.stepNs ? leader() : 0;
  }

  [[nodiscard]] double spentNs() const { return spent; }

private:
  static constexpr int kRounds = 12;
  /// The first lap is cold, and the second takes its length from the first.
  static constexpr int kRoundsToSettle = 3;
  static constexpr double kHopeless = 1.5;
  /// A smaller gain may be noise, and would make the choice differ from one run to the next.
  static constexpr double kMargin = 0.92;

  [[nodiscard]] size_t leader() const {
    const auto stepNs = [](const Contestant &each) { return each.best.stepNs; };
    return std::ranges::min_element(field, {}, stepNs) - field.begin();
  }

  /// Whether there is a challenger, and time for a whole round.
  [[nodiscard]] bool isOpen() const {
    double roundNs = 0;
    for (const Contestant &each : field)
      roundNs += each.isRunning ? each.latest.totalNs : 0;
    return field[0].isRunning && std::ranges::any_of(field.subspan(1), &Contestant::isRunning) &&
           spent + roundNs <= kLimitNs;
  }

  [[nodiscard]] bool canAffordFirstLap(const Contestant &challenger) const {
    const Contestant &favourite = field[0];
    return favourite.isRunning &&
           (challenger.estimateNs == 0 ||
            spent + challenger.estimateNs * favourite.best.stepNs / favourite.estimateNs <=
                kLimitNs);
  }

  void record(Contestant &contestant, const Lap &lap) {
    spent += lap.totalNs;
    ++contestant.laps;
    contestant.latest = lap;
    contestant.isRunning = std::isfinite(lap.stepNs);
    if (!contestant.isRunning || lap.stepNs < contestant.best.stepNs)
      contestant.best = lap;
  }

  std::span<Contestant> field;
  double spent = 0;
};

} // namespace smallnn::runtime

#endif

#include "runtime/Auto/Contest.h"

#include <gmock/gmock.h>

#include <functional>
#include <vector>

namespace smallnn::runtime {
namespace {

using testing::ElementsAre;

/// A contest on made-up times, in which a lap is at least 2 ms or one step.
struct Simulation {
  /// `stepNs` takes a contestant's index and the number of its lap.
  Simulation(const std::vector<double> &estimates, std::function<double(size_t, int)> stepNs) {
    for (const double estimate : estimates)
      field.push_back({.estimateNs = estimate});
    Contest contest(field);
    winner = contest.hold([&](size_t index) {
      const double ns = stepNs(index, field[index].laps);
      return Lap{ns, std::isfinite(ns) ? std::max(ns, 2e6) : 0};
    });
    spentNs = contest.spentNs();
    for (const Contestant &each : field)
      laps.push_back(each.laps);
  }
  Simulation(const std::vector<double> &estimates, const std::vector<double> &times)
      : Simulation(estimates, [&](size_t index, int) { return times[index]; }) {}

  std::vector<Contestant> field;
  size_t winner = 0;
  double spentNs = 0;
  std::vector<int> laps;
};

TEST(Contest, TheFastestWinsWhateverTheEstimatesSay) {
  EXPECT_EQ(Simulation({10, 20, 0}, {100, 80, 90}).winner, 1);
  EXPECT_EQ(Simulation({10, 20, 0}, {100, 80, 70}).winner, 2);
  EXPECT_EQ(Simulation({10, 20, 0}, {60, 80, 70}).winner, 0);
}

TEST(Contest, TheFavouriteKeepsANearTie) { EXPECT_EQ(Simulation({10, 20}, {100, 97}).winner, 0); }

TEST(Contest, ColdAndInterruptedLapsDecideNothing) {
  const auto coldGpu = [](size_t index, int lap) { return index == 0 ? 100 : lap < 2 ? 5e4 : 10; };
  EXPECT_EQ(Simulation({10, 0}, coldGpu).winner, 1);
  const auto busy = [](size_t index, int lap) { return index == 1 ? 100 : lap == 7 ? 60 : 900; };
  EXPECT_EQ(Simulation({10, 20}, busy).winner, 0);
  const auto slow = [](size_t index, int lap) { return index == 1 ? 2.5e8 : lap < 1 ? 3e8 : 1e8; };
  EXPECT_EQ(Simulation({10, 20}, slow).winner, 0);
}

TEST(Contest, ALoneFavouriteIsNotRunAndTheHopelessLeaveEarly) {
  EXPECT_THAT(Simulation({10}, {100}).laps, ElementsAre(0));
  EXPECT_THAT(Simulation({10, 20}, {100, 200}).laps, ElementsAre(3, 3));
  EXPECT_THAT(Simulation({10, 20, 0}, {100, 200, 110}).laps, ElementsAre(12, 3, 12));
}

TEST(Contest, SlowStepsStayWithinTheLimitButEachDeviceGetsOne) {
  const Simulation slow({1e8, 2e8}, {1.7e8, 3.4e8});
  EXPECT_THAT(slow.laps, ElementsAre(1, 1));
  EXPECT_LE(slow.spentNs, Contest::kLimitNs);

  const Simulation slower({1e8, 2e8, 0}, {6e8, 12e8, 5e8});
  EXPECT_THAT(slower.laps, ElementsAre(1, 0, 1));
  EXPECT_EQ(slower.winner, 2);
}

TEST(Contest, AChallengerThatFailsLoses) {
  const auto fails = [](size_t index, int lap) {
    return index == 0 ? 100 : lap < 2 ? 1 : INFINITY;
  };
  EXPECT_EQ(Simulation({10, 0}, fails).winner, 0);
}

} // namespace
} // namespace smallnn::runtime

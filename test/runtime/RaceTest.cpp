#include "runtime/Threads/Race.h"

#include <gtest/gtest.h>

namespace smallnn::runtime {
namespace {

using std::chrono::microseconds;

/// Runs one-step calls on a made-up clock.
struct Track {
  /// Returns the mean microseconds of a call.
  double run(int calls, int onThreadsUs, int aloneUs) {
    const Clock::time_point first = now;
    for (int call = 0; call < calls; ++call) {
      const Race::Way way = race.choose(now);
      const Clock::time_point start = now;
      now += microseconds(way == Race::OnThreads ? onThreadsUs : aloneUs);
      race.record(way, 1, start, now);
    }
    return static_cast<double>((now - first) / microseconds(1)) / calls;
  }

  Race race{50e3, 100e3};
  Clock::time_point now;
};

TEST(Race, StaysCloseToTheFasterWayAsTheMachineChanges) {
  Track track;
  EXPECT_LT(track.run(10000, 50, 100), 52);
  EXPECT_LT(track.run(10000, 900, 100), 104);
  EXPECT_LT(track.run(100000, 50, 100), 52);
}

TEST(Race, CorrectsAWrongEstimate) { EXPECT_LT(Track().run(10000, 60, 20), 21); }

TEST(Race, AWildEstimateIsStillTriedInTheEnd) {
  Race race(1e3, 1e30);
  const Clock::time_point start;
  race.record(Race::OnThreads, 1, start, start + microseconds(1));
  EXPECT_EQ(race.choose(start + std::chrono::seconds(1)), Race::OnThreads);
  EXPECT_EQ(race.choose(start + std::chrono::hours(2)), Race::Alone);
}

TEST(Race, OneInterruptionDecidesNothing) {
  Track track;
  track.run(10, 50, 100);
  track.run(1, 1000, 1000);
  EXPECT_EQ(track.run(10, 50, 100), 50);
}

} // namespace
} // namespace smallnn::runtime

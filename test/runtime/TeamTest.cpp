#include "runtime/Cuda/Team.h"

#include <gtest/gtest.h>

namespace smallnn::runtime::cuda {
namespace {

constexpr Capacity kWithClusters{.clusterBlocks = 8, .gridBlocks = 264, .multiprocessors = 132};
constexpr Capacity kWithoutClusters{.gridBlocks = 216, .multiprocessors = 108};

/// A row takes 100 ns and a block at least 4 of them. A cluster's barriers cost 1 us, a grid's 5.
std::string teamFor(int64_t rows, Capacity capacity, int32_t wantedBlocks = 0,
                    int32_t maxWorkers = 4096) {
  const snn_schedule schedule{
      .max_workers = maxWorkers, .worker_rows = 4, .row_ns = 100, .team_ns = 5000};
  const Team team =
      chooseTeam(schedule, {.serial_ns = 300, .cluster_ns = 1000}, rows, capacity, wantedBlocks);
  return (team.isCluster ? "cluster " : "grid ") + std::to_string(team.blocks);
}

TEST(Team, GrowsFromOneBlockThroughAClusterToAGrid) {
  EXPECT_EQ(teamFor(8, kWithClusters), "grid 1");
  EXPECT_EQ(teamFor(24, kWithClusters), "cluster 6");
  EXPECT_EQ(teamFor(200, kWithClusters), "cluster 8");
  EXPECT_EQ(teamFor(400, kWithClusters), "grid 100");
  EXPECT_EQ(teamFor(24, kWithoutClusters), "grid 1");
  EXPECT_EQ(teamFor(200, kWithoutClusters), "grid 50");
}

TEST(Team, TakesOneBlockForEachMultiprocessorAtMost) {
  EXPECT_EQ(teamFor(100000, kWithClusters), "grid 132");
  EXPECT_EQ(teamFor(100000, kWithClusters, 0, 20), "grid 20");
}

TEST(Team, AWantedCountIsCutToWhatCanRunAtOnce) {
  EXPECT_EQ(teamFor(100000, kWithClusters, 1), "grid 1");
  EXPECT_EQ(teamFor(1, kWithClusters, 3), "cluster 3");
  EXPECT_EQ(teamFor(1, kWithClusters, 9), "grid 9");
  EXPECT_EQ(teamFor(1, kWithClusters, INT32_MAX), "grid 264");
  EXPECT_EQ(teamFor(1, kWithClusters, 9, 1), "grid 1");
  EXPECT_EQ(teamFor(1, {.gridBlocks = 2000, .multiprocessors = 500}, INT32_MAX), "grid 1024");
}

TEST(Team, ADeviceWithoutCooperativeLaunchesHasNoGrids) {
  EXPECT_EQ(teamFor(100000, {.clusterBlocks = 4, .multiprocessors = 132}), "cluster 4");
  EXPECT_EQ(teamFor(100000, {.multiprocessors = 132}, 50), "grid 1");
}

} // namespace
} // namespace smallnn::runtime::cuda

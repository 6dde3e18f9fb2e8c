#include "runtime/Cuda/Team.h"

#include "runtime/Backend.h"
#include "smallnn/launch.h"

#include <algorithm>
#include <cmath>

namespace smallnn::runtime::cuda {

double estimateStepNs(const snn_schedule &schedule, const snn_cuda_schedule &onCuda,
                      int64_t batchRows, Team team) {
  const double barrierNs = team.blocks == 1 ? 0
                           : team.isCluster ? onCuda.cluster_ns
                                            : schedule.team_ns;
  return dividedNs(schedule, batchRows, team.blocks) + onCuda.serial_ns + barrierNs;
}

Team chooseTeam(const snn_schedule &schedule, const snn_cuda_schedule &onCuda, int64_t batchRows,
                Capacity capacity, int32_t wantedBlocks) {
  // Blocks that share a multiprocessor share its speed too, which the estimate does not know.
  const int32_t most = std::min({wantedBlocks > 0 ? wantedBlocks : capacity.multiprocessors,
                                 std::max(capacity.clusterBlocks, capacity.gridBlocks),
                                 schedule.max_workers, int32_t{SNN_MAX_BLOCKS}});
  Team best;
  double bestNs = INFINITY;
  const auto consider = [&](Team team) {
    if (const double stepNs = estimateStepNs(schedule, onCuda, batchRows, team); stepNs < bestNs) {
      best = team;
      bestNs = stepNs;
    }
  };
  for (int32_t blocks = wantedBlocks > 0 ? most : 1; blocks <= most; ++blocks) {
    if (blocks > 1 && blocks <= capacity.clusterBlocks)
      consider({blocks, true});
    if (blocks <= capacity.gridBlocks)
      consider({blocks, false});
  }
  return best;
}

} // namespace smallnn::runtime::cuda

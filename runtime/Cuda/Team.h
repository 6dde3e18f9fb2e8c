#ifndef SMALLNN_RUNTIME_CUDA_TEAM_H
#define SMALLNN_RUNTIME_CUDA_TEAM_H

#include "smallnn/abi.h"

namespace smallnn::runtime::cuda {

/// The most blocks of one schedule that a device runs at once. Each is at least 1.
struct Capacity {
  int32_t clusterBlocks = 1;
  int32_t gridBlocks = 1;
  int32_t multiprocessors = 1;
};

/// The blocks of a launch. Several are one cluster, or else a cooperative grid.
struct Team {
  int32_t blocks = 1;
  bool isCluster = false;
};

double estimateStepNs(const snn_schedule &schedule, const snn_cuda_schedule &onCuda,
                      int64_t batchRows, Team team);

/// The team with the lowest estimate; the smallest of those that tie. Unless `wantedBlocks` is 0,
/// it has that many blocks, or as many as it can.
Team chooseTeam(const snn_schedule &schedule, const snn_cuda_schedule &onCuda, int64_t batchRows,
                Capacity capacity, int32_t wantedBlocks);

} // namespace smallnn::runtime::cuda

#endif

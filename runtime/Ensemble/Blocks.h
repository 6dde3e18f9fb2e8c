#ifndef SMALLNN_RUNTIME_ENSEMBLE_BLOCKS_H
#define SMALLNN_RUNTIME_ENSEMBLE_BLOCKS_H

#include "runtime/Cuda/CudaBackend.h"
#include "runtime/Ensemble/Member.h"

namespace smallnn::runtime {

/// Runs members with one code as the blocks of one launch, on the first one's stream. Each member's
/// state stays where its own back end has it.
class Blocks {
public:
  /// The estimated time of a step of all; infinite if their code has no such schedule.
  static double estimateStepNs(Members members);

  explicit Blocks(Members members);

  /// Brings to the device what the members have on the host, each distinct input once.
  snn_status open(snn_error *error);
  /// Runs the stretches of some of the members. After a failure, none has a step to show.
  snn_status run(Members running, snn_error *error);
  /// Brings back what the members have lent on the host.
  void close();

private:
  snn_status uploadInputs(snn_error *error);
  void fillTable(const Member &member, cuda::Address *table) const;
  snn_status describe(Members running, size_t stretchCount, snn_error *error);
  snn_status readBack(Members running, size_t stretchCount, snn_error *error);

  Members members;
  const cuda::Gpu &gpu;
  /// The distinct inputs, sorted, as the caller has them and as kernels see them.
  Buffer<snn_tensor> originals;
  Buffer<snn_tensor> uploaded;
  cuda::Uploads uploads;

  Buffer<snn_launch> launches;
  Buffer<cuda::Address> tables;
  Buffer<snn_member_stretch> stretches;
  cuda::DeviceBuffer deviceLaunches;
  cuda::DeviceBuffer deviceTables;
  cuda::DeviceBuffer deviceStretches;
  cuda::DeviceBuffer teamStates;
  cuda::DeviceBuffer workspace;
};

} // namespace smallnn::runtime

#endif

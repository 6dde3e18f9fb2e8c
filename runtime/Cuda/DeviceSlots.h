#ifndef SMALLNN_RUNTIME_CUDA_DEVICESLOTS_H
#define SMALLNN_RUNTIME_CUDA_DEVICESLOTS_H

#include "runtime/Cuda/Gpu.h"
#include "runtime/Slots.h"

namespace smallnn::runtime::cuda {

/// The table of addresses that kernels take, and the device's memory behind it.
class DeviceSlots {
public:
  DeviceSlots(const Gpu &gpu, const snn_artifact &artifact, const Slots &host)
      : gpu(gpu), artifact(artifact), host(host), fixedBlock(gpu), inputBlock(gpu),
        outputBlock(gpu) {}

  /// Allocates every slot but the inputs and outputs.
  snn_status allocate(snn_error *error);

  /// Makes room for the outputs of `entry`, and points the table at the inputs that are bound on
  /// the host. For those in the host's memory it queues uploads, and sets `isUploading`.
  snn_status bind(snn_entry entry, Extents extents, bool &isUploading, snn_error *error);

  [[nodiscard]] Address *table() const { return addresses.data(); }
  Address &operator[](const snn_slot &slot) const { return addresses[host.indexOf(slot)]; }

private:
  template <typename Predicate>
  snn_status place(Predicate isPlaced, Extents extents, DeviceBuffer &block, snn_error *error);

  const Gpu &gpu;
  const snn_artifact &artifact;
  const Slots &host;
  Buffer<Address> addresses;
  /// For each slot, whether it is an input of this call that lies in the host's memory.
  Buffer<bool> needsUpload;
  DeviceBuffer fixedBlock;
  DeviceBuffer inputBlock;
  DeviceBuffer outputBlock;
};

} // namespace smallnn::runtime::cuda

#endif

#ifndef SMALLNN_RUNTIME_CUDA_DEVICESLOTS_H
#define SMALLNN_RUNTIME_CUDA_DEVICESLOTS_H

#include "runtime/Cuda/Gpu.h"
#include "runtime/Slots.h"
#include "smallnn/launch.h"

namespace smallnn::runtime::cuda {

/// Rounds up to a line of the device's caches, so that a warp's loads from the start of an array
/// take one.
constexpr size_t padded(size_t bytes) {
  constexpr size_t kLineBytes = 128;
  static_assert(kLineBytes % SNN_DEVICE_ALIGNMENT == 0);
  return (bytes + kLineBytes - 1) & -kLineBytes;
}

/// Copies of the caller's inputs on the device.
class Uploads {
public:
  explicit Uploads(const Gpu &gpu) : gpu(gpu), block(gpu) {}

  /// Points the inputs that lie in the host's memory at copies, which replace the earlier ones. If
  /// it succeeds and sets `isUploading`, the originals are in use until the stream has caught up.
  snn_status queue(std::span<snn_tensor> inputs, bool &isUploading, snn_error *error);

private:
  const Gpu &gpu;
  DeviceBuffer block;
  /// For each input, the bytes to copy.
  Buffer<size_t> sizes;
};

/// The table of addresses that kernels take, and the device's memory behind it.
class DeviceSlots {
public:
  DeviceSlots(const Gpu &gpu, const snn_artifact &artifact, const Slots &host)
      : artifact(artifact), host(host), fixedBlock(gpu), outputBlock(gpu), uploads(gpu) {}

  /// Allocates every slot but the inputs and outputs.
  snn_status allocate(snn_error *error);

  /// Makes room for the outputs of `entry`, and points the table at the inputs that are bound on
  /// the host. `isUploading` is as in Uploads.
  snn_status bind(snn_entry entry, Extents extents, bool &isUploading, snn_error *error);

  /// Points the table at the slot's loan if that is on the device, and else at its own memory.
  void point(const snn_slot &slot);

  [[nodiscard]] Address *table() const { return addresses.data(); }
  Address &operator[](const snn_slot &slot) const { return addresses[host.indexOf(slot)]; }

private:
  snn_status place(bool (*isPlaced)(const snn_slot &), Extents extents, DeviceBuffer &block,
                   snn_error *error);

  const snn_artifact &artifact;
  const Slots &host;
  Buffer<Address> addresses;
  Buffer<Address> owned;
  /// Room for the inputs of a call.
  Buffer<snn_tensor> inputs;
  DeviceBuffer fixedBlock;
  DeviceBuffer outputBlock;
  Uploads uploads;
};

} // namespace smallnn::runtime::cuda

#endif

#include "runtime/Cuda/DeviceSlots.h"

#include "smallnn/launch.h"

#include <utility>

namespace smallnn::runtime::cuda {
namespace {

/// A line of the device's caches, so that a warp's loads from the start of an array take one.
constexpr size_t kLineBytes = 128;
static_assert(kLineBytes % SNN_DEVICE_ALIGNMENT == 0);

size_t paddedBytes(const snn_slot &slot, Extents extents) {
  return (tensorBytes(describeSlot(slot, extents)) + kLineBytes - 1) & -kLineBytes;
}

} // namespace

template <typename Predicate>
snn_status DeviceSlots::place(Predicate isPlaced, Extents extents, DeviceBuffer &block,
                              snn_error *error) {
  size_t bytes = 0;
  for (const snn_slot &slot : slotsOf(artifact))
    if (isPlaced(slot))
      bytes += paddedBytes(slot, extents);
  if (snn_status status = block.reserve(bytes, error))
    return status;
  Address next = block.address();
  for (const snn_slot &slot : slotsOf(artifact))
    if (isPlaced(slot))
      (*this)[slot] = std::exchange(next, next + paddedBytes(slot, extents));
  return SNN_OK;
}

snn_status DeviceSlots::allocate(snn_error *error) {
  if (snn_status status = addresses.resize(artifact.slot_count, error))
    return status;
  if (snn_status status = needsUpload.resize(artifact.slot_count, error))
    return status;
  if (snn_status status = place(isFixed, {}, fixedBlock, error))
    return status;
  return fixedBlock.clear(error);
}

snn_status DeviceSlots::bind(snn_entry entry, Extents extents, bool &isUploading,
                             snn_error *error) {
  if (entry == SNN_ENTRY_PREDICT)
    if (snn_status status = place(isOutput, extents, outputBlock, error))
      return status;

  for (const snn_slot *slot : host.inputs()) {
    const void *data = host.data(*slot);
    bool isHeld = true;
    if (data)
      if (snn_status status = gpu.holds(*slot, data, isHeld, error))
        return status;
    (*this)[*slot] = reinterpret_cast<Address>(data);
    needsUpload[host.indexOf(*slot)] = !isHeld;
    isUploading |= !isHeld;
  }
  if (!isUploading)
    return SNN_OK;

  const auto isUploaded = [&](const snn_slot &slot) { return needsUpload[host.indexOf(slot)]; };
  if (snn_status status = place(isUploaded, extents, inputBlock, error))
    return status;
  for (const snn_slot *slot : host.inputs())
    if (isUploaded(*slot))
      if (snn_status status = driver().memcpyHtoDAsync((*this)[*slot], host.data(*slot),
                                                       tensorBytes(describeSlot(*slot, extents)),
                                                       gpu.stream(), error))
        return status;
  return SNN_OK;
}

} // namespace smallnn::runtime::cuda

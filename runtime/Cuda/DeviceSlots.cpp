#include "runtime/Cuda/DeviceSlots.h"

#include <utility>

namespace smallnn::runtime::cuda {

snn_status Uploads::queue(std::span<snn_tensor> inputs, bool &isUploading, snn_error *error) {
  if (snn_status status = sizes.resize(inputs.size(), error))
    return status;
  size_t bytes = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    bool isHeld = false;
    if (snn_status status = gpu.holds(SNN_ROLE_INPUT, inputs[i], isHeld, error))
      return status;
    sizes[i] = isHeld ? 0 : tensorBytes(inputs[i]);
    bytes += padded(sizes[i]);
  }
  isUploading = bytes > 0;
  for (const snn_tensor &input : inputs)
    if (isUploading && block.contains(input.data))
      return fail(
          error, SNN_BAD_ARGUMENT,
          "input '{}' is an earlier upload, which this one would replace; pass its original",
          input.name);
  if (snn_status status = block.reserve(bytes, error))
    return status;

  Address next = block.address();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (sizes[i] == 0)
      continue;
    if (snn_status status =
            driver().memcpyHtoDAsync(next, inputs[i].data, sizes[i], gpu.stream(), error)) {
      // Earlier copies may still be reading the caller's memory.
      gpu.wait(nullptr);
      return status;
    }
    inputs[i].data = toPointer(std::exchange(next, next + padded(sizes[i])));
  }
  return SNN_OK;
}

snn_status DeviceSlots::place(bool (*isPlaced)(const snn_slot &), Extents extents,
                              DeviceBuffer &block, snn_error *error) {
  // Growing a block waits for the stream, which a call on lent outputs must not do.
  const auto bytesOf = [&](const snn_slot &slot) {
    return host.loan(slot).isOnDevice ? 0 : padded(tensorBytes(describeSlot(slot, extents)));
  };
  size_t bytes = 0;
  for (const snn_slot &slot : slotsOf(artifact))
    if (isPlaced(slot))
      bytes += bytesOf(slot);
  if (snn_status status = block.reserve(bytes, error))
    return status;
  Address next = block.address();
  for (const snn_slot &slot : slotsOf(artifact)) {
    if (!isPlaced(slot))
      continue;
    owned[host.indexOf(slot)] = std::exchange(next, next + bytesOf(slot));
    point(slot);
  }
  return SNN_OK;
}

void DeviceSlots::point(const snn_slot &slot) {
  const Loan &loan = host.loan(slot);
  (*this)[slot] =
      loan.isOnDevice ? reinterpret_cast<Address>(loan.data) : owned[host.indexOf(slot)];
}

snn_status DeviceSlots::allocate(snn_error *error) {
  if (snn_status status = addresses.resize(artifact.slot_count, error))
    return status;
  if (snn_status status = owned.resize(artifact.slot_count, error))
    return status;
  if (snn_status status = inputs.resize(host.inputs().size(), error))
    return status;
  if (snn_status status = place(isFixed, {}, fixedBlock, error))
    return status;
  return fixedBlock.clear(error);
}

snn_status DeviceSlots::bind(snn_entry entry, Extents extents, bool &isUploading,
                             snn_error *error) {
  if (host.hasOutputs(entry))
    if (snn_status status = place(isOutput, extents, outputBlock, error))
      return status;

  snn_tensor *end = inputs.begin();
  for (const snn_slot *slot : host.inputs()) {
    if (!isUsedBy(*slot, entry))
      continue;
    *end = describeSlot(*slot, extents);
    end++->data = host.data(*slot);
  }
  if (snn_status status = uploads.queue({inputs.begin(), end}, isUploading, error))
    return status;
  const snn_tensor *next = inputs.begin();
  for (const snn_slot *slot : host.inputs())
    (*this)[*slot] = isUsedBy(*slot, entry) ? reinterpret_cast<Address>(next++->data) : 0;
  return SNN_OK;
}

} // namespace smallnn::runtime::cuda

#include "runtime/Cuda/Gpu.h"

#include "runtime/Support/Tensor.h"

#include <cstring>
#include <utility>

namespace smallnn::runtime::cuda {

Gpu::~Gpu() {
  release(driver().eventDestroy, handover);
  if (isRetained && requireDriver(nullptr) == SNN_OK)
    driver().primaryCtxRelease.unchecked(ordinal);
}

snn_status Gpu::open(snn_error *error) {
  if (snn_status status = findDevice(ordinal, error))
    return status;
  if (snn_status status = driver().ctxGetCurrent(&context, error))
    return status;
  if (context)
    return SNN_OK;
  const snn_status status = driver().primaryCtxRetain(&context, ordinal, error);
  isRetained = status == SNN_OK;
  return status;
}

snn_status Gpu::enter(bool &pushed, snn_error *error) const {
  if (snn_status status = requireDriver(error))
    return status;
  Context current = nullptr;
  if (snn_status status = driver().ctxGetCurrent(&current, error))
    return status;
  pushed = current != context;
  return pushed ? driver().ctxPushCurrent(context, error) : SNN_OK;
}

snn_status Gpu::setStream(Stream next, snn_error *error) {
  if (next == queue)
    return SNN_OK;
  if (!handover)
    if (snn_status status = driver().eventCreate(&handover, kEventDisableTiming, error))
      return status;
  if (snn_status status = driver().eventRecord(handover, queue, error))
    return status;
  if (snn_status status = driver().streamWaitEvent(next, handover, 0, error))
    return status;
  queue = next;
  return SNN_OK;
}

snn_status Gpu::upload(Address to, const void *from, size_t bytes, snn_error *error) const {
  // A memset takes its value along, so a new learning rate for each step does not stall the stream.
  if (std::array<unsigned, 2> words; bytes == sizeof words) {
    std::memcpy(words.data(), from, bytes);
    const snn_status status = driver().memset32Async(to, words[0], 1, queue, error);
    return status == SNN_OK
               ? driver().memset32Async(to + sizeof(unsigned), words[1], 1, queue, error)
               : status;
  }
  // The driver may be done with pageable memory when the call returns, but does not promise to.
  const snn_status status = driver().memcpyHtoDAsync(to, from, bytes, queue, error);
  return status == SNN_OK ? wait(error) : status;
}

snn_status Gpu::download(void *to, Address from, size_t bytes, snn_error *error) const {
  const snn_status status = driver().memcpyDtoHAsync(to, from, bytes, queue, error);
  return status == SNN_OK ? wait(error) : status;
}

snn_status Gpu::holds(snn_role role, const snn_tensor &tensor, bool &isHeld,
                      snn_error *error) const {
  Residence residence;
  if (snn_status status = findResidence(tensor.data, residence, error))
    return status;
  if (residence.isDeviceOnly() && residence.ordinal != ordinal)
    return fail(error, SNN_BAD_ARGUMENT, "{} '{}' is on GPU {}, but the model is on GPU {}",
                roleName(role), tensor.name, residence.ordinal, ordinal);
  isHeld = residence.isManaged || residence.isDeviceOnly();
  return SNN_OK;
}

snn_status DeviceBuffer::reserve(size_t bytes, snn_error *error) {
  if (bytes <= capacity)
    return SNN_OK;
  gpu.release(driver().memFree, std::exchange(base, 0));
  capacity = 0;
  Address block = 0;
  const snn_status status = driver().memAlloc(&block, bytes, error);
  if (status == SNN_NO_MEMORY)
    return fail(error, status, "out of memory: cannot allocate {} bytes on the GPU", bytes);
  if (status == SNN_OK) {
    base = block;
    capacity = bytes;
  }
  return status;
}

snn_status DeviceBuffer::clear(snn_error *error) const {
  return capacity > 0 ? driver().memsetAsync(base, 0, capacity, gpu.stream(), error) : SNN_OK;
}

} // namespace smallnn::runtime::cuda

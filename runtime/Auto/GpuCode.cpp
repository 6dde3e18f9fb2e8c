#include "runtime/Auto/GpuCode.h"

#include "runtime/Cuda/Driver.h"
#include "runtime/Support/Tensor.h"

#include <algorithm>
#include <cstring>

namespace smallnn::runtime {
namespace {

bool isAlike(const snn_slot &a, const snn_slot &b) {
  // Each target decides for itself whether members can share a step.
  constexpr uint32_t kCommonEntries = ~(1U << SNN_ENTRY_ENSEMBLE);
  return std::strcmp(a.name, b.name) == 0 && a.role == b.role && a.dtype == b.dtype &&
         ((a.entries ^ b.entries) & kCommonEntries) == 0 && std::ranges::equal(Shape(a), Shape(b));
}

} // namespace

GpuCode::GpuCode(const snn_artifact &onCpu, const snn_auto_hooks &hooks)
    : onCpu(onCpu), hooks(hooks) {
  isBarred = findGpu(&cause) != SNN_OK;
}

snn_status GpuCode::findGpu(snn_error *error) {
  if (!hooks.compile_for_gpu)
    return fail(error, SNN_BAD_ARGUMENT, "the model was compiled for the CPU alone");
  cuda::Device device = 0;
  if (snn_status status = cuda::findDevice(device, error))
    return status;
  if (snn_status status = cuda::queryArchitecture(device, gpuArchitecture, error))
    return status;
  return cuda::driver().deviceGetAttribute(
      &gpuMultiprocessors, cuda::DeviceAttribute::MultiprocessorCount, device, error);
}

bool GpuCode::isOnDevice(const void *data) const {
  cuda::Residence residence;
  // The child of a fork has lost the driver, and with it the device's memory.
  return gpuArchitecture != 0 && cuda::requireDriver(nullptr) == SNN_OK &&
         cuda::findResidence(data, residence, nullptr) == SNN_OK && residence.isDeviceOnly();
}

snn_status GpuCode::compile(snn_error *error) {
  if (isBarred || described.cuda)
    return SNN_OK;
  const void *bytes = nullptr;
  size_t size = 0;
  const snn_status status = hooks.compile_for_gpu(hooks.context, &bytes, &size, &cause);
  if (status != SNN_OK && status != SNN_BAD_MODEL)
    return fail(error, status, "{}", cause.message);
  isBarred = status != SNN_OK || locate(load({static_cast<const std::byte *>(bytes), size}, &cause),
                                        "the code for CUDA", &cause) != SNN_OK;
  return SNN_OK;
}

snn_status GpuCode::load(Bytes image, snn_error *error) {
  if (snn_status status = library.load(image, error))
    return status;
  const snn_artifact &loaded = library.artifact();
  if (loaded.isa != SNN_ISA_CUDA)
    return fail(error, SNN_BAD_FILE, "was compiled for the CPU");
  if (!std::ranges::equal(slotsOf(loaded), slotsOf(onCpu), isAlike))
    return fail(error, SNN_BAD_FILE, "is for another model, or has other entries");
  described = loaded;
  described.slots = onCpu.slots;
  return SNN_OK;
}

} // namespace smallnn::runtime

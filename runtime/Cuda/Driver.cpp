#include "runtime/Cuda/Driver.h"

#include <atomic>

#include <dlfcn.h>
#include <pthread.h>

namespace smallnn::runtime::cuda {
namespace {

constexpr const char *kLibrary = "libcuda.so.1";

Driver functions;
std::atomic<bool> isForkedChild = false;

/// These leave the context broken: every later call fails in the same way.
bool isSticky(Result result) {
  switch (result) {
  case Result::EccUncorrectable:
  case Result::IllegalAddress:
  case Result::LaunchTimeout:
  case Result::Assert:
  case Result::HardwareStackError:
  case Result::IllegalInstruction:
  case Result::MisalignedAddress:
  case Result::InvalidAddressSpace:
  case Result::InvalidPc:
  case Result::LaunchFailed:
    return true;
  default:
    return false;
  }
}

template <typename Signature>
snn_status resolve(void *library, EntryPoint<Signature> &entry, snn_error *error) {
  entry.unchecked = reinterpret_cast<Signature *>(dlsym(library, entry.symbol));
  if (entry.unchecked)
    return SNN_OK;
  return fail(error, SNN_NO_DEVICE, "NVIDIA's driver is too old: {} has no {}; upgrade it",
              kLibrary, entry.symbol);
}

snn_status load(snn_error *error) {
  // It is never closed: the driver has threads and exit handlers of its own.
  void *library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return fail(error, SNN_NO_DEVICE,
                "CUDA needs NVIDIA's driver ({}); install it, or compile for the CPU", dlerror());
#define SMALLNN_RESOLVE(member, symbol, parameters)                                                \
  if (snn_status status = resolve(library, functions.member, error))                               \
    return status;
  SMALLNN_CUDA_FUNCTIONS(SMALLNN_RESOLVE)
#undef SMALLNN_RESOLVE

  if (const Result result = functions.init.unchecked(0); result != Result::Success) {
    failCall(functions.init.symbol, result, error);
    return locate(SNN_NO_DEVICE,
                  result == Result::NotInitialized
                      ? "CUDA does not start, as in a fork of a process that used it"
                      : "CUDA finds no GPU to use",
                  error);
  }
  pthread_atfork(nullptr, nullptr, [] { isForkedChild = true; });
  return SNN_OK;
}

} // namespace

snn_status failCall(const char *symbol, Result result, snn_error *error) {
  // For a code that it does not know, the driver writes NULL.
  const char *name = nullptr;
  const char *text = nullptr;
  functions.getErrorName.unchecked(result, &name);
  functions.getErrorString.unchecked(result, &text);
  if (!name || !text)
    return fail(error, SNN_SYSTEM_ERROR, "{} failed with error {}", symbol,
                static_cast<int>(result));
  return fail(error, result == Result::OutOfMemory ? SNN_NO_MEMORY : SNN_SYSTEM_ERROR,
              "{} failed with {} ({}){}", symbol, name, text,
              isSticky(result) ? "; some kernel of this process has broken its CUDA context, so "
                                 "restart the process and resume from a checkpoint"
                               : "");
}

snn_status requireDriver(snn_error *error) {
  static snn_error cause;
  static const snn_status status = load(&cause);
  if (status != SNN_OK)
    return fail(error, status, "{}", cause.message);
  if (isForkedChild)
    return fail(error, SNN_NO_DEVICE,
                "CUDA does not work in a fork of a process that used it; fork first, or spawn");
  return SNN_OK;
}

const Driver &driver() { return functions; }

snn_status findDevice(Device &device, snn_error *error) {
  if (snn_status status = requireDriver(error))
    return status;
  Context current = nullptr;
  if (snn_status status = functions.ctxGetCurrent(&current, error))
    return status;
  return current ? functions.ctxGetDevice(&device, error) : functions.deviceGet(&device, 0, error);
}

snn_status queryArchitecture(Device device, int &architecture, snn_error *error) {
  int major = 0;
  int minor = 0;
  if (snn_status status = functions.deviceGetAttribute(
          &major, DeviceAttribute::ComputeCapabilityMajor, device, error))
    return status;
  if (snn_status status = functions.deviceGetAttribute(
          &minor, DeviceAttribute::ComputeCapabilityMinor, device, error))
    return status;
  architecture = major * 10 + minor;
  return SNN_OK;
}

snn_status findArchitecture(int &architecture, snn_error *error) {
  Device device = 0;
  if (snn_status status = findDevice(device, error))
    return status;
  return queryArchitecture(device, architecture, error);
}

snn_status findResidence(const void *data, Residence &residence, snn_error *error) {
  // Unlike the query of one attribute, this does not fail on ordinary host memory.
  std::array attributes = {PointerAttribute::MemoryType, PointerAttribute::IsManaged,
                           PointerAttribute::DeviceOrdinal};
  std::array<void *, attributes.size()> values = {&residence.type, &residence.isManaged,
                                                  &residence.ordinal};
  return functions.pointerGetAttributes(attributes.size(), attributes.data(), values.data(),
                                        reinterpret_cast<Address>(data), error);
}

} // namespace smallnn::runtime::cuda

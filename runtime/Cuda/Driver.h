// The part of NVIDIA's driver API that smallnn uses. It is declared here and loaded on first use,
// so that building needs no toolkit and running on the CPU needs no driver.
// test/runtime/CudaDeclarations.cpp holds these declarations against cuda.h.
#ifndef SMALLNN_RUNTIME_CUDA_DRIVER_H
#define SMALLNN_RUNTIME_CUDA_DRIVER_H

#include "runtime/Support/Error.h"

#include <array>
#include <cstddef>
#include <cstdint>

namespace smallnn::runtime::cuda {

// The driver's enumerations are as wide as an int.
// NOLINTBEGIN(performance-enum-size)
enum class Result : int32_t {
  Success = 0,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidImage = 200,
  NoBinaryForGpu = 209,
  EccUncorrectable = 214,
  IllegalAddress = 700,
  LaunchTimeout = 702,
  Assert = 710,
  HardwareStackError = 714,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  InvalidAddressSpace = 717,
  InvalidPc = 718,
  LaunchFailed = 719,
};

enum class DeviceAttribute : int32_t {
  MultiprocessorCount = 16,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  CooperativeLaunch = 95,
  MaxSharedMemoryPerBlockOptin = 97,
  ClusterLaunch = 120,
};

enum class FunctionAttribute : int32_t { SharedSizeBytes = 1, MaxDynamicSharedSizeBytes = 8 };
enum class PointerAttribute : int32_t { MemoryType = 2, IsManaged = 8, DeviceOrdinal = 9 };
enum class MemoryType : int32_t { Unknown = 0, Host = 1, Device = 2 };
enum class LaunchAttributeId : int32_t { Cooperative = 2, ClusterDimension = 4 };
// NOLINTEND(performance-enum-size)

constexpr unsigned kHostAllocDeviceMap = 2;
constexpr unsigned kEventDisableTiming = 2;

using Device = int;
using Address = unsigned long long;
using Context = struct OpaqueContext *;
using Module = struct OpaqueModule *;
using Function = struct OpaqueFunction *;
using Stream = struct OpaqueStream *;
using Event = struct OpaqueEvent *;

struct LaunchAttribute {
  LaunchAttributeId id;
  /// A union in the driver: one flag for a cooperative launch, three extents for a cluster.
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

/// X(member, symbol, parameters). A symbol without its version would give an older interface.
#define SMALLNN_CUDA_FUNCTIONS(X)                                                                  \
  X(init, cuInit, (unsigned flags))                                                                \
  X(driverGetVersion, cuDriverGetVersion, (int *version))                                          \
  X(getErrorName, cuGetErrorName, (Result, const char **))                                         \
  X(getErrorString, cuGetErrorString, (Result, const char **))                                     \
  X(deviceGet, cuDeviceGet, (Device *, int ordinal))                                               \
  X(deviceGetAttribute, cuDeviceGetAttribute, (int *, DeviceAttribute, Device))                    \
  X(primaryCtxRetain, cuDevicePrimaryCtxRetain, (Context *, Device))                               \
  X(primaryCtxRelease, cuDevicePrimaryCtxRelease_v2, (Device))                                     \
  X(ctxGetCurrent, cuCtxGetCurrent, (Context *))                                                   \
  X(ctxGetDevice, cuCtxGetDevice, (Device *))                                                      \
  X(ctxPushCurrent, cuCtxPushCurrent_v2, (Context))                                                \
  X(ctxPopCurrent, cuCtxPopCurrent_v2, (Context *))                                                \
  X(moduleLoadData, cuModuleLoadData, (Module *, const void *image))                               \
  X(moduleUnload, cuModuleUnload, (Module))                                                        \
  X(moduleGetFunction, cuModuleGetFunction, (Function *, Module, const char *name))                \
  X(funcGetAttribute, cuFuncGetAttribute, (int *, FunctionAttribute, Function))                    \
  X(funcSetAttribute, cuFuncSetAttribute, (Function, FunctionAttribute, int))                      \
  X(maxActiveBlocks, cuOccupancyMaxActiveBlocksPerMultiprocessor,                                  \
    (int *, Function, int threads, size_t sharedBytes))                                            \
  X(maxActiveClusters, cuOccupancyMaxActiveClusters, (int *, Function, const LaunchConfig *))      \
  X(launchKernel, cuLaunchKernelEx,                                                                \
    (const LaunchConfig *, Function, void **arguments, void **extra))                              \
  X(memAlloc, cuMemAlloc_v2, (Address *, size_t bytes))                                            \
  X(memFree, cuMemFree_v2, (Address))                                                              \
  X(memHostAlloc, cuMemHostAlloc, (void **, size_t bytes, unsigned flags))                         \
  X(memFreeHost, cuMemFreeHost, (void *))                                                          \
  X(memHostGetDevicePointer, cuMemHostGetDevicePointer_v2, (Address *, void *, unsigned flags))    \
  X(memcpyHtoDAsync, cuMemcpyHtoDAsync_v2, (Address, const void *, size_t bytes, Stream))          \
  X(memcpyDtoHAsync, cuMemcpyDtoHAsync_v2, (void *, Address, size_t bytes, Stream))                \
  X(memsetAsync, cuMemsetD8Async, (Address, unsigned char, size_t bytes, Stream))                  \
  X(memset32Async, cuMemsetD32Async, (Address, unsigned, size_t words, Stream))                    \
  X(pointerGetAttributes, cuPointerGetAttributes,                                                  \
    (unsigned count, PointerAttribute *, void **values, Address))                                  \
  X(streamSynchronize, cuStreamSynchronize, (Stream))                                              \
  X(streamWaitEvent, cuStreamWaitEvent, (Stream, Event, unsigned flags))                           \
  X(eventCreate, cuEventCreate, (Event *, unsigned flags))                                         \
  X(eventRecord, cuEventRecord, (Event, Stream))                                                   \
  X(eventDestroy, cuEventDestroy_v2, (Event))

/// Says which call failed and why.
[[gnu::cold]] snn_status failCall(const char *symbol, Result result, snn_error *error);

template <typename Signature>
struct EntryPoint;

template <typename... Parameters>
struct EntryPoint<Result(Parameters...)> {
  const char *symbol;
  Result (*unchecked)(Parameters...) = nullptr;

  snn_status operator()(Parameters... arguments, snn_error *error) const {
    const Result result = unchecked(arguments...);
    return result == Result::Success ? SNN_OK : failCall(symbol, result, error);
  }
};

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SMALLNN_DECLARE(member, symbol, parameters) EntryPoint<Result parameters> member{#symbol};
  SMALLNN_CUDA_FUNCTIONS(SMALLNN_DECLARE)
#undef SMALLNN_DECLARE
};

/// Loads and initialises the driver the first time, and says whether this process can use it.
snn_status requireDriver(snn_error *error);

/// Valid once `requireDriver` has succeeded.
const Driver &driver();

/// The device that a model loaded by this thread would use: its current context's, else the first.
snn_status findDevice(Device &device, snn_error *error);

/// A device's compute capability: 90 for sm_90.
snn_status queryArchitecture(Device device, int &architecture, snn_error *error);

/// That of the device which `findDevice` gives. It creates no context.
snn_status findArchitecture(int &architecture, snn_error *error);

/// Where an address points. Memory that the driver does not know is the host's.
struct Residence {
  MemoryType type = MemoryType::Unknown;
  unsigned isManaged = 0;
  /// A `Device` is its ordinal.
  int ordinal = 0;

  [[nodiscard]] bool isDeviceOnly() const { return type == MemoryType::Device && !isManaged; }
};

snn_status findResidence(const void *data, Residence &residence, snn_error *error);

} // namespace smallnn::runtime::cuda

#endif

// libcuda, for one emulated GPU with one context.
#include "test/emulator/Emulator.h"
#include "test/emulator/Module.h"
#include "test/emulator/Streams.h"

#include <cstring>
#include <mutex>
#include <utility>

namespace smallnn::runtime::cuda {

struct OpaqueModule : emulator::Module {};
struct OpaqueEvent : emulator::Streams::Mark {};

namespace {

using emulator::failure;
using emulator::kInvalidContext;
using emulator::kInvalidValue;
using emulator::Place;
using emulator::Status;

struct Gpu {
  std::mutex mutex;
  emulator::Settings settings;
  bool hasValidEnvironment = settings.readEnvironment();
  bool isInitialized = false;
  int contextOwners = 0;
  emulator::AddressSpace memory;
  emulator::Streams streams;
  Status kernelFailure;
  std::map<std::string_view, int64_t> counts;
};

/// Never destroyed, since models may be destroyed by exit handlers.
Gpu &gpu() {
  static Gpu &instance = *new Gpu;
  return instance;
}

Context primaryContext() { return reinterpret_cast<Context>(&gpu()); }

/// With one context, a thread's stack of them is just a depth.
thread_local int contextDepth = 0;
thread_local emulator::Code lastCode;
thread_local std::array<char, 1024> lastMessage;

enum class Needs : uint8_t { Nothing, Initialization, Context };

Status check(Needs needs) {
  if (needs >= Needs::Initialization && !gpu().isInitialized)
    return failure(emulator::kNotInitialized, "cuInit has not been called");
  if (needs == Needs::Context && (contextDepth == 0 || gpu().contextOwners == 0))
    return failure(kInvalidContext, "this thread has no current context");
  return needs == Needs::Context ? gpu().kernelFailure : Status();
}

/// The frame of every driver function. `body` gives a Status, or nothing if it cannot fail.
template <typename Body>
Result call(Needs needs, Body body, const char *name = __builtin_FUNCTION()) {
  const std::scoped_lock lock(gpu().mutex);
  ++gpu().counts[name];
  Status status = check(needs);
  if (!status) {
    if constexpr (std::is_void_v<decltype(body())>)
      body();
    else
      status = body();
  }
  if (status) {
    lastCode = status.code;
    lastMessage[status.message.copy(lastMessage.data(), lastMessage.size() - 1)] = '\0';
  }
  return static_cast<Result>(status.code.value);
}

/// Only the thread's last error has a text, which says more than a real driver's does.
Result describe(Result result, const char *text, const char **out) {
  const bool isKnown = result != Result::Success && static_cast<int>(result) == lastCode.value;
  *out = isKnown ? text : nullptr;
  return isKnown ? Result::Success : static_cast<Result>(kInvalidValue.value);
}

char *pointer(Address address) {
  return reinterpret_cast<char *>(address); // NOLINT(performance-no-int-to-ptr)
}

emulator::Function &unwrap(Function function) {
  return *reinterpret_cast<emulator::Function *>(function);
}

Status checkDevice(Device device) {
  return device == 0 ? Status() : failure(emulator::kInvalidDevice, "there is only device 0");
}

Status release(Place place, const void *start) {
  if (Status status = gpu().streams.runAll())
    return status;
  return gpu().memory.release(place, start);
}

/// Queues `access` to a range that the device can address.
Status enqueueAccess(Stream stream, char *start, size_t bytes, std::function<void()> access) {
  if (bytes == 0)
    return {};
  emulator::AddressSpace &memory = gpu().memory;
  if (!memory.holds(Place::Device, start, bytes) && !memory.holds(Place::Host, start, bytes))
    return failure(kInvalidValue, "no allocation holds {} bytes at {}", bytes, fmt::ptr(start));
  gpu().streams.enqueue(stream, [&memory, start, access = std::move(access)] {
    memory.open(start);
    access();
    return memory.closeAll();
  });
  return {};
}

Status runKernel(const emulator::Function &function, emulator::Launch &launch) {
  Status status = runGrid(launch, gpu().settings, gpu().memory);
  if (Status closing = gpu().memory.closeAll(); !status)
    status = closing;
  if (status) {
    status.message = fmt::format("in {}: {}", function.name, status.message);
    gpu().kernelFailure = status;
    gpu().streams.discardAll();
  }
  return status;
}

unsigned residentBlocks(const emulator::Launch &launch) {
  return gpu().settings.multiprocessors * gpu().settings.residentBlocks(launch.sharedBytes);
}

} // namespace

bool snn_emulator_set(const char *name, const char *value) {
  const std::scoped_lock lock(gpu().mutex);
  return gpu().settings.set(name, value);
}

int64_t snn_emulator_count(const char *name) {
  const std::scoped_lock lock(gpu().mutex);
  const auto entry = gpu().counts.find(name);
  return entry == gpu().counts.end() ? 0 : entry->second;
}

void snn_emulator_recover() {
  const std::scoped_lock lock(gpu().mutex);
  gpu().kernelFailure = {};
}

// Parameters are named here, and not in the runtime's table of functions.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

Result cuInit(unsigned flags) {
  return call(Needs::Nothing, [&] {
    gpu().isInitialized = gpu().hasValidEnvironment;
    return gpu().isInitialized ? Status()
                               : failure(kInvalidValue, "a SMALLNN_EMULATOR_ variable is invalid");
  });
}

Result cuDriverGetVersion(int *version) {
  return call(Needs::Nothing, [&] { *version = 13000; });
}

Result cuGetErrorName(Result result, const char **name) {
  return describe(result, lastCode.name, name);
}

Result cuGetErrorString(Result result, const char **text) {
  return describe(result, lastMessage.data(), text);
}

Result cuDeviceGet(Device *device, int ordinal) {
  return call(Needs::Initialization, [&] { return checkDevice(*device = ordinal); });
}

Result cuDeviceGetAttribute(int *value, DeviceAttribute attribute, Device device) {
  return call(Needs::Initialization, [&] {
    const emulator::Settings &settings = gpu().settings;
    using enum DeviceAttribute;
    const std::map<DeviceAttribute, int> values = {
        {MultiprocessorCount, settings.multiprocessors},
        {ComputeCapabilityMajor, settings.architecture / 10},
        {ComputeCapabilityMinor, settings.architecture % 10},
        {CooperativeLaunch, 1},
        {MaxSharedMemoryPerBlockOptin, settings.maxSharedBytes()},
        {ClusterLaunch, settings.hasClusters()}};
    if (!values.contains(attribute))
      return failure(kInvalidValue, "unknown device attribute");
    *value = values.at(attribute);
    return checkDevice(device);
  });
}

Result cuDevicePrimaryCtxRetain(Context *context, Device device) {
  return call(Needs::Initialization, [&] {
    *context = primaryContext();
    gpu().contextOwners += device == 0;
    return checkDevice(device);
  });
}

Result cuDevicePrimaryCtxRelease_v2(Device device) {
  return call(Needs::Initialization, [&] {
    if (device != 0 || gpu().contextOwners == 0)
      return failure(kInvalidContext, "the context is not retained");
    if (--gpu().contextOwners == 0) {
      gpu().streams.discardAll();
      gpu().memory = {};
      gpu().kernelFailure = {};
    }
    return Status();
  });
}

Result cuCtxGetCurrent(Context *context) {
  return call(Needs::Initialization, [&] { *context = contextDepth ? primaryContext() : nullptr; });
}

Result cuCtxGetDevice(Device *device) {
  return call(Needs::Context, [&] { *device = 0; });
}

Result cuCtxPushCurrent_v2(Context context) {
  return call(Needs::Initialization, [&] {
    if (context != primaryContext())
      return failure(kInvalidContext, "not a context");
    ++contextDepth;
    return Status();
  });
}

Result cuCtxPopCurrent_v2(Context *context) {
  return call(Needs::Initialization, [&] {
    if (contextDepth == 0)
      return failure(kInvalidContext, "this thread has no current context");
    --contextDepth;
    if (context)
      *context = primaryContext();
    return Status();
  });
}

Result cuModuleLoadData(Module *module, const void *image) {
  return call(Needs::Context, [&] {
    auto loaded = std::make_unique<OpaqueModule>();
    Status status = loaded->load(image, gpu().settings.architecture);
    if (!status)
      *module = loaded.release();
    return status;
  });
}

Result cuModuleUnload(Module module) {
  return call(Needs::Context, [&] {
    const std::unique_ptr<OpaqueModule> owner(module);
    return gpu().streams.runAll();
  });
}

Result cuModuleGetFunction(Function *function, Module module, const char *name) {
  return call(Needs::Context, [&] {
    emulator::Function *found = nullptr;
    Status status = module->find(name, found);
    *function = reinterpret_cast<Function>(found);
    return status;
  });
}

Result cuFuncGetAttribute(int *value, FunctionAttribute attribute, Function function) {
  return call(Needs::Context, [&] {
    const bool isDynamic = attribute == FunctionAttribute::MaxDynamicSharedSizeBytes;
    *value = isDynamic ? unwrap(function).maxSharedBytes : 0;
  });
}

Result cuFuncSetAttribute(Function function, FunctionAttribute attribute, int value) {
  return call(Needs::Context, [&] {
    const int limit = gpu().settings.maxSharedBytes();
    if (attribute != FunctionAttribute::MaxDynamicSharedSizeBytes || value < 0 || value > limit)
      return failure(kInvalidValue, "only shared memory can be set, to at most {} bytes", limit);
    unwrap(function).maxSharedBytes = value;
    return Status();
  });
}

Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Function function, int threads,
                                                   size_t sharedBytes) {
  return call(Needs::Context, [&] {
    const bool fits = std::cmp_less_equal(sharedBytes, unwrap(function).maxSharedBytes);
    *blocks = fits ? gpu().settings.residentBlocks(sharedBytes) : 0;
  });
}

Result cuOccupancyMaxActiveClusters(int *clusters, Function function, const LaunchConfig *config) {
  return call(Needs::Context, [&] {
    emulator::Launch launch;
    if (Status status = unwrap(function).configure(*config, gpu().settings, launch))
      return status;
    if (!launch.clusterBlocks)
      return failure(emulator::kInvalidClusterSize, "the launch has no cluster size");
    *clusters = residentBlocks(launch) / launch.clusterBlocks;
    return Status();
  });
}

Result cuLaunchKernelEx(const LaunchConfig *config, Function handle, void **arguments,
                        void **extra) {
  return call(Needs::Context, [&] {
    const emulator::Function &function = unwrap(handle);
    emulator::Launch launch;
    if (Status status = function.configure(*config, gpu().settings, launch))
      return status;
    const unsigned resident = residentBlocks(launch);
    if (launch.isCooperative && launch.blocks > resident)
      return failure(emulator::kCooperativeTooLarge, "{} blocks, but {} can be resident",
                     launch.blocks, resident);
    if (launch.clusterBlocks > resident)
      return failure(emulator::kInvalidClusterSize,
                     "a cluster of {} blocks, but {} can be resident", launch.clusterBlocks,
                     resident);
    if (Status status = function.bind(arguments, gpu().memory, launch))
      return status;
    gpu().counts["cluster launches"] += launch.clusterBlocks != 0;
    gpu().counts["cooperative launches"] += launch.isCooperative;
    gpu().streams.enqueue(config->stream, [&function, launch = std::move(launch)]() mutable {
      return runKernel(function, launch);
    });
    return Status();
  });
}

Result cuMemAlloc_v2(Address *address, size_t bytes) {
  return call(Needs::Context, [&] {
    void *start = nullptr;
    Status status = gpu().memory.allocate(Place::Device, bytes, start);
    *address = reinterpret_cast<Address>(start);
    return status;
  });
}

Result cuMemFree_v2(Address address) {
  return call(Needs::Context, [&] { return release(Place::Device, pointer(address)); });
}

Result cuMemHostAlloc(void **start, size_t bytes, unsigned flags) {
  return call(Needs::Context, [&] { return gpu().memory.allocate(Place::Host, bytes, *start); });
}

Result cuMemFreeHost(void *start) {
  return call(Needs::Context, [&] { return release(Place::Host, start); });
}

Result cuMemHostRegister_v2(void *start, size_t bytes, unsigned flags) {
  return call(Needs::Context, [&] { gpu().memory.adopt({static_cast<char *>(start), bytes}); });
}

Result cuMemHostUnregister(void *start) { return cuMemFreeHost(start); }

Result cuMemHostGetDevicePointer_v2(Address *address, void *start, unsigned flags) {
  return call(Needs::Context, [&] {
    *address = reinterpret_cast<Address>(start);
    return gpu().memory.holds(Place::Host, start)
               ? Status()
               : failure(kInvalidValue, "{} is not mapped host memory", start);
  });
}

Result cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t bytes, Stream stream) {
  return call(Needs::Context, [&] {
    // Pageable memory is staged at once; page-locked memory is read when the copy runs.
    if (gpu().memory.holds(Place::Host, from, bytes))
      return enqueueAccess(stream, pointer(to), bytes,
                           [=] { std::memcpy(pointer(to), from, bytes); });
    const std::string staged(static_cast<const char *>(from), bytes);
    return enqueueAccess(stream, pointer(to), bytes, [=] { staged.copy(pointer(to), bytes); });
  });
}

Result cuMemcpyDtoHAsync_v2(void *to, Address from, size_t bytes, Stream stream) {
  return call(Needs::Context, [&] {
    return enqueueAccess(stream, pointer(from), bytes,
                         [=] { std::memcpy(to, pointer(from), bytes); });
  });
}

Result cuMemsetD8Async(Address to, unsigned char value, size_t bytes, Stream stream) {
  return call(Needs::Context, [&] {
    return enqueueAccess(stream, pointer(to), bytes,
                         [=] { std::memset(pointer(to), value, bytes); });
  });
}

Result cuMemsetD32Async(Address to, unsigned value, size_t words, Stream stream) {
  return call(Needs::Context, [&] {
    if (to % sizeof value != 0)
      return failure(kInvalidValue, "the address is not aligned to a word");
    return enqueueAccess(stream, pointer(to), words * sizeof value, [=] {
      std::fill_n(reinterpret_cast<unsigned *>(pointer(to)), words, value);
    });
  });
}

Result cuPointerGetAttributes(unsigned count, PointerAttribute *attributes, void **values,
                              Address address) {
  return call(Needs::Initialization, [&] {
    const emulator::AddressSpace &memory = gpu().memory;
    const MemoryType type = memory.holds(Place::Device, pointer(address)) ? MemoryType::Device
                            : memory.holds(Place::Host, pointer(address)) ? MemoryType::Host
                                                                          : MemoryType::Unknown;
    constexpr int kNoDevice = -2;
    const std::map<PointerAttribute, int> known = {
        {PointerAttribute::MemoryType, static_cast<int>(type)},
        {PointerAttribute::IsManaged, 0},
        {PointerAttribute::DeviceOrdinal,
         type == MemoryType::Unknown ? kNoDevice : gpu().settings.memoryOrdinal}};
    for (unsigned i = 0; i < count; ++i)
      *static_cast<int *>(values[i]) = known.at(attributes[i]);
  });
}

Result cuStreamSynchronize(Stream stream) {
  return call(Needs::Context, [&] { return gpu().streams.runUntil(gpu().streams.end(stream)); });
}

Result cuStreamWaitEvent(Stream stream, Event event, unsigned flags) {
  return call(Needs::Context, [&] {
    gpu().streams.enqueue(stream, [mark = *event] { return gpu().streams.runUntil(mark); });
  });
}

Result cuEventCreate(Event *event, unsigned flags) {
  return call(Needs::Context, [&] { *event = new OpaqueEvent; });
}

Result cuEventRecord(Event event, Stream stream) {
  return call(Needs::Context, [&] { *event = {gpu().streams.end(stream)}; });
}

Result cuEventDestroy_v2(Event event) {
  return call(Needs::Context, [&] { delete event; });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace smallnn::runtime::cuda

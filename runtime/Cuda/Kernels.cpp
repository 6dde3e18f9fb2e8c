#include "runtime/Cuda/Kernels.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace smallnn::runtime::cuda {
namespace {

/// The oldest that the compiler targets.
constexpr int kMinArchitecture = 80;

/// The result points at `attribute`.
LaunchConfig configure(Team team, int32_t sharedBytes, Stream stream, LaunchAttribute &attribute) {
  const auto blocks = static_cast<unsigned>(team.blocks);
  attribute = team.isCluster ? LaunchAttribute{LaunchAttributeId::ClusterDimension, {blocks, 1, 1}}
                             : LaunchAttribute{LaunchAttributeId::Cooperative, {1}};
  return {.grid = {blocks, 1, 1},
          .block = {SNN_BLOCK_THREADS, 1, 1},
          .sharedBytes = static_cast<unsigned>(sharedBytes),
          .stream = stream,
          .attributes = blocks > 1 ? &attribute : nullptr,
          .attributeCount = blocks > 1 ? 1U : 0U};
}

} // namespace

struct Kernels::Limits {
  int architecture = 0;
  int multiprocessors = 0;
  int sharedBytes = 0;
  int hasCooperativeLaunch = 0;
  int hasClusterLaunch = 0;
};

snn_status Kernels::load(snn_error *error) {
  if (snn_status status = gpu.open(error))
    return status;
  return gpu.within(error, [&] { return loadInContext(error); });
}

snn_status Kernels::loadInContext(snn_error *error) {
  Limits limits;
  if (snn_status status = queryLimits(limits, error))
    return status;
  if (snn_status status = loadModule(limits, error))
    return status;
  if (snn_status status = loaded.resize(artifact.schedule_count, error))
    return status;
  for (int32_t schedule = 0; schedule < artifact.schedule_count; ++schedule) {
    if (snn_status status = loadFunction(schedule, limits, error))
      return status;
    if (snn_status status = measureCapacity(schedule, limits, error))
      return status;
  }
  return SNN_OK;
}

snn_status Kernels::queryLimits(Limits &limits, snn_error *error) const {
  using enum DeviceAttribute;
  for (const auto &[attribute, value] : {std::pair{MultiprocessorCount, &limits.multiprocessors},
                                         {MaxSharedMemoryPerBlockOptin, &limits.sharedBytes},
                                         {CooperativeLaunch, &limits.hasCooperativeLaunch},
                                         {ClusterLaunch, &limits.hasClusterLaunch}})
    if (snn_status status = driver().deviceGetAttribute(value, attribute, gpu.device(), error))
      return status;
  return queryArchitecture(gpu.device(), limits.architecture, error);
}

snn_status Kernels::loadModule(const Limits &limits, snn_error *error) {
  if (limits.architecture < kMinArchitecture)
    return fail(error, SNN_NO_DEVICE,
                "needs a GPU of sm_{} or newer, but this one is sm_{}; compile it for the CPU",
                kMinArchitecture, limits.architecture);
  // A cubin runs on its own major version, from its minor version up.
  const int64_t compiled = artifact.cuda->architecture;
  if (compiled / 10 != limits.architecture / 10 || compiled > limits.architecture)
    return fail(
        error, SNN_BAD_VERSION,
        "was compiled for sm_{0}, but this GPU is sm_{1}; compile it again with --gpu-arch=sm_{1}",
        compiled, limits.architecture);

  Module handle = nullptr;
  const Result result = driver().moduleLoadData.unchecked(&handle, artifact.cuda->cubin);
  if (result == Result::Success) {
    module = handle;
    return SNN_OK;
  }
  if (result != Result::InvalidImage && result != Result::NoBinaryForGpu)
    return failCall(driver().moduleLoadData.symbol, result, error);
  int version = 0;
  driver().driverGetVersion.unchecked(&version);
  failCall(driver().moduleLoadData.symbol, result, error);
  return fail(
      error, SNN_BAD_VERSION,
      "{}; the driver is for CUDA {}.{}, and must be of the major version of the NVRTC that "
      "compiled the model, or newer",
      error ? error->message : "", version / 1000, version % 1000 / 10);
}

snn_status Kernels::loadFunction(int32_t schedule, const Limits &limits, snn_error *error) {
  const char *name = artifact.cuda->schedules[schedule].kernel;
  Function &function = loaded[schedule].function;
  if (snn_status status = driver().moduleGetFunction(&function, module, name, error))
    return status;

  // The limit belongs to the kernel, so it must cover all of the kernel's schedules.
  int32_t dynamicBytes = 0;
  for (const snn_cuda_schedule &other : std::span(artifact.cuda->schedules, loaded.size()))
    if (std::strcmp(other.kernel, name) == 0)
      dynamicBytes = std::max(dynamicBytes, other.shared_bytes);
  int staticBytes = 0;
  if (snn_status status = driver().funcGetAttribute(
          &staticBytes, FunctionAttribute::SharedSizeBytes, function, error))
    return status;
  if (staticBytes + dynamicBytes > limits.sharedBytes)
    return fail(
        error, SNN_BAD_VERSION,
        "needs {} bytes of shared memory for a block, but this GPU has {}; compile it again "
        "with --gpu-arch=sm_{}",
        staticBytes + dynamicBytes, limits.sharedBytes, limits.architecture);
  return driver().funcSetAttribute(function, FunctionAttribute::MaxDynamicSharedSizeBytes,
                                   dynamicBytes, error);
}

snn_status Kernels::measureCapacity(int32_t schedule, const Limits &limits, snn_error *error) {
  auto &[function, capacity] = loaded[schedule];
  capacity = {.multiprocessors = limits.multiprocessors};
  const int32_t sharedBytes = artifact.cuda->schedules[schedule].shared_bytes;
  if (limits.hasCooperativeLaunch) {
    int blocks = 0;
    if (snn_status status =
            driver().maxActiveBlocks(&blocks, function, SNN_BLOCK_THREADS, sharedBytes, error))
      return status;
    capacity.gridBlocks = std::max(blocks * limits.multiprocessors, 1);
  }
  // A part of a GPU, as under MIG, may hold no cluster of the portable size. The driver says so
  // with a count of 0 or with an error.
  for (int32_t blocks = SNN_MAX_CLUSTER_BLOCKS; limits.hasClusterLaunch && blocks > 1; --blocks) {
    LaunchAttribute attribute;
    const LaunchConfig config = configure({blocks, true}, sharedBytes, nullptr, attribute);
    int clusters = 0;
    if (driver().maxActiveClusters.unchecked(&clusters, function, &config) == Result::Success &&
        clusters > 0) {
      capacity.clusterBlocks = blocks;
      break;
    }
  }
  return SNN_OK;
}

snn_status Kernels::launch(Team team, snn_launch &arguments, Address *slots, Stream stream,
                           snn_error *error) const {
  LaunchAttribute attribute;
  const LaunchConfig config =
      configure(team, artifact.cuda->schedules[arguments.schedule].shared_bytes, stream, attribute);
  std::array<void *, 2> values = {&arguments, slots};
  return driver().launchKernel(&config, loaded[arguments.schedule].function, values.data(), nullptr,
                               error);
}

snn_status Kernels::launchMembers(std::span<const snn_launch> members,
                                  std::array<Address, 3> arrays, int32_t stretchCount,
                                  Stream stream, snn_error *error) const {
  int32_t sharedBytes = 0;
  for (const snn_launch &member : members)
    sharedBytes = std::max(sharedBytes, artifact.cuda->schedules[member.schedule].shared_bytes);
  LaunchAttribute attribute;
  LaunchConfig config = configure({}, sharedBytes, stream, attribute);
  config.grid[1] = members.size();
  auto &[launches, tables, stretches] = arrays;
  std::array<void *, 4> values = {&launches, &tables, &stretches, &stretchCount};
  return driver().launchKernel(&config, loaded[members.front().schedule].function, values.data(),
                               nullptr, error);
}

} // namespace smallnn::runtime::cuda

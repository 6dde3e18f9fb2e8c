// Holds the runtime's declarations of NVIDIA's driver against the toolkit's.
#include "runtime/Cuda/Driver.h"

#include <cuda.h>

#include <string_view>
#include <type_traits>

namespace smallnn::runtime::cuda {
namespace {

/// The toolkit's spelling of one of our types.
template <typename Ours>
struct Translate : std::type_identity<Ours> {};
template <typename Ours>
using Theirs = Translate<Ours>::type;

template <typename T>
struct Translate<T *> : std::type_identity<Theirs<T> *> {};
template <typename T>
struct Translate<const T> : std::type_identity<const Theirs<T>> {};
template <typename Returned, typename... Parameters>
struct Translate<Returned(Parameters...)>
    : std::type_identity<Theirs<Returned>(Theirs<Parameters>...)> {};

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)
#define SAME_TYPE(Ours, Their)                                                                     \
  template <>                                                                                      \
  struct Translate<Ours> : std::type_identity<Their> {};                                           \
  static_assert(sizeof(Ours) == sizeof(Their) && alignof(Ours) == alignof(Their))

SAME_TYPE(Result, CUresult);
SAME_TYPE(DeviceAttribute, CUdevice_attribute);
SAME_TYPE(FunctionAttribute, CUfunction_attribute);
SAME_TYPE(PointerAttribute, CUpointer_attribute);
SAME_TYPE(MemoryType, CUmemorytype);
SAME_TYPE(LaunchAttributeId, CUlaunchAttributeID);
SAME_TYPE(Context, CUcontext);
SAME_TYPE(Module, CUmodule);
SAME_TYPE(Function, CUfunction);
SAME_TYPE(Stream, CUstream);
SAME_TYPE(Event, CUevent);
SAME_TYPE(LaunchAttribute, CUlaunchAttribute);
SAME_TYPE(LaunchConfig, CUlaunchConfig);

// cuda.h renames a function that has a newer version, so SPELL gives the symbol to load.
#define SPELL(name) #name
#define SAME_FUNCTION(member, name, parameters)                                                    \
  static_assert(std::is_same_v<Theirs<Result parameters>, decltype(name)>);                        \
  static_assert(std::string_view(Driver().member.symbol) == SPELL(name));
SMALLNN_CUDA_FUNCTIONS(SAME_FUNCTION)
// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

static_assert(offsetof(LaunchAttribute, id) == offsetof(CUlaunchAttribute, id));
static_assert(offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value.cooperative));
static_assert(offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value.clusterDim.x));
static_assert(offsetof(LaunchAttribute, value) + 2 * sizeof(unsigned) ==
              offsetof(CUlaunchAttribute, value.clusterDim.z));
static_assert(offsetof(LaunchConfig, grid) == offsetof(CUlaunchConfig, gridDimX));
static_assert(offsetof(LaunchConfig, block) == offsetof(CUlaunchConfig, blockDimX));
static_assert(offsetof(LaunchConfig, sharedBytes) == offsetof(CUlaunchConfig, sharedMemBytes));
static_assert(offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
static_assert(offsetof(LaunchConfig, attributeCount) == offsetof(CUlaunchConfig, numAttrs));

template <typename Ours>
constexpr bool same(Ours ours, Theirs<Ours> theirs) {
  return static_cast<int64_t>(ours) == static_cast<int64_t>(theirs);
}

static_assert(same(Result::Success, CUDA_SUCCESS));
static_assert(same(Result::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY));
static_assert(same(Result::NotInitialized, CUDA_ERROR_NOT_INITIALIZED));
static_assert(same(Result::InvalidImage, CUDA_ERROR_INVALID_IMAGE));
static_assert(same(Result::NoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU));
static_assert(same(Result::EccUncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE));
static_assert(same(Result::IllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS));
static_assert(same(Result::LaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT));
static_assert(same(Result::Assert, CUDA_ERROR_ASSERT));
static_assert(same(Result::HardwareStackError, CUDA_ERROR_HARDWARE_STACK_ERROR));
static_assert(same(Result::IllegalInstruction, CUDA_ERROR_ILLEGAL_INSTRUCTION));
static_assert(same(Result::MisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS));
static_assert(same(Result::InvalidAddressSpace, CUDA_ERROR_INVALID_ADDRESS_SPACE));
static_assert(same(Result::InvalidPc, CUDA_ERROR_INVALID_PC));
static_assert(same(Result::LaunchFailed, CUDA_ERROR_LAUNCH_FAILED));
static_assert(same(DeviceAttribute::MultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
static_assert(same(DeviceAttribute::ComputeCapabilityMajor,
                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
static_assert(same(DeviceAttribute::ComputeCapabilityMinor,
                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
static_assert(same(DeviceAttribute::CooperativeLaunch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH));
static_assert(same(DeviceAttribute::MaxSharedMemoryPerBlockOptin,
                   CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
static_assert(same(DeviceAttribute::ClusterLaunch, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH));
static_assert(same(FunctionAttribute::SharedSizeBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
static_assert(same(FunctionAttribute::MaxDynamicSharedSizeBytes,
                   CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
static_assert(same(PointerAttribute::MemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE));
static_assert(same(PointerAttribute::IsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED));
static_assert(same(PointerAttribute::DeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
static_assert(same(MemoryType::Host, CU_MEMORYTYPE_HOST));
static_assert(same(MemoryType::Device, CU_MEMORYTYPE_DEVICE));
static_assert(same(LaunchAttributeId::Cooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE));
static_assert(same(LaunchAttributeId::ClusterDimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION));
static_assert(same(kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP));
static_assert(same(kEventDisableTiming, CU_EVENT_DISABLE_TIMING));

} // namespace
} // namespace smallnn::runtime::cuda

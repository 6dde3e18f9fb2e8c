#ifndef SMALLNN_TEST_EMULATOR_STATUS_H
#define SMALLNN_TEST_EMULATOR_STATUS_H

#include "runtime/Cuda/Driver.h"

#include <fmt/format.h>

#include <string>

namespace smallnn::emulator {

using runtime::cuda::Result;

/// A CUresult that is not success.
struct Code {
  int value;
  const char *name;
};

constexpr Code kInvalidValue{1, "CUDA_ERROR_INVALID_VALUE"};
constexpr Code kOutOfMemory{2, "CUDA_ERROR_OUT_OF_MEMORY"};
constexpr Code kNotInitialized{3, "CUDA_ERROR_NOT_INITIALIZED"};
constexpr Code kInvalidDevice{101, "CUDA_ERROR_INVALID_DEVICE"};
constexpr Code kInvalidImage{200, "CUDA_ERROR_INVALID_IMAGE"};
constexpr Code kInvalidContext{201, "CUDA_ERROR_INVALID_CONTEXT"};
constexpr Code kNoBinaryForGpu{209, "CUDA_ERROR_NO_BINARY_FOR_GPU"};
constexpr Code kNotFound{500, "CUDA_ERROR_NOT_FOUND"};
constexpr Code kIllegalAddress{700, "CUDA_ERROR_ILLEGAL_ADDRESS"};
constexpr Code kLaunchTimeout{702, "CUDA_ERROR_LAUNCH_TIMEOUT"};
constexpr Code kMisalignedAddress{716, "CUDA_ERROR_MISALIGNED_ADDRESS"};
constexpr Code kLaunchFailed{719, "CUDA_ERROR_LAUNCH_FAILED"};
constexpr Code kCooperativeTooLarge{720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"};
constexpr Code kInvalidClusterSize{912, "CUDA_ERROR_INVALID_CLUSTER_SIZE"};

/// True if it is a failure.
struct [[nodiscard]] Status {
  Code code{0, "CUDA_SUCCESS"};
  std::string message;

  explicit operator bool() const { return code.value != 0; }
};

template <typename... Arguments>
Status failure(Code code, fmt::format_string<Arguments...> format, Arguments &&...arguments) {
  return {code, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

} // namespace smallnn::emulator

#endif

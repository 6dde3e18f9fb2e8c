#ifndef SMALLNN_COMPILER_TARGET_CUDA_NVRTC_H
#define SMALLNN_COMPILER_TARGET_CUDA_NVRTC_H

#include "compiler/Target/CUDA/Gpu.h"
#include "llvm/ADT/StringMap.h"

namespace smallnn::cuda {

/// What one thread of a kernel takes.
struct Resources {
  int64_t registers = 0;
  /// Stored and loaded, in the code and not at run time.
  int64_t spillBytes = 0;
};

struct Cubin {
  std::string bytes;
  /// By kernel name.
  llvm::StringMap<Resources> resources;
};

/// Loads NVRTC on first use. It needs no GPU.
llvm::Expected<Cubin> compileToCubin(const std::string &source, const Gpu &gpu);

} // namespace smallnn::cuda

#endif

#ifndef SMALLNN_COMPILER_TARGET_CUDA_GPU_H
#define SMALLNN_COMPILER_TARGET_CUDA_GPU_H

#include "dialects/Kernel/KernelOps.h"
#include "llvm/Support/Error.h"

namespace smallnn::cuda {

/// A GPU to generate code for.
struct Gpu {
  /// Takes 90 for sm_90.
  static llvm::Expected<Gpu> named(int architecture);

  kernel::TargetAttr describe(mlir::MLIRContext *context, bool allowTf32) const;
  std::string name() const { return "sm_" + std::to_string(architecture); }

  int architecture;
  /// The most that one block can opt in to.
  int64_t sharedBytes;
  bool hasClusters;
};

} // namespace smallnn::cuda

#endif

#include "compiler/Target/CUDA/Gpu.h"

#include "smallnn/launch.h"

namespace smallnn::cuda {

constexpr int kOldest = 80;
constexpr int kFirstWithClusters = 90;
constexpr int64_t kVectorBytes = 16;
/// Of a thread's 255. Addresses, and values that live across nests, take the rest.
constexpr int64_t kDataRegisters = 128;

static int64_t sharedKibibytes(int architecture) {
  switch (architecture) {
  case 80:
  case 87:
    return 163;
  case 90:
  case 100:
  case 103:
    return 227;
  default: // Every GPU since sm_80 has this much.
    return 99;
  }
}

llvm::Expected<Gpu> Gpu::named(int architecture) {
  Gpu gpu{architecture, sharedKibibytes(architecture) << 10, architecture >= kFirstWithClusters};
  if (architecture < kOldest)
    return llvm::createStringError(gpu.name() + " is too old; smallnn needs sm_80 or newer");
  return gpu;
}

kernel::TargetAttr Gpu::describe(mlir::MLIRContext *context, bool allowTf32) const {
  return kernel::TargetAttr::get(context, kVectorBytes, kDataRegisters, sharedBytes, sharedBytes,
                                 SNN_BLOCK_THREADS, allowTf32);
}

} // namespace smallnn::cuda

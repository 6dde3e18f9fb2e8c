#ifndef SMALLNN_DIALECTS_KERNEL_KERNELOPS_H
#define SMALLNN_DIALECTS_KERNEL_KERNELOPS_H

#include "dialects/Prim/PrimOps.h"

#include "dialects/Kernel/KernelDialect.h.inc"
#include "dialects/Kernel/KernelEnums.h.inc"

namespace smallnn::kernel {
class NestOp;
class ReduceOp;
class StepsOp;

/// Memory moves between caches, and between workers, in pieces of this size.
inline constexpr int64_t kCacheLineBytes = 64;
} // namespace smallnn::kernel

#define GET_ATTRDEF_CLASSES
#include "dialects/Kernel/KernelAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/Kernel/KernelTypes.h.inc"
#define GET_OP_CLASSES
#include "dialects/Kernel/KernelOps.h.inc"

#endif

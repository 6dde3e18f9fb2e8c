#ifndef SMALLNN_COMPILER_TARGET_CPU_NESTEMITTER_H
#define SMALLNN_COMPILER_TARGET_CPU_NESTEMITTER_H

#include "compiler/Target/CPU/Frame.h"
#include "dialects/Kernel/KernelOps.h"

namespace smallnn::cpu {

/// Emits this worker's share of a nest as loops over register blocks.
void emitNest(CodeBuilder &builder, kernel::NestOp nest, const Frame &frame, const Views &views);

} // namespace smallnn::cpu

#endif

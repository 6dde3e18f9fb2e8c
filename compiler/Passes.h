#ifndef SMALLNN_COMPILER_PASSES_H
#define SMALLNN_COMPILER_PASSES_H

#include "dialects/Kernel/KernelOps.h"
#include "mlir/Pass/Pass.h"

namespace smallnn {
#define GEN_PASS_DECL
#include "compiler/Passes.h.inc"
} // namespace smallnn

#endif

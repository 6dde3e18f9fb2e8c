#ifndef SMALLNN_COMPILER_TARGET_CUDA_NESTWRITER_H
#define SMALLNN_COMPILER_TARGET_CUDA_NESTWRITER_H

#include "compiler/Target/CUDA/BodyWriter.h"

namespace smallnn::cuda {

/// Writes a nest as its thread plan says. The code refers to `rows`, and to the other variables of
/// the step and the tile around it.
void writeNest(ScheduleContext &context, kernel::NestOp nest);

} // namespace smallnn::cuda

#endif

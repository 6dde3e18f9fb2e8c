#ifndef SMALLNN_COMPILER_TARGET_CUDA_REPORT_H
#define SMALLNN_COMPILER_TARGET_CUDA_REPORT_H

#include "compiler/Target/CUDA/Nvrtc.h"

namespace smallnn::cuda {

/// Gives the microseconds that one CPU core would take for an entry's step.
using CpuEstimate = llvm::function_ref<double(prim::EntryKind)>;

/// Describes the training and the prediction of a batch of `rows`.
std::string writeReport(mlir::ModuleOp schedules, const Gpu &gpu, const Cubin &cubin, int64_t rows,
                        CpuEstimate onCpu);

} // namespace smallnn::cuda

#endif

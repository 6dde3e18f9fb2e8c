#ifndef SMALLNN_JIT_AUTOHOOKS_H
#define SMALLNN_JIT_AUTOHOOKS_H

#include "compiler/Driver/Compile.h"
#include "smallnn/auto.h"

namespace smallnn::jit {

/// Makes a model choose, with this process's compiler and memory. It was compiled for the CPU from
/// `source` and `options`, in which a GPU architecture of 0 stands for the device's.
snn_status makeAuto(snn_model *model, Source source, const CompileOptions &options,
                    snn_error *error);

} // namespace smallnn::jit

#endif

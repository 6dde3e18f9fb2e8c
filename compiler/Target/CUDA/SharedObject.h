#ifndef SMALLNN_COMPILER_TARGET_CUDA_SHAREDOBJECT_H
#define SMALLNN_COMPILER_TARGET_CUDA_SHAREDOBJECT_H

#include "compiler/Target/CUDA/Nvrtc.h"
#include "compiler/Target/CUDA/Program.h"
#include "llvm/Target/TargetMachine.h"

namespace smallnn::cuda {

/// Wraps a module's cubin in a shared object for `host`. Its only code sizes the workspaces.
llvm::Expected<std::string> writeSharedObject(mlir::ModuleOp module,
                                              artifact::Descriptor descriptor,
                                              const Program &program, const Cubin &cubin,
                                              const Gpu &gpu, llvm::TargetMachine &host);

} // namespace smallnn::cuda

#endif

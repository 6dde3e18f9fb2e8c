#ifndef SMALLNN_COMPILER_TARGET_CUDA_PROGRAM_H
#define SMALLNN_COMPILER_TARGET_CUDA_PROGRAM_H

#include "compiler/Target/Artifact/Descriptor.h"

namespace smallnn::cuda {

/// A model in CUDA C++: one kernel for each entry, which runs any of the entry's schedules.
struct Program {
  /// It includes no header.
  std::string source;
  /// Of its checks, in the order that the kernels number them.
  std::vector<std::string> messages;
};

/// Takes a module of finished schedules. A failure is reported as a diagnostic.
mlir::FailureOr<Program> writeProgram(mlir::ModuleOp module,
                                      const artifact::Descriptor &descriptor);

std::string kernelName(prim::EntryKind kind);

} // namespace smallnn::cuda

#endif

#ifndef SMALLNN_COMPILER_TARGET_ARTIFACT_LINK_H
#define SMALLNN_COMPILER_TARGET_ARTIFACT_LINK_H

#include "llvm/Support/Error.h"
#include "llvm/Target/TargetMachine.h"

namespace smallnn::artifact {

std::string generateFile(llvm::Module &code, llvm::TargetMachine &machine,
                         llvm::CodeGenFileType type);

/// Gives a shared object that needs only the C library. It uses no file of the system's, so it
/// works without a toolchain and for any target.
llvm::Expected<std::string> linkSharedObject(llvm::Module &code, llvm::TargetMachine &machine);

} // namespace smallnn::artifact

#endif

#ifndef SMALLNN_COMPILER_TARGET_CPU_LINK_H
#define SMALLNN_COMPILER_TARGET_CPU_LINK_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include "llvm/TargetParser/Triple.h"

namespace smallnn::cpu {

/// Links ELF objects into a shared object that needs only the C library. It uses no file of the
/// system's, so it works without a toolchain and for any target.
llvm::Expected<std::string> linkSharedObject(llvm::ArrayRef<llvm::StringRef> objects,
                                             const llvm::Triple &triple);

} // namespace smallnn::cpu

#endif

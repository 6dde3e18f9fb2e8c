#ifndef SMALLNN_COMPILER_TARGET_CPU_MACHINECODE_H
#define SMALLNN_COMPILER_TARGET_CPU_MACHINECODE_H

#include "compiler/Target/Artifact/Descriptor.h"
#include "compiler/Target/CPU/Cpu.h"

namespace smallnn::cpu {

enum class Format : uint8_t { LlvmIr, Assembly, SharedObject };

/// Takes a module in the LLVM dialect the rest of the way.
llvm::Expected<std::string> generateMachineCode(mlir::ModuleOp module,
                                                const artifact::Descriptor &descriptor,
                                                const Cpu &cpu, Format format);

} // namespace smallnn::cpu

#endif

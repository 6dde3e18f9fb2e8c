#ifndef SMALLNN_COMPILER_TARGET_CPU_MACHINECODE_H
#define SMALLNN_COMPILER_TARGET_CPU_MACHINECODE_H

#include "compiler/Target/CPU/Cpu.h"
#include "compiler/Target/CPU/Descriptor.h"

namespace smallnn::cpu {

enum class Format : uint8_t { LlvmIr, Assembly, SharedObject };

/// Takes a module in the LLVM dialect the rest of the way.
llvm::Expected<std::string> generateMachineCode(mlir::ModuleOp module, const Descriptor &descriptor,
                                                const Cpu &cpu, Format format);

} // namespace smallnn::cpu

#endif

#ifndef SMALLNN_COMPILER_TARGET_CPU_CPU_H
#define SMALLNN_COMPILER_TARGET_CPU_CPU_H

#include "dialects/Kernel/KernelOps.h"
#include "smallnn/abi.h"
#include "llvm/Support/Error.h"
#include "llvm/Target/TargetMachine.h"

namespace smallnn::cpu {

/// The instruction sets that code is generated for: all that differs between CPUs.
struct InstructionSet {
  snn_isa abi;
  llvm::StringLiteral name;
  llvm::StringLiteral triple;
  /// LLVM's CPU with these instructions and no others, so that the loader can check them all.
  llvm::StringLiteral baseline;
  /// The features by which a CPU is known to have them.
  llvm::StringLiteral features;
  int64_t vectorBytes;
  int64_t registers;
};

/// A CPU to generate code for.
class Cpu {
public:
  /// Takes "native" or one of LLVM's names.
  static llvm::Expected<Cpu> named(llvm::StringRef name);

  kernel::TargetAttr describe(mlir::MLIRContext *context) const;
  std::unique_ptr<llvm::TargetMachine> createMachine() const;

  const InstructionSet *instructions;
  /// The CPU that instructions are ordered for.
  std::string name;
};

/// A module's attribute: the bytes of the widest vectors that its code may pass to libmvec.
inline constexpr llvm::StringLiteral kVectorLibraryKey = "cpu.vector_library_bytes";

} // namespace smallnn::cpu

#endif

#include "compiler/Target/CPU/Cpu.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

#include <array>

using namespace llvm;

namespace smallnn::cpu {

/// The widest first.
static constexpr auto kInstructionSets = std::to_array<InstructionSet>({
    {SNN_ISA_X86_64_V4, "AVX-512", "x86_64-unknown-linux-gnu", "x86-64-v4",
     "+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl", 64, 32},
    {SNN_ISA_X86_64_V3, "AVX2", "x86_64-unknown-linux-gnu", "x86-64-v3", "+avx2,+fma,+bmi,+bmi2",
     32, 16},
    {SNN_ISA_X86_64, "SSE2", "x86_64-unknown-linux-gnu", "x86-64", "+64bit", 16, 16},
    {SNN_ISA_ARM64, "NEON", "aarch64-unknown-linux-gnu", "generic", "+neon", 16, 32},
});

/// The least among current cores. The same for all, so that a name fixes the code.
constexpr int64_t kFirstCacheBytes = int64_t{32} << 10;
constexpr int64_t kSecondCacheBytes = int64_t{512} << 10;

static const Target &targetOf(const InstructionSet &instructions) {
  [[maybe_unused]] static const bool initialized = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return true;
  }();
  std::string unused;
  return *TargetRegistry::lookupTarget(Triple(instructions.triple.str()), unused);
}

static bool provides(StringRef cpu, const InstructionSet &instructions) {
  Triple triple(instructions.triple.str());
  auto describe = [&](StringRef name) {
    return std::unique_ptr<MCSubtargetInfo>(
        targetOf(instructions).createMCSubtargetInfo(triple, name, ""));
  };
  return describe(instructions.baseline)->isCPUStringValid(cpu) &&
         describe(cpu)->checkFeatures(instructions.features);
}

Expected<Cpu> Cpu::named(StringRef name) {
  for (const InstructionSet &instructions : kInstructionSets) {
    // A virtual machine may hide features that its CPU's name implies.
    if (name == "native" && snn_isa_is_supported(instructions.abi))
      return Cpu{&instructions, sys::getHostCPUName().str()};
    if (name != "native" && provides(name, instructions))
      return Cpu{&instructions, name.str()};
  }
  return createStringError("unknown CPU '" + name +
                           "'; use 'native' or LLVM's name of a 64-bit x86 or Arm CPU, such as "
                           "x86-64-v3, x86-64-v4, znver5 or neoverse-v2");
}

kernel::TargetAttr Cpu::describe(mlir::MLIRContext *context) const {
  return kernel::TargetAttr::get(context, instructions->vectorBytes, instructions->registers,
                                 kFirstCacheBytes, kSecondCacheBytes, /*threads=*/1,
                                 /*tensor_cores=*/false);
}

std::unique_ptr<TargetMachine> Cpu::createMachine() const {
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Fast;
  return std::unique_ptr<TargetMachine>(targetOf(*instructions)
                                            .createTargetMachine(Triple(instructions->triple.str()),
                                                                 instructions->baseline, "",
                                                                 options, Reloc::PIC_));
}

} // namespace smallnn::cpu

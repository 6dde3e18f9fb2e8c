// The `snn_artifact` by which a compiled model describes itself.
#ifndef SMALLNN_COMPILER_TARGET_ARTIFACT_DESCRIPTOR_H
#define SMALLNN_COMPILER_TARGET_ARTIFACT_DESCRIPTOR_H

#include "dialects/Kernel/KernelOps.h"
#include "smallnn/abi.h"

namespace llvm {
class Constant;
class Module;
} // namespace llvm

namespace smallnn::artifact {

std::string runFunctionName(kernel::ScheduleOp schedule);
std::string workspaceFunctionName(kernel::ScheduleOp schedule);
/// The check's message, after its place in the model.
std::string faultMessage(kernel::CheckOp check);

/// The ABI's records with their pointers left null, and what those will point to.
struct Descriptor {
  struct Slot {
    snn_slot record;
    std::string name;
    /// Unique, in lower case, and safe in C.
    std::string identifier;
  };
  struct Schedule {
    snn_schedule record;
    std::string runFunction;
    std::string workspaceFunction;
  };

  /// Takes a module of finished schedules.
  Descriptor(mlir::ModuleOp module, snn_isa isa, llvm::StringRef source);

  /// The name under which several models can be linked into one program.
  std::string symbol() const { return name + "_artifact"; }
  /// Defines the artifact in `code`, and hides everything else.
  void emit(llvm::Module &code, llvm::Constant *cudaCode = nullptr) const;

  std::string name;
  std::string source;
  snn_isa isa;
  std::vector<Slot> slots;
  std::vector<Schedule> schedules;
};

} // namespace smallnn::artifact

#endif

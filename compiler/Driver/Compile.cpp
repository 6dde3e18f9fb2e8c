#include "compiler/Driver/Compile.h"

#include "compiler/Driver/Parse.h"
#include "compiler/Driver/Pipeline.h"
#include "compiler/Target/CPU/Header.h"
#include "compiler/Target/CPU/MachineCode.h"
#include "compiler/Target/CPU/Report.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace smallnn {

constexpr llvm::StringLiteral kLlvmStage = "llvm";
constexpr llvm::StringLiteral kAssemblyStage = "asm";

static SmallVector<StringRef> allStageNames() {
  SmallVector<StringRef> names;
  for (const Stage &stage : llvm::concat<const Stage>(schedulingStages(), cpuStages()))
    names.push_back(stage.name);
  names.append({kLlvmStage, kAssemblyStage});
  return names;
}

std::string stageNames() { return llvm::join(allStageNames(), ", "); }

static Compilation refuse(const Twine &message) {
  return {.errors = ("error: " + message + "\n").str()};
}

Compilation compile(Source source, const CompileOptions &options) {
  if (!options.emit.empty() && !llvm::is_contained(allStageNames(), options.emit))
    return refuse("unknown stage '" + options.emit + "'; the stages are " + stageNames());
  llvm::Expected<cpu::Cpu> cpu = cpu::Cpu::named(options.cpu);
  if (!cpu)
    return refuse(toString(cpu.takeError()));
  llvm::Expected<cpu::Cpu> assumed =
      options.scheduleFor.empty() ? *cpu : cpu::Cpu::named(options.scheduleFor);
  if (!assumed)
    return refuse(toString(assumed.takeError()));

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  SourceFile file(context, source);
  OwningOpRef<ModuleOp> module = file.parse();
  if (!module)
    return {.errors = file.errors()};
  context.loadDialect<kernel::KernelDialect>();

  Compilation result;
  // Returns whether to go on.
  auto run = [&](ArrayRef<Stage> stages) {
    for (const Stage &stage : stages) {
      PassManager passes(&context);
      passes.enableVerifier(options.verify);
      stage.addPasses(passes);
      if (failed(passes.run(*module))) {
        result = {.errors = file.errors()};
        return false;
      }
      if (stage.name == options.emit) {
        llvm::raw_string_ostream stream(result.output);
        module->print(stream);
        return false;
      }
    }
    return true;
  };

  (*module)->setAttr(kernel::TargetAttr::kModuleKey, assumed->describe(&context));
  if (!run(schedulingStages()))
    return result;
  cpu::Descriptor descriptor(*module, cpu->instructions->abi, source.text);
  result.header = std::string(kHeaderMark) + cpu::writeHeader(descriptor);
  result.report = cpu::writeReport(*module, *cpu, options.reportRows);
  if (!run(cpuStages()))
    return result;

  cpu::Format format = options.emit == kLlvmStage       ? cpu::Format::LlvmIr
                       : options.emit == kAssemblyStage ? cpu::Format::Assembly
                                                        : cpu::Format::SharedObject;
  llvm::Expected<std::string> code = cpu::generateMachineCode(*module, descriptor, *cpu, format);
  if (!code)
    return refuse(toString(code.takeError()));
  result.output = std::move(*code);
  return result;
}

} // namespace smallnn

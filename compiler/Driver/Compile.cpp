#include "compiler/Driver/Compile.h"

#include "compiler/Analysis/StepCost.h"
#include "compiler/Driver/Parse.h"
#include "compiler/Driver/Pipeline.h"
#include "compiler/Target/Artifact/Header.h"
#include "compiler/Target/CPU/MachineCode.h"
#include "compiler/Target/CPU/Report.h"
#include "compiler/Target/CUDA/Report.h"
#include "compiler/Target/CUDA/SharedObject.h"
#include "compiler/Transforms/EmbedWeights.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace smallnn {
namespace {

constexpr llvm::StringLiteral kGradientsStage = "gradients";
constexpr llvm::StringLiteral kLlvmStage = "llvm";
constexpr llvm::StringLiteral kAssemblyStage = "asm";
constexpr llvm::StringLiteral kCudaStage = "cuda";

SmallVector<StringRef> allStageNames(Target target) {
  SmallVector<StringRef> names;
  for (const Stage &stage : schedulingStages(target))
    names.push_back(stage.name);
  if (target == Target::Cuda) {
    names.push_back(kCudaStage);
    return names;
  }
  for (const Stage &stage : cpuStages())
    names.push_back(stage.name);
  names.append({kLlvmStage, kAssemblyStage});
  return names;
}

Compilation refuse(const Twine &message) { return {.errors = ("error: " + message + "\n").str()}; }
Compilation refuse(llvm::Error error) { return refuse(toString(std::move(error))); }

/// One model on its way through the stages.
class Compiler {
public:
  Compiler(MLIRContext &context, Source source, const CompileOptions &options, const cpu::Cpu &cpu)
      : context(context), source(source), options(options), cpu(cpu), file(context, source),
        module(file.parse()) {
    context.loadDialect<kernel::KernelDialect>();
  }

  Compilation compile() {
    if (!module)
      return {.errors = file.errors()};
    return options.target == Target::Cpu ? compileForCpu() : compileForCuda();
  }

private:
  /// Follows differentiation, which takes gradients by parameters and adds to `initialize`.
  LogicalResult customize(ModuleOp on) {
    if (options.weights && failed(embedWeights(on, *options.weights)))
      return failure();
    for (prim::EntryOp entry : llvm::make_early_inc_range(on.getOps<prim::EntryOp>()))
      if (((options.entries >> static_cast<int>(entry.getKind())) & 1) == 0)
        entry.erase();
    if (on.getOps<prim::EntryOp>().empty())
      return emitError(on.getLoc(), "the model has none of the entries that were asked for");
    return success();
  }

  /// Gives a result if that is the end: after an error, or after the stage that was asked for.
  std::optional<Compilation> run(ModuleOp on, ArrayRef<Stage> stages) {
    for (const Stage &stage : stages) {
      PassManager passes(&context);
      passes.enableVerifier(options.verify);
      stage.addPasses(passes);
      if (failed(passes.run(on)) || (stage.name == kGradientsStage && failed(customize(on))))
        return Compilation{.errors = file.errors()};
      if (stage.name == options.emit) {
        llvm::raw_string_ostream stream(result.output);
        on.print(stream);
        return result;
      }
    }
    return std::nullopt;
  }

  std::optional<Compilation> schedule(ModuleOp on, Target target, kernel::TargetAttr machine) {
    on->setAttr(kernel::TargetAttr::kModuleKey, machine);
    return run(on, schedulingStages(target, options.ensemble));
  }

  artifact::Descriptor describe(snn_isa isa) {
    artifact::Descriptor descriptor(*module, isa, source.text);
    result.header = std::string(kHeaderMark) + artifact::writeHeader(descriptor);
    return descriptor;
  }

  Compilation finish(llvm::Expected<std::string> output) {
    if (!output)
      return refuse(output.takeError());
    result.output = std::move(*output);
    return result;
  }

  Compilation compileForCpu() {
    llvm::Expected<cpu::Cpu> assumed =
        options.scheduleFor.empty() ? cpu : cpu::Cpu::named(options.scheduleFor);
    if (!assumed)
      return refuse(assumed.takeError());
    if (auto end = schedule(*module, Target::Cpu, assumed->describe(&context)))
      return *end;
    artifact::Descriptor descriptor = describe(cpu.instructions->abi);
    if (options.reportRows > 0)
      result.report = cpu::writeReport(*module, cpu, options.reportRows);
    if (cpu.instructions->abi != SNN_ISA_ARM64)
      (*module)->setAttr(cpu::kVectorLibraryKey,
                         Builder(&context).getI64IntegerAttr(cpu.instructions->vectorBytes));
    if (auto end = run(*module, cpuStages()))
      return *end;
    cpu::Format format = options.emit == kLlvmStage       ? cpu::Format::LlvmIr
                         : options.emit == kAssemblyStage ? cpu::Format::Assembly
                                                          : cpu::Format::SharedObject;
    return finish(cpu::generateMachineCode(*module, descriptor, cpu, format));
  }

  Compilation compileForCuda() {
    llvm::Expected<cuda::Gpu> gpu = cuda::Gpu::named(options.gpuArchitecture);
    if (!gpu)
      return refuse(gpu.takeError());
    // The report compares the two devices.
    OwningOpRef<ModuleOp> onCpu = options.reportRows > 0 ? module->clone() : nullptr;
    if (auto end = schedule(*module, Target::Cuda, gpu->describe(&context, options.tf32)))
      return *end;
    artifact::Descriptor descriptor = describe(SNN_ISA_CUDA);
    FailureOr<cuda::Program> program = cuda::writeProgram(*module, descriptor);
    if (failed(program))
      return {.errors = file.errors()};
    if (options.emit == kCudaStage)
      return finish(program->source);

    llvm::Expected<cuda::Cubin> cubin = cuda::compileToCubin(program->source, *gpu);
    if (!cubin)
      return refuse(cubin.takeError());
    if (onCpu) {
      if (auto end = schedule(*onCpu, Target::Cpu, cpu.describe(&context)))
        return *end;
      int64_t rows = options.reportRows;
      result.report = cuda::writeReport(*module, *gpu, *cubin, rows, [&](prim::EntryKind kind) {
        return cpu::estimateMicroseconds(scheduleFor(*onCpu, kind, rows), rows);
      });
    }
    return finish(
        cuda::writeSharedObject(*module, descriptor, *program, *cubin, *gpu, *cpu.createMachine()));
  }

  MLIRContext &context;
  Source source;
  const CompileOptions &options;
  const cpu::Cpu &cpu;
  SourceFile file;
  OwningOpRef<ModuleOp> module;
  Compilation result;
};

} // namespace

std::string stageNames(Target target) { return llvm::join(allStageNames(target), ", "); }

Compilation compile(Source source, const CompileOptions &options) {
  if (!options.emit.empty() && !llvm::is_contained(allStageNames(options.target), options.emit))
    return refuse("unknown stage '" + options.emit + "'; the stages are " +
                  stageNames(options.target));
  llvm::Expected<cpu::Cpu> cpu = cpu::Cpu::named(options.cpu);
  if (!cpu)
    return refuse(cpu.takeError());

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  return Compiler(context, source, options, *cpu).compile();
}

} // namespace smallnn

#include "compiler/Target/CPU/MachineCode.h"

#include "compiler/Target/Artifact/Link.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Transforms/Scalar/DCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

using namespace llvm;

namespace smallnn::cpu {

/// Puts a function in `run`'s place that calls it with denormals flushed to zero. Adam's moments
/// decay into that range, where arithmetic can be a hundred times slower.
static void flushDenormalsAround(Function *run) {
  Module &code = *run->getParent();
  Function *wrapper = Function::Create(run->getFunctionType(), run->getLinkage(), "", code);
  wrapper->takeName(run);
  run->setName(wrapper->getName() + "_body");
  IRBuilder<> builder(BasicBlock::Create(code.getContext(), "", wrapper));
  auto callRun = [&] {
    builder.CreateCall(run, SmallVector<Value *>(make_pointer_range(wrapper->args())));
  };

  if (code.getTargetTriple().isX86()) {
    constexpr uint64_t kFlushResultsAndOperands = 0x8040;
    Value *saved = builder.CreateAlloca(builder.getInt32Ty());
    Value *flushing = builder.CreateAlloca(builder.getInt32Ty());
    builder.CreateIntrinsic(Intrinsic::x86_sse_stmxcsr, saved);
    builder.CreateStore(
        builder.CreateOr(builder.CreateLoad(builder.getInt32Ty(), saved), kFlushResultsAndOperands),
        flushing);
    builder.CreateIntrinsic(Intrinsic::x86_sse_ldmxcsr, flushing);
    callRun();
    builder.CreateIntrinsic(Intrinsic::x86_sse_ldmxcsr, saved);
  } else {
    constexpr uint64_t kFlushToZero = 1 << 24;
    Value *saved = builder.CreateIntrinsic(Intrinsic::aarch64_get_fpcr, {});
    builder.CreateIntrinsic(Intrinsic::aarch64_set_fpcr, builder.CreateOr(saved, kFlushToZero));
    callRun();
    builder.CreateIntrinsic(Intrinsic::aarch64_set_fpcr, saved);
  }
  builder.CreateRetVoid();
}

/// The code arrives vectorised, blocked and unrolled. LLVM's usual pipeline would take several
/// times as long to find only what these passes do.
static void tidy(Module &code, TargetMachine &machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  FunctionPassManager passes;
  passes.addPass(SimplifyCFGPass());
  passes.addPass(EarlyCSEPass());
  passes.addPass(DCEPass());
  createModuleToFunctionPassAdaptor(std::move(passes)).run(code, modules);
}

Expected<std::string> generateMachineCode(mlir::ModuleOp module,
                                          const artifact::Descriptor &descriptor, const Cpu &cpu,
                                          Format format) {
  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  LLVMContext context;
  context.setDiscardValueNames(format == Format::SharedObject);
  std::unique_ptr<Module> code =
      mlir::translateModuleToLLVMIR(module, context, descriptor.name, /*disableVerification=*/true);
  if (!code)
    return createStringError("internal error: the code has no translation to LLVM IR");
  std::unique_ptr<TargetMachine> machine = cpu.createMachine();
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());

  for (const artifact::Descriptor::Schedule &schedule : descriptor.schedules)
    flushDenormalsAround(code->getFunction(schedule.runFunction));
  descriptor.emit(*code);
  for (Function &function : *code) {
    function.setDoesNotThrow();
    function.addFnAttr("tune-cpu", cpu.name);
  }
  tidy(*code, *machine);

  if (format == Format::SharedObject)
    return artifact::linkSharedObject(*code, *machine);
  if (format == Format::Assembly)
    return artifact::generateFile(*code, *machine, CodeGenFileType::AssemblyFile);
  return to_string(*code);
}

} // namespace smallnn::cpu

#include "compiler/Target/CUDA/SharedObject.h"

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/StepCost.h"
#include "compiler/Target/Artifact/Link.h"
#include "compiler/Target/Artifact/Records.h"
#include "compiler/Target/CUDA/Memory.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;

namespace smallnn::cuda {

using artifact::defineText;
using artifact::Records;

/// Kernels count a batch's rows in 32 bits, and a fault's key has room for 30.
constexpr int64_t kMaxBatchRows = (int64_t{1} << 30) - 1;

/// Defines `snn_schedule::workspace_bytes`.
static void defineWorkspaceBytes(Module &code, StringRef name, const Memory &memory) {
  IRBuilder<> builder(code.getContext());
  Type *i64 = builder.getInt64Ty();
  auto *type = FunctionType::get(i64, {builder.getPtrTy(), builder.getInt32Ty()}, false);
  Function *function = Function::Create(type, GlobalValue::InternalLinkage, name, code);
  builder.SetInsertPoint(BasicBlock::Create(code.getContext(), "", function));
  auto valueOf = [&](prim::Symbol symbol) -> Value * {
    if (symbol == prim::Symbol::Workers)
      return builder.CreateZExt(function->getArg(1), i64);
    size_t length =
        symbol == prim::Symbol::Time ? offsetof(snn_call, time) : offsetof(snn_call, tape);
    size_t field = symbol == prim::Symbol::Rows ? offsetof(snn_call, batch_rows) : length;
    return builder.CreateLoad(i64,
                              builder.CreatePtrAdd(function->getArg(0), builder.getInt64(field)));
  };

  Value *total = builder.getInt64(0);
  for (const Region &region : memory.workspace()) {
    for (const Term &term : region.bytes) {
      Value *product = builder.getInt64(term.factor);
      for (prim::Symbol symbol : term.symbols)
        product = builder.CreateIntrinsic(i64, Intrinsic::smul_fix_sat,
                                          {product, valueOf(symbol), builder.getInt32(0)});
      total = builder.CreateBinaryIntrinsic(Intrinsic::sadd_sat, total, product);
    }
  }
  builder.CreateRet(total);
}

Expected<std::string> writeSharedObject(mlir::ModuleOp module, artifact::Descriptor descriptor,
                                        const Program &program, const Cubin &cubin, const Gpu &gpu,
                                        TargetMachine &host) {
  LLVMContext context;
  Module code(descriptor.name, context);
  code.setTargetTriple(host.getTargetTriple());
  code.setDataLayout(host.createDataLayout());

  Records schedules(code);
  for (auto [schedule, described] :
       zip(module.getOps<kernel::ScheduleOp>(), descriptor.schedules)) {
    described.record.max_rows = std::min(described.record.max_rows, kMaxBatchRows);
    defineWorkspaceBytes(code, described.workspaceFunction, Memory(schedule));
    TeamEstimate estimate = estimateTeam(schedule);
    schedules.add(
        snn_cuda_schedule{.shared_bytes = static_cast<int32_t>(schedule.getFastBytes()),
                          .has_checks = Effects(schedule).checks,
                          .serial_ns = estimate.serialNs,
                          .cluster_ns = estimate.clusterNs},
        {{offsetof(snn_cuda_schedule, kernel), defineText(code, kernelName(schedule.getKind()))}});
  }
  Records messages(code);
  for (const std::string &message : program.messages)
    messages.add(uintptr_t{0}, {{0, defineText(code, message)}});

  snn_cuda_code record{.cubin_bytes = std::ssize(cubin.bytes), .architecture = gpu.architecture};
  descriptor.emit(code,
                  Records(code)
                      .add(record, {{offsetof(snn_cuda_code, cubin), defineText(code, cubin.bytes)},
                                    {offsetof(snn_cuda_code, schedules), schedules.define()},
                                    {offsetof(snn_cuda_code, messages), messages.define()}})
                      .define());
  return artifact::linkSharedObject(code, host);
}

} // namespace smallnn::cuda

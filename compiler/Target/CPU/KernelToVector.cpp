#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/NestLoops.h"
#include "compiler/Analysis/StepCost.h"
#include "compiler/Passes.h"
#include "compiler/Target/Artifact/Descriptor.h"
#include "compiler/Target/CPU/NestEmitter.h"
#include "compiler/Target/CPU/RowOrder.h"
#include "compiler/Target/CPU/Workspace.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"
#include "smallnn/abi.h"

#include <fmt/format.h>

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_KERNELTOVECTOR
#include "compiler/Passes.h.inc"
} // namespace smallnn

namespace smallnn::cpu {
namespace {

/// A nest this long becomes a function: the call is lost in it, and equal nests compile once.
constexpr double kOutlinedCycles = 150;
/// LLVM's time grows faster than a function does.
constexpr double kCompactOutlinedCycles = 8;
/// With more slots, a schedule is cut into functions, and each nest fetches its own pointers.
/// LLVM's time for one function would grow with its length times the values that it holds.
constexpr size_t kMostHeldSlots = 256;
constexpr int kOpsPerPart = 16;

/// Turns a scope into a call of a new function. MLIR's outliner would visit every use of each value
/// that the scope captures, and all nests capture the same few.
void outline(scf::ExecuteRegionOp scope, StringRef name) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(scope.getRegion(), captured);
  OpBuilder builder(scope->getParentOfType<func::FuncOp>());
  auto function =
      func::FuncOp::create(builder, scope.getLoc(), name,
                           builder.getFunctionType(TypeRange(captured.getArrayRef()), {}));
  function.setPrivate();
  function.getBody().takeBody(scope.getRegion());
  Block &body = function.front();
  IRMapping arguments;
  for (Value value : captured)
    arguments.map(value, body.addArgument(value.getType(), value.getLoc()));
  body.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (Value argument = arguments.lookupOrNull(operand.get()))
        operand.set(argument);
  });
  body.back().erase();
  builder.setInsertionPointToEnd(&body);
  func::ReturnOp::create(builder, scope.getLoc());
  builder.setInsertionPoint(scope);
  func::CallOp::create(builder, scope.getLoc(), function, captured.getArrayRef());
  scope.erase();
}

/// Emits the two functions of an `snn_schedule`.
class ScheduleEmitter {
public:
  ScheduleEmitter(kernel::ScheduleOp schedule, const DenseMap<Attribute, int64_t> &slotNumbers)
      : schedule(schedule), slotNumbers(slotNumbers), builder(schedule.getLoc(), schedule),
        isLong(llvm::range_size(schedule.getOps<kernel::SlotOp>()) > kMostHeldSlots) {}

  void emitWorkspaceBytes() {
    Type i32 = builder.getI32Type();
    ValueRange arguments = beginFunction(artifact::workspaceFunctionName(schedule),
                                         {builder.pointerType(), i32}, builder.getI64Type());
    readCall(arguments[0], arguments[1]);
    func::ReturnOp::create(builder, workspace->saturatedBytes(schedule));
  }

  void emitRun() {
    Type pointer = builder.pointerType();
    Type i32 = builder.getI32Type();
    ValueRange arguments = beginFunction(artifact::runFunctionName(schedule),
                                         {pointer, i32, i32, pointer, pointer}, {});
    barrierCall = {arguments[3], arguments[4], arguments[1]};
    readCall(arguments[0], arguments[2]);
    if (schedule.getMaxWorkers() > 1)
      frame.worker = toIndex(arguments[1]);
    bindMemory();
    emitOps(schedule.getBody()->begin(), schedule.getBody()->end());
    func::ReturnOp::create(builder);
  }

private:
  ValueRange beginFunction(StringRef name, TypeRange inputs, TypeRange results) {
    builder.setInsertionPoint(schedule);
    auto function = func::FuncOp::create(builder, name, builder.getFunctionType(inputs, results));
    // The descriptor refers to it by name, so it must not be merged with an equal function.
    function->setAttr("exported_as", function.getSymNameAttr());
    builder.setInsertionPointToEnd(function.addEntryBlock());
    return function.getArguments();
  }

  Index toIndex(Value i32) { return {arith::ExtUIOp::create(builder, builder.getI64Type(), i32)}; }
  Index field(size_t offset) { return builder.load(builder.getI64Type(), call, offset); }
  Value pointerField(size_t offset) { return builder.load(builder.pointerType(), call, offset); }

  void readCall(Value callArgument, Value workers) {
    call = callArgument;
    frame = {.time = field(offsetof(snn_call, time)),
             .tape = field(offsetof(snn_call, tape)),
             .batchRows = field(offsetof(snn_call, batch_rows))};
    if (schedule.getMaxWorkers() > 1)
      frame.workers = toIndex(workers);
    workspace.emplace(builder, schedule, frame);
  }

  Value slotPointer(Attribute name) {
    return builder.load(builder.pointerType(), pointerField(offsetof(snn_call, slots)),
                        slotNumbers.at(name) * int64_t{sizeof(void *)});
  }

  void bindMemory() {
    memory = pointerField(offsetof(snn_call, workspace));
    batch.order = pointerField(offsetof(snn_call, order));
    frame.fault = builder.advance(memory, workspace->faultOffset(frame.worker));
    builder.store(builder.null(), frame.fault, offsetof(snn_fault, message));

    Index dataRows = field(offsetof(snn_call, data_rows));
    auto bind = [&](Value buffer, Value pointer) {
      fixedViews[buffer] = {pointer, workspace->measure(Layout(buffer), dataRows).first};
    };
    for (auto slot : schedule.getOps<kernel::SlotOp>())
      bind(slot, slotPointer(slot.getSlotAttr()));
    for (auto constant : schedule.getOps<kernel::ConstantOp>())
      if (!constant->use_empty())
        bind(constant, defineConstant(constant));

    if (llvm::any_of(llvm::make_first_range(fixedViews), hasScatteredRows)) {
      std::optional<int64_t> capacity = schedule.getRowCapacity();
      frame.rowTable =
          LLVM::AllocaOp::create(builder, builder.pointerType(), builder.getI64Type(),
                                 builder.value(capacity ? *capacity : frame.batchRows));
    }
    if (schedule.getSortedBy())
      lengthCounts = LLVM::AllocaOp::create(builder, builder.pointerType(), builder.getI64Type(),
                                            builder.value(kLengthClasses));
  }

  Value defineConstant(kernel::ConstantOp constant) {
    Type element = Layout(constant).storedType;
    auto values = cast<DenseElementsAttr>(constant.getValue());
    if (values.getElementType() != element)
      values = values.mapValues(element, [](const APInt &bit) { return bit.zext(8); });
    values = values.reshape(RankedTensorType::get(values.size(), element));
    OpBuilder outside(schedule);
    auto global = LLVM::GlobalOp::create(outside, constant.getLoc(),
                                         LLVM::LLVMArrayType::get(element, values.size()),
                                         /*isConstant=*/true, LLVM::Linkage::Private,
                                         uniqueName("constant"), values, kernel::kCacheLineBytes);
    return LLVM::AddressOfOp::create(builder, global);
  }

  std::string uniqueName(StringRef kind) {
    return (artifact::runFunctionName(schedule) + "_" + kind + Twine(names++)).str();
  }

  /// Returns whether the step committed.
  Value emitOps(Block::iterator begin, Block::iterator end) {
    for (Block::iterator next = begin; next != end;) {
      Operation &op = *next++;
      if (isStraight(op))
        next = emitStraight(op.getIterator(), end);
      else if (auto steps = dyn_cast<kernel::StepsOp>(op))
        emit(steps);
      else if (auto tiles = dyn_cast<kernel::TilesOp>(op))
        emit(tiles);
      else if (auto loop = dyn_cast<kernel::LoopOp>(op))
        emit(loop);
      else if (isa<kernel::CommitOp>(op))
        return builder
            .when(builder.isNull(builder.load(builder.pointerType(), firstFault(),
                                              offsetof(snn_fault, message))),
                  {builder.boolean(false)}, [&] { return Values{emitOps(next, end)}; })
            .front();
    }
    return builder.boolean(true);
  }

  static bool isStraight(Operation &op) { return isa<kernel::NestOp, kernel::BarrierOp>(op); }

  /// Emits some nests and barriers, and gives the op after them.
  Block::iterator emitStraight(Block::iterator next, Block::iterator end) {
    auto emitPart = [&] {
      for (int count = 0; count < kOpsPerPart && next != end && isStraight(*next); ++count) {
        if (auto nest = dyn_cast<kernel::NestOp>(*next++))
          emit(nest);
        else
          emitBarrier();
      }
    };
    if (isLong)
      emitAsFunction(uniqueName("part"), emitPart);
    else
      emitPart();
    return next;
  }

  void emitAsFunction(std::string name, function_ref<void()> body) {
    auto scope = scf::ExecuteRegionOp::create(builder, TypeRange());
    OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(&scope.getRegion());
    body();
    scf::YieldOp::create(builder);
    outlined.emplace_back(scope, std::move(name));
  }

  Value emitOps(Block *block) { return emitOps(block->begin(), block->end()); }

  View viewOf(Value buffer) {
    if (auto temporary = buffer.getDefiningOp<kernel::BufferOp>())
      return workspace->view(temporary,
                             isLong ? pointerField(offsetof(snn_call, workspace)) : memory, frame);
    View view = fixedViews.at(buffer);
    if (auto slot = buffer.getDefiningOp<kernel::SlotOp>(); slot && isLong)
      view.pointer = slotPointer(slot.getSlotAttr());
    return view;
  }

  void emit(kernel::LoopOp loop) {
    auto emitLoop = [&] {
      Index begin = 0;
      Index end = frame.sizeOf(loop.getExtent(), frame.rows);
      Value limit = loop.getLimit();
      auto readLimit = [&] { return builder.load(builder.getI64Type(), viewOf(limit).pointer); };
      auto emitTrip = [&](Index trip) {
        frame.iterations[loop.getVariable()] =
            loop.getReverse() ? builder.sub(builder.add(begin, end + -1), trip) : trip;
        emitOps(loop.getBody());
      };
      if (limit)
        (loop.getBeyond() ? begin : end) = readLimit();
      if (!stopsItself(loop))
        return builder.loop(begin, end, 1, emitTrip);
      builder.when(builder.isLess(0, end), [&] {
        builder.repeat({builder.value(0)}, [&](Values trip) {
          emitTrip(trip[0]);
          Index next = Index(trip[0]) + 1;
          return Values{builder.isLess(next, readLimit()), builder.value(next)};
        });
      });
    };
    if (ownerOf(loop) == kernel::Owner::First)
      builder.when(builder.isLess(frame.worker, 1), emitLoop);
    else
      emitLoop();
  }

  void emit(kernel::NestOp nest) {
    Views views;
    Effects effects(nest);
    for (Value buffer : llvm::concat<const Value>(effects.reads, effects.writes))
      views[buffer] = viewOf(buffer);
    int64_t rows = schedule.getTypicalRows();
    if (plannedCycles(nest, rows) <
        (schedule.getCompact() ? kCompactOutlinedCycles : kOutlinedCycles))
      return emitNest(builder, nest, frame, views);

    // The name is for whoever reads a profile.
    emitAsFunction(
        fmt::format("{} line {}: {}", uniqueName("nest"), lineOf(nest), NestLoops(nest).describe()),
        [&] { emitNest(builder, nest, frame, views); });
  }

  void emit(kernel::StepsOp steps) {
    Index batchRows = frame.batchRows;
    Index end = field(offsetof(snn_call, end));
    Values start = {builder.value(field(offsetof(snn_call, first))), builder.value(0)};
    Value stepsDone = builder.repeat(start, [&](Values carried) {
      batch.start = carried[0];
      frame.rows = frame.batchRows = builder.min(batchRows, builder.sub(end, batch.start));
      if (steps.getOps<kernel::TilesOp>().empty())
        fillRowTable(builder, steps, frame, batch);
      Value committed = emitOps(steps.getBody());
      Index next = builder.add(batch.start, batchRows);
      return Values{arith::AndIOp::create(builder, committed, builder.isLess(next, end)),
                    builder.value(next),
                    builder.value(builder.add(carried[1], toIndex(committed)))};
    })[1];

    builder.when(builder.isLess(frame.worker, 1), [&] {
      builder.store(stepsDone, call, offsetof(snn_call, steps_done));
      Type words = VectorType::get(sizeof(snn_fault) / sizeof(int64_t), builder.getI64Type());
      builder.store(builder.load(words, firstFault()), call, offsetof(snn_call, fault));
    });
  }

  /// Workers take equal runs of whole granules, so that only the batch's last vector is partial.
  void emit(kernel::TilesOp tiles) {
    Frame outside = frame;
    int64_t granule = kernel::TargetAttr::of(schedule).getRowGranule();
    int64_t capacity = *schedule.getRowCapacity();
    Index granules = builder.ceilDiv(frame.batchRows, granule);
    auto share = [&](Index worker) {
      return builder.mul(builder.div(builder.mul(granules, worker), frame.workers), granule);
    };
    Index begin = share(frame.worker);
    Index end = builder.min(share(frame.worker + 1), frame.batchRows);

    if (FlatSymbolRefAttr lengths = schedule.getSortedByAttr()) {
      frame.positions = builder.advance(memory, workspace->positionsOffset);
      sortByLength(builder, frame, batch, slotPointer(lengths), lengthCounts, begin, end);
    }

    builder.repeat({builder.value(0)}, [&](Values carried) {
      frame.tile = carried[0];
      frame.tileStart = builder.add(begin, builder.mul(frame.tile, capacity));
      frame.rows = builder.min(builder.sub(end, frame.tileStart), capacity);
      fillRowTable(builder, tiles, frame, batch);
      emitOps(tiles.getBody());
      return Values{builder.isLess(frame.tileStart + capacity, end), builder.value(frame.tile + 1)};
    });
    frame = outside;
  }

  void emitBarrier() {
    builder.when(builder.isLess(1, frame.workers), [&] {
      auto type = LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                              {builder.pointerType(), builder.getI32Type()});
      LLVM::CallOp::create(builder, type, barrierCall);
    });
  }

  /// The record of the first worker that has a fault, or an empty one. A full tape goes before any
  /// other fault, which may come from a result that was cut short.
  Value firstFault() {
    auto recordOf = [&](Index worker) {
      return builder.advance(memory, workspace->faultOffset(worker));
    };
    auto isEmpty = [&](Value record) {
      return builder.isNull(
          builder.load(builder.pointerType(), record, offsetof(snn_fault, message)));
    };
    if (schedule.getSteps().getOps<kernel::CommitOp>().empty())
      return frame.fault;
    return builder
        .loop(1, frame.workers, 1, {recordOf(0)}, /*unrollUpTo=*/1,
              [&](Index worker, Values first) {
                Value record = recordOf(worker);
                Value row = builder.load(builder.getI64Type(), record, offsetof(snn_fault, row));
                Value isFull = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, row,
                                                     builder.value(SNN_TAPE_IS_FULL));
                Value leads = arith::SelectOp::create(
                    builder, isEmpty(record), isEmpty(first[0]),
                    arith::OrIOp::create(builder, isFull, isEmpty(first[0])));
                return Values{arith::SelectOp::create(builder, leads, record, first[0])};
              })
        .front();
  }

  kernel::ScheduleOp schedule;
  const DenseMap<Attribute, int64_t> &slotNumbers;
  CodeBuilder builder;
  bool isLong;
  Frame frame;
  std::optional<Workspace> workspace;
  Value call;
  Value memory;
  Batch batch;
  /// Room to sort in, if the schedule does.
  Value lengthCounts;
  /// The barrier function and its arguments.
  Values barrierCall;
  Views fixedViews;
  int names = 0;

public:
  /// Regions to turn into functions once all code is there, with their names.
  SmallVector<std::pair<scf::ExecuteRegionOp, std::string>> outlined;
};

struct KernelToVectorPass : smallnn::impl::KernelToVectorBase<KernelToVectorPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    DenseMap<Attribute, int64_t> slotNumbers;
    for (auto [number, slot] : llvm::enumerate(module.getOps<prim::SlotOp>()))
      slotNumbers[FlatSymbolRefAttr::get(slot)] = static_cast<int64_t>(number);

    for (auto schedule : llvm::to_vector(module.getOps<kernel::ScheduleOp>())) {
      ScheduleEmitter emitter(schedule, slotNumbers);
      emitter.emitWorkspaceBytes();
      emitter.emitRun();
      for (auto &[scope, name] : emitter.outlined)
        outline(scope, name);
      schedule.erase();
    }
    for (auto slot : llvm::make_early_inc_range(module.getOps<prim::SlotOp>()))
      slot.erase();
    module->removeAttr(kernel::TargetAttr::kModuleKey);
  }
};

} // namespace
} // namespace smallnn::cpu

#include "compiler/Conversion/PrimToKernel/Converter.h"

#include "compiler/Passes.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace smallnn::lowering {

using prim::Shape;
using prim::shapeOf;

LogicalResult Converter::convert() {
  auto schedule = kernel::ScheduleOp::create(builder, entry.getKind());
  builder.setInsertionPointToEnd(schedule.getBody());
  steps = kernel::StepsOp::create(builder);
  builder.createBlock(&steps.getBodyRegion());

  chooseSlotShapes();
  if (failed(convert(*entry.getBody())))
    return failure();
  // A slot may be written from a view of another that is written too, so all values are complete
  // before the first write.
  for (auto write : entry.getOps<prim::WriteOp>()) {
    builder.setLoc(write.getLoc());
    Value value = write.getValue();
    Value source = sourceOf(value);
    Value buffer = tensors.lookup(source).buffer;
    if (buffer ? buffer.getDefiningOp<kernel::SlotOp>() != nullptr
               : source.getDefiningOp<prim::ReadOp>() != nullptr)
      compute(value, [&](const Element &at) { return read(value, at); });
  }
  for (auto write : entry.getOps<prim::WriteOp>())
    commit(write);
  return success();
}

/// A slot lies in C order, so its axes can be merged for nothing.
void Converter::chooseSlotShapes() {
  entry.walk([&](prim::ReshapeOp reshape) {
    Shape from = shapeOf(reshape.getInput());
    Shape to = shapeOf(reshape.getType());
    if (auto read = reshape.getInput().getDefiningOp<prim::ReadOp>();
        read && prim::mergesAxes(from, to))
      slots.try_emplace(read.getSlotAttr(), Storage{.shape = to});
    for (Operation *user : reshape->getUsers())
      if (auto write = dyn_cast<prim::WriteOp>(user); write && prim::mergesAxes(to, from))
        slots.try_emplace(write.getSlotAttr(), Storage{.shape = from});
  });
}

void Converter::commit(prim::WriteOp write) {
  builder.setLoc(write.getLoc());
  Storage slot = slotStorage(write.getSlotAttr());
  Value value = write.getValue();
  if (auto reshape = value.getDefiningOp<prim::ReshapeOp>();
      reshape && !tensors.contains(value) && shapeOf(reshape.getInput()) == slot.shape)
    value = reshape.getInput();
  kernel::NestOp nest = forEachElement(shapeOf(value), [&](const Element &at) {
    store(read(value, at), slot, unreshape(at, shapeOf(value), slot.shape, builder.getContext()));
  });
  nest.setCommits(symbols.lookup<prim::SlotOp>(write.getSlot()).getRole() != prim::Role::Output);
}

LogicalResult Converter::convert(Block &block) {
  for (Operation &op : block) {
    builder.setLoc(op.getLoc());
    if (joinsOverlapAdd(&op) || isa<prim::IotaOp, prim::ExtentOp, prim::ReadOp, prim::WriteOp,
                                    prim::YieldOp, arith::ConstantOp>(op))
      continue;
    LogicalResult result = success();
    TypeSwitch<Operation *>(&op)
        .Case<prim::ReshapeOp, prim::ContractOp, prim::ReduceOp, prim::ConcatOp, prim::GatherOp,
              prim::CheckOp, prim::OverlapAddOp, prim::ScatterAddOp>(
            [&](auto known) { convert(known); })
        .Case([&](prim::ScanOp scan) { result = convert(scan); })
        .Default([&](Operation *other) {
          if (isa<arith::ArithDialect, math::MathDialect>(other->getDialect()))
            convertElementwise(other);
          else if (!prim::isView(other))
            result = other->emitOpError("has no machine code; it must be expanded first");
        });
    if (failed(result))
      return failure();
  }
  return success();
}

void Converter::convertElementwise(Operation *op) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  compute(op->getResult(0), [&](const Element &element) -> Value {
    SmallVector<Value> operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return read(operand, element); });
    auto apply = [&] { return cloneWithoutRegions(builder, op, type, operands)->getResult(0); };
    if (!isa<arith::DivSIOp, arith::RemSIOp>(op))
      return apply();
    // Dividing by 0 or -1 can trap, and padding may hold either. They multiply instead.
    Value divisor = operands[1];
    Value one = number(1, type);
    Value traps = arith::CmpIOp::create(builder, arith::CmpIPredicate::ule,
                                        arith::AddIOp::create(builder, divisor, one), one);
    operands[1] = arith::SelectOp::create(builder, traps, one, divisor);
    Value result = apply();
    return arith::MulIOp::create(builder, result,
                                 arith::SelectOp::create(builder, traps, divisor, one));
  });
}

/// Reading merged axes apart would take a division for each element, and hide that neighbours are
/// neighbours. Writing them together takes neither, and usually fuses with what computes them.
void Converter::convert(prim::ReshapeOp op) {
  Shape from = shapeOf(op.getInput());
  Shape to = shapeOf(op.getType());
  if (!prim::mergesAxes(from, to))
    return;
  if (auto slot = op.getInput().getDefiningOp<prim::ReadOp>();
      slot && slotStorage(slot.getSlotAttr()).shape == to) {
    tensors[op] = slotStorage(slot.getSlotAttr());
    return;
  }
  Storage merged = allocateFor(op);
  forEachElement(from, [&](const Element &at) {
    store(read(op.getInput(), at), merged, unreshape(at, from, to, op.getContext()));
  });
  tensors[op] = merged;
}

/// The labels that a contraction sums over, with their extents.
static llvm::SmallMapVector<int64_t, prim::Extent, 4> summedLabels(prim::ContractOp op) {
  llvm::SmallMapVector<int64_t, prim::Extent, 4> summed;
  for (auto [label, extent] : llvm::zip(op.getLhsAxes(), shapeOf(op.getLhs())))
    if (label >= op.getType().getRank())
      summed.insert({label, extent});
  return summed;
}

Value Converter::contract(prim::ContractOp op, const Element &element) {
  auto summed = summedLabels(op);
  return reduce(op.getType().getElementType(), prim::Combiner::Sum, Shape(summed.values()),
                [&](const Element &inner) {
                  auto select = [&](ArrayRef<int64_t> labels) {
                    return llvm::map_to_vector(labels, [&](int64_t label) {
                      return summed.contains(label) ? inner[summed.find(label) - summed.begin()]
                                                    : element[label];
                    });
                  };
                  Value lhs = read(op.getLhs(), select(op.getLhsAxes()));
                  return arith::MulFOp::create(builder, lhs,
                                               read(op.getRhs(), select(op.getRhsAxes())));
                });
}

static Value withLimit(Value total, Value limit) {
  if (limit)
    total.getDefiningOp<kernel::ReduceOp>().getLimitMutable().assign(limit);
  return total;
}

void Converter::convert(prim::ContractOp op) {
  ArrayRef<int64_t> labels = op.getLhsAxes();
  bool sumsFirstAxis = !labels.empty() && labels.front() >= op.getType().getRank();
  Value limit = sumsFirstAxis ? limitOfSum(op.getLhs()) : Value();
  compute(op, [&](const Element &element) { return withLimit(contract(op, element), limit); });
}

void Converter::convert(prim::ReduceOp op) {
  bool sumsFirstAxis =
      op.getCombiner() == prim::Combiner::Sum && llvm::is_contained(op.getAxes(), 0);
  Value limit = sumsFirstAxis ? limitOfSum(op.getInput()) : Value();
  Shape reduced = prim::extentsAt(shapeOf(op.getInput()), op.getAxes());
  compute(op, [&](const Element &element) {
    Value total =
        reduce(op.getType().getElementType(), op.getCombiner(), reduced, [&](const Element &inner) {
          Element source = element;
          for (auto [axis, index] : llvm::zip(op.getAxes(), inner))
            source.insert(source.begin() + axis, index);
          return read(op.getInput(), source);
        });
    return withLimit(total, limit);
  });
}

void Converter::convert(prim::ConcatOp op) {
  Storage joined = tensors[op] = allocateFor(op);
  int64_t start = 0;
  for (Value input : op.getInputs()) {
    forEachElement(shapeOf(input), [&](const Element &element) {
      Element target = element;
      target[op.getAxis()] = target[op.getAxis()] + start;
      store(read(input, element), joined, target);
    });
    start += shapeOf(input)[op.getAxis()].size();
  }
}

void Converter::convert(prim::GatherOp op) {
  int64_t rank = prim::rankOf(op.getIndices());
  compute(op, [&](const Element &element) {
    Value index = read(op.getIndices(), Element(ArrayRef(element).take_front(rank)));
    Element source = {asIndexBelow(index, op.getTable().getType().getDimSize(0))};
    llvm::append_range(source, llvm::drop_begin(element, rank));
    return read(op.getTable(), source);
  });
}

void Converter::convert(prim::CheckOp op) {
  forEachElement(shapeOf(op.getCondition()), [&](const Element &element) {
    Value value = read(op.getValue(), element);
    if (value.getType().isInteger(1))
      value = arith::UIToFPOp::create(builder, builder.getF64Type(), value);
    else if (isa<IntegerType>(value.getType()))
      value = arith::SIToFPOp::create(builder, builder.getF64Type(), value);
    else if (value.getType().isF32())
      value = arith::ExtFOp::create(builder, builder.getF64Type(), value);
    kernel::CheckOp::create(builder, read(op.getCondition(), element), value, op.getMessage(),
                            op.getGrowsTape());
  });
}

} // namespace smallnn::lowering

namespace smallnn {
#define GEN_PASS_DEF_PRIMTOKERNEL
#include "compiler/Passes.h.inc"

namespace {

struct PrimToKernelPass : impl::PrimToKernelBase<PrimToKernelPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto entry : llvm::make_early_inc_range(getOperation().getOps<prim::EntryOp>())) {
      if (failed(lowering::Converter(entry, symbols).convert()))
        return signalPassFailure();
      entry.erase();
    }
  }
};

} // namespace
} // namespace smallnn

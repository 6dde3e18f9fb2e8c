#include "compiler/Transforms/Stacking.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace smallnn {

Stacker::Stacker(const prim::Builder &builder, prim::ScanOp scan)
    : b(builder), body(scan.getBody()), length(scan.getLength()) {
  for (auto [argument, sequence] :
       llvm::zip_equal(body->getArguments().drop_front(scan.getNumCarried()), scan.getSequences()))
    define(argument, sequence);
}

bool Stacker::canStack(Operation *op) {
  if (auto gather = dyn_cast<prim::GatherOp>(op))
    return gather.getTable().getParentBlock() != op->getBlock();
  return op->hasTrait<OpTrait::Elementwise>() || prim::isView(op) ||
         isa<prim::ConcatOp, prim::ContractOp, prim::ReduceOp, prim::OverlapAddOp>(op);
}

/// Whether the sum of the op's results is the op applied to the sums of its operands.
static bool isLinear(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, prim::BroadcastOp, prim::ReshapeOp,
             prim::SliceOp, prim::ReverseOp, prim::ConcatOp, prim::OverlapAddOp>(op);
}

bool Stacker::canSum(Operation *op) { return canStack(op) || isa<prim::ScatterAddOp>(op); }

static SmallVector<int64_t> shifted(ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [](int64_t axis) { return axis + 1; });
}

static SmallVector<int64_t> withFirst(ArrayRef<int64_t> axes) {
  SmallVector<int64_t> all = shifted(axes);
  all.insert(all.begin(), 0);
  return all;
}

Value Stacker::stack(Value value) {
  if (Value known = sequences.lookup(value))
    return known;
  Value sequence = isInside(value) ? stackResult(value.getDefiningOp())
                                   : b.unreduce(value, 0, stackedShape(value));
  return sequences[value] = sequence;
}

Value Stacker::stackResult(Operation *op) {
  if (auto product = dyn_cast<prim::ContractOp>(op))
    return contract(product, /*sumsIterations=*/false);
  if (auto gather = dyn_cast<prim::GatherOp>(op))
    return b.gather(gather.getTable(), stack(gather.getIndices()));

  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return stack(x); });
  Value result = b.cloneAs(op, operands, stackedShape(op->getResult(0)));
  TypeSwitch<Operation *>(result.getDefiningOp())
      .Case([](prim::BroadcastOp copy) { copy.setAxes(withFirst(copy.getAxes())); })
      .Case([](prim::ReduceOp copy) { copy.setAxes(shifted(copy.getAxes())); })
      .Case<prim::SliceOp, prim::ReverseOp, prim::WindowOp, prim::ConcatOp, prim::OverlapAddOp>(
          [](auto copy) { copy.setAxis(copy.getAxis() + 1); });
  return result;
}

/// An operand from outside, such as a weight, stays as it is.
Value Stacker::contract(prim::ContractOp op, bool sumsIterations) {
  int64_t rank = op.getType().getRank();
  int64_t iteration = sumsIterations ? rank : 0;
  auto operand = [&](Value x, ArrayRef<int64_t> own) {
    auto labels = llvm::map_to_vector(
        own, [&](int64_t label) -> int64_t { return label + (label >= iteration); });
    if (!isInside(x))
      return std::pair(x, labels);
    labels.insert(labels.begin(), iteration);
    return std::pair(stack(x), labels);
  };
  auto [lhs, lhsLabels] = operand(op.getLhs(), op.getLhsAxes());
  auto [rhs, rhsLabels] = operand(op.getRhs(), op.getRhsAxes());
  Type type = sumsIterations ? op.getType() : prim::sequenceType(length, op.getType());
  return prim::ContractOp::create(b, op.getLoc(), type, lhs, lhsLabels, rhs, rhsLabels);
}

Value Stacker::sum(Value value) {
  if (Value known = sums.lookup(value))
    return known;
  Operation *op = isInside(value) && !sequences.contains(value) ? value.getDefiningOp() : nullptr;
  auto mapOperands = [&](Value (Stacker::*apply)(Value)) {
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value x) { return (this->*apply)(x); });
    return b.cloneAs(op, operands, prim::shapeOf(value));
  };
  auto product = dyn_cast_if_present<prim::ContractOp>(op);
  auto reduction = dyn_cast_if_present<prim::ReduceOp>(op);
  Value total;
  if (op && isLinear(op))
    total = mapOperands(&Stacker::sum);
  else if (isa_and_present<prim::ScatterAddOp>(op))
    total = mapOperands(&Stacker::stack);
  else if (product && isInside(product.getLhs()) && isInside(product.getRhs()))
    total = contract(product, /*sumsIterations=*/true);
  else if (reduction && reduction.getCombiner() == prim::Combiner::Sum)
    total =
        b.reduce(prim::Combiner::Sum, stack(reduction.getInput()), withFirst(reduction.getAxes()));
  else
    total = b.reduce(prim::Combiner::Sum, stack(value), 0);
  return sums[value] = total;
}

} // namespace smallnn

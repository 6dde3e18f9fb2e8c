#include "dialects/Prim/PrimOps.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn::prim {

/// Checks that `axes` are distinct and below `bound`.
static LogicalResult verifyAxes(Operation *op, ArrayRef<int64_t> axes, int64_t bound) {
  llvm::SmallDenseSet<int64_t> seen;
  for (int64_t axis : axes) {
    if (axis < 0 || axis >= bound)
      return op->emitOpError() << "axis " << axis << " is out of range for " << bound << " axes";
    if (!seen.insert(axis).second)
      return op->emitOpError() << "names axis " << axis << " twice";
  }
  return success();
}

/// Checks that `axes` gives each axis of `tensor` its own place below `bound`.
static LogicalResult verifyAxisMap(Operation *op, Value tensor, ArrayRef<int64_t> axes,
                                   int64_t bound) {
  if (std::ssize(axes) != rankOf(tensor))
    return op->emitOpError() << "lists " << axes.size() << " axes for a tensor of rank "
                             << rankOf(tensor);
  return verifyAxes(op, axes, bound);
}

static LogicalResult verifyStaticAxis(Operation *op, ArrayRef<Extent> shape, int64_t axis) {
  if (failed(verifyAxes(op, axis, std::ssize(shape))))
    return failure();
  if (!shape[axis].isStatic())
    return op->emitOpError() << "needs a static axis, but axis " << axis << " is "
                             << toString(shape[axis]);
  return success();
}

static LogicalResult verifyShape(Operation *op, StringRef role, Value tensor,
                                 ArrayRef<Extent> expected) {
  Shape shape = shapeOf(tensor);
  if (llvm::equal(shape, expected))
    return success();
  return op->emitOpError() << role << " has shape " << toString(shape) << ", but should have "
                           << toString(expected);
}

static LogicalResult verifyTypes(Operation *op, StringRef role, ValueRange values,
                                 TypeRange expected) {
  TypeRange types = values.getTypes();
  if (llvm::equal(types, expected))
    return success();
  return op->emitOpError() << role << " are (" << types << "), but should be (" << expected << ")";
}

//===----------------------------------------------------------------------===//
// The program's surface
//===----------------------------------------------------------------------===//

template <typename Op>
static Op previousOfItsKind(Op op) {
  Operation *previous = op->getPrevNode();
  while (previous && !isa<Op>(previous))
    previous = previous->getPrevNode();
  return cast_if_present<Op>(previous);
}

LogicalResult SlotOp::verify() {
  Type element = getElementTypeOrSelf(getType());
  if (element.isInteger(32))
    return emitOpError("holds i32, but a slot holds f32, f64, i64 or i1");

  // The first slot checks the labels of all, which keeps the cost linear.
  if (previousOfItsKind(*this))
    return success();
  DenseSet<std::pair<Attribute, Attribute>> labels;
  for (SlotOp slot : (*this)->getBlock()->getOps<SlotOp>())
    if (slot.getRoleAttr() && !labels.insert({slot.getRoleAttr(), slot.getLabelAttr()}).second)
      return slot.emitOpError() << "is the second " << stringifyRole(slot.getRole()) << " labelled "
                                << slot.getLabelAttr();
  return success();
}

LogicalResult EntryOp::verify() {
  for (EntryOp other = previousOfItsKind(*this); other; other = previousOfItsKind(other))
    if (other.getKindAttr() == getKindAttr())
      return emitOpError() << "is the second " << stringifyEntryKind(getKind()) << " entry";
  return success();
}

/// Upstream's verifiers accept scalars, unnamed dimensions, and `rows` for a static size.
static LogicalResult verifyElementwise(Operation *op) {
  if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() == 0 ||
      !isa<TensorType>(op->getResult(0).getType()))
    return success();
  for (Value value : llvm::concat<Value>(op->getResults(), op->getOperands())) {
    if (!isa<RankedTensorType>(value.getType()) || !hasNamedSymbols(value.getType()))
      return op->emitOpError() << "needs tensors whose dynamic dimensions are named, but has "
                               << value.getType();
    if (failed(verifyShape(op, "operand", value, shapeOf(op->getResult(0)))))
      return failure();
  }
  return success();
}

LogicalResult EntryOp::verifyRegions() {
  DenseSet<Attribute> written;
  for (WriteOp write : getOps<WriteOp>())
    if (!written.insert(write.getSlotAttr()).second)
      return write.emitOpError() << "is the second write to " << write.getSlotAttr()
                                 << " in this entry";
  return failure(
      walk([](Operation *op) { return WalkResult(verifyElementwise(op)); }).wasInterrupted());
}

static FailureOr<SlotOp> verifySlotUse(Operation *op, FlatSymbolRefAttr name, Type type,
                                       SymbolTableCollection &symbolTable) {
  auto slot = symbolTable.lookupNearestSymbolFrom<SlotOp>(op, name);
  if (!slot)
    return op->emitOpError() << "refers to " << name << ", which is not a slot";
  if (slot.getType() != type)
    return op->emitOpError() << "has type " << type << ", but " << name << " has type "
                             << slot.getType();
  return slot;
}

LogicalResult ReadOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifySlotUse(*this, getSlotAttr(), getType(), symbolTable);
}

LogicalResult WriteOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  FailureOr<SlotOp> slot = verifySlotUse(*this, getSlotAttr(), getValue().getType(), symbolTable);
  if (succeeded(slot) && slot->getRole() == Role::Input)
    return emitOpError() << "writes to " << getSlotAttr() << ", which is an input";
  return slot;
}

LogicalResult CheckOp::verify() {
  return verifyShape(*this, "value", getValue(), shapeOf(getCondition()));
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

LogicalResult BroadcastOp::verify() {
  if (failed(verifyAxisMap(*this, getInput(), getAxes(), getType().getRank())))
    return failure();
  return verifyShape(*this, "input", getInput(), extentsAt(shapeOf(getType()), getAxes()));
}

/// Merges each run of static axes, empty runs too: [2, 3, rows] gives [6, rows, 1].
static Shape mergeStaticAxes(ArrayRef<Extent> shape) {
  Shape merged = {1};
  for (Extent extent : shape) {
    if (extent.isStatic())
      merged.back() = merged.back().size() * extent.size();
    else
      merged.append({extent, 1});
  }
  return merged;
}

LogicalResult ReshapeOp::verify() {
  Shape from = shapeOf(getInput());
  Shape to = shapeOf(getType());
  if (mergeStaticAxes(from) != mergeStaticAxes(to))
    return emitOpError() << "cannot regroup " << toString(from) << " as " << toString(to);
  return success();
}

LogicalResult SliceOp::verify() {
  Shape shape = shapeOf(getInput());
  if (failed(verifyStaticAxis(*this, shape, getAxis())) ||
      failed(verifyStaticAxis(*this, shapeOf(getType()), getAxis())))
    return failure();
  int64_t size = getType().getDimSize(getAxis());
  int64_t available = shape[getAxis()].size();
  if (size > available - getStart())
    return emitOpError() << "takes " << size << " elements from position " << getStart()
                         << " of an axis that has " << available;
  shape[getAxis()] = size;
  return verifyShape(*this, "result", getResult(), shape);
}

LogicalResult ReverseOp::verify() { return verifyStaticAxis(*this, shapeOf(getType()), getAxis()); }

template <typename Op>
static LogicalResult verifyWindows(Op op, Value whole, Value windows) {
  Shape shape = shapeOf(whole);
  Shape split = shapeOf(windows);
  int64_t axis = op.getAxis();
  if (failed(verifyStaticAxis(op, shape, axis)) || failed(verifyStaticAxis(op, split, axis)) ||
      failed(verifyStaticAxis(op, split, axis + 1)))
    return failure();
  int64_t last =
      (split[axis].size() - 1) * op.getStride() + (split[axis + 1].size() - 1) * op.getDilation();
  if (last >= shape[axis].size())
    return op.emitOpError() << "reaches position " << last << " of an axis that has "
                            << shape[axis].size();
  shape[axis] = split[axis + 1];
  shape.insert(shape.begin() + axis, split[axis]);
  return verifyShape(op, "the tensor of windows", windows, shape);
}

LogicalResult WindowOp::verify() { return verifyWindows(*this, getInput(), getResult()); }
LogicalResult OverlapAddOp::verify() { return verifyWindows(*this, getResult(), getInput()); }

LogicalResult ConcatOp::verify() {
  Shape shape = shapeOf(getType());
  if (failed(verifyStaticAxis(*this, shape, getAxis())))
    return failure();
  int64_t total = 0;
  for (Value input : getInputs()) {
    if (failed(verifyStaticAxis(*this, shapeOf(input), getAxis())))
      return failure();
    shape[getAxis()] = shapeOf(input)[getAxis()];
    total += shape[getAxis()].size();
    if (failed(verifyShape(*this, "input", input, shape)))
      return failure();
  }
  shape[getAxis()] = total;
  return verifyShape(*this, "result", getResult(), shape);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

LogicalResult ContractOp::verify() {
  int64_t bound = rankOf(getLhs()) + rankOf(getRhs());
  if (failed(verifyAxisMap(*this, getLhs(), getLhsAxes(), bound)) ||
      failed(verifyAxisMap(*this, getRhs(), getRhsAxes(), bound)))
    return failure();

  // What each label measures in the result and in each operand that has it.
  SmallVector<Shape> extents(std::max(bound, getType().getRank()));
  auto note = [&](Value tensor, auto labels) {
    for (auto [label, extent] : llvm::zip_equal(labels, shapeOf(tensor)))
      extents[label].push_back(extent);
  };
  note(getLhs(), getLhsAxes());
  note(getRhs(), getRhsAxes());
  note(getResult(), llvm::seq(getType().getRank()));

  for (auto [label, uses] : llvm::enumerate(extents)) {
    if (uses.size() == 1)
      return emitOpError() << "label " << label
                           << " must appear in at least two of the operands and the result";
    if (!llvm::all_equal(uses))
      return emitOpError() << "label " << label << " has different extents: " << toString(uses);
  }
  return success();
}

LogicalResult ReduceOp::verify() {
  int64_t rank = rankOf(getInput());
  if (failed(verifyAxes(*this, getAxes(), rank)))
    return failure();
  if (!llvm::is_sorted(getAxes()))
    return emitOpError("needs its axes in ascending order");
  return verifyShape(*this, "result", getResult(),
                     extentsAt(shapeOf(getInput()), otherAxes(getAxes(), rank)));
}

static LogicalResult verifyLookup(Operation *op, Value table, Value indices, Value entries) {
  if (rankOf(table) == 0 || !cast<RankedTensorType>(table.getType()).hasStaticShape())
    return op->emitOpError() << "needs a table with static axes, but has "
                             << toString(shapeOf(table));
  Shape shape = shapeOf(indices);
  llvm::append_range(shape, llvm::drop_begin(shapeOf(table)));
  return verifyShape(op, "the tensor of entries", entries, shape);
}

LogicalResult GatherOp::verify() {
  return verifyLookup(*this, getTable(), getIndices(), getResult());
}

LogicalResult ScatterAddOp::verify() {
  return verifyLookup(*this, getResult(), getIndices(), getInput());
}

//===----------------------------------------------------------------------===//
// Control flow and differentiation
//===----------------------------------------------------------------------===//

LogicalResult ScanOp::verify() {
  if (getSequences().empty())
    return emitOpError("needs a sequence to give it a length");
  if (getNumResults() < getNumCarried())
    return emitOpError() << "carries " << getNumCarried() << " values, but has " << getNumResults()
                         << " results";
  if (getLengths() && failed(verifyShape(*this, "lengths", getLengths(), {Symbol::Rows})))
    return failure();
  Type counts = tensorType({Symbol::Rows}, IntegerType::get(getContext(), 64));
  if (std::optional<int64_t> ends = getEnds();
      ends && (getReverse() || getLengths() || *ends >= std::ssize(getInitial()) ||
               getInitial()[*ends].getType() != counts))
    return emitOpError(
        "needs `ends` to number a carried i64[rows], in a forward scan without `lengths`");
  ResultRange outputs = getResults().drop_front(getNumCarried());
  for (Value stacked : llvm::concat<Value>(getSequences(), outputs)) {
    if (rankOf(stacked) == 0)
      return emitOpError("needs a first axis on each sequence and output, but one is a scalar");
    if (Extent length = shapeOf(stacked).front(); length != getLength())
      return emitOpError() << "has length " << toString(getLength())
                           << ", but a sequence or output has length " << toString(length);
  }
  return verifyTypes(*this, "carried results", getResults().take_front(getNumCarried()),
                     getInitial().getTypes());
}

LogicalResult ScanOp::verifyRegions() {
  // The types that the body sees for carried values, followed by `stacked` ones.
  auto inBody = [&](ValueRange stacked) {
    SmallVector<Type> types(getInitial().getTypes());
    for (Value value : stacked)
      types.push_back(stepType(value.getType()));
    return types;
  };
  if (!isa<YieldOp>(getBody()->back()))
    return emitOpError("needs its body to end with prim.yield");
  return failure(failed(verifyTypes(*this, "body arguments", getBody()->getArguments(),
                                    inBody(getSequences()))) ||
                 failed(verifyTypes(&getBody()->back(), "values", getYielded(),
                                    inBody(getResults().drop_front(getNumCarried())))));
}

LogicalResult GradOp::verify() {
  return verifyTypes(*this, "results", getResults(), getInputs().getTypes());
}

} // namespace smallnn::prim

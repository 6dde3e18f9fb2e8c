#include "dialects/Kernel/KernelOps.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace smallnn::kernel {

using prim::Extent;

static DenseI64ArrayAttr encode(MLIRContext *context, ArrayRef<Extent> shape) {
  return DenseI64ArrayAttr::get(context,
                                llvm::map_to_vector(shape, [](Extent e) { return e.encoded(); }));
}

static prim::Shape decode(ArrayRef<int64_t> extents) { return {extents.begin(), extents.end()}; }

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

/// `(%r, %o) in [rows, 8] { ... }`
static ParseResult parseLoops(OpAsmParser &parser, DenseI64ArrayAttr &extents, Region &body) {
  SmallVector<OpAsmParser::Argument> variables;
  prim::Shape shape;
  if (parser.parseArgumentList(variables, AsmParser::Delimiter::Paren) ||
      parser.parseKeyword("in") || prim::parseShape(parser, shape))
    return failure();
  for (OpAsmParser::Argument &variable : variables)
    variable.type = parser.getBuilder().getIndexType();
  extents = encode(parser.getContext(), shape);
  return parser.parseRegion(body, variables);
}

static void printLoops(OpAsmPrinter &printer, Operation *, DenseI64ArrayAttr extents,
                       Region &body) {
  printer << '(' << ValueRange(body.getArguments()) << ") in " << prim::toString(decode(extents))
          << ' ';
  printer.printRegion(body, /*printEntryBlockArgs=*/false);
}

/// `[%r, %i + 4]`
static ParseResult parseIndices(OpAsmParser &parser, AffineMapAttr &map,
                                SmallVectorImpl<OpAsmParser::UnresolvedOperand> &indices) {
  Attribute parsed;
  NamedAttrList unused;
  if (parser.parseAffineMapOfSSAIds(indices, parsed, "map", unused))
    return failure();
  map = cast<AffineMapAttr>(parsed);
  return success();
}

static void printIndices(OpAsmPrinter &printer, Operation *, AffineMapAttr map,
                         ValueRange indices) {
  printer << '[';
  printer.printAffineMapOfSSAIds(map, indices);
  printer << ']';
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

static void addLoops(OpBuilder &builder, OperationState &state, ArrayRef<Extent> shape) {
  state.addAttribute("extents", encode(builder.getContext(), shape));
  Block &body = state.addRegion()->emplaceBlock();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    body.addArgument(builder.getIndexType(), state.location);
}

template <typename LoopsOp>
static LogicalResult verifyLoops(LoopsOp op) {
  int64_t rank = std::ssize(op.getExtents());
  if (op.getBody()->getNumArguments() != rank)
    return op.emitOpError() << "has " << op.getBody()->getNumArguments() << " variables for "
                            << rank << " axes";
  if (op.getLanes().has_value() != op.getLaneAxis().has_value() ||
      op.getLaneAxis().value_or(-1) >= rank || !llvm::isPowerOf2_64(op.getLanes().value_or(1)))
    return op.emitOpError() << "needs a power of two of lanes, along one of its " << rank
                            << " axes";
  return success();
}

void LoopOp::build(OpBuilder &builder, OperationState &state, Extent extent) {
  addLoops(builder, state, extent);
}

LoopOp LoopOp::of(Value variable) {
  auto argument = dyn_cast<BlockArgument>(variable);
  return argument ? dyn_cast<LoopOp>(argument.getOwner()->getParentOp()) : LoopOp();
}

LogicalResult LoopOp::verify() {
  if (getExtents().size() != 1 || getBody()->getNumArguments() != 1)
    return emitOpError("needs one variable and one axis");
  if (getBeyond() && !getLimit())
    return emitOpError("has no limit to run beyond");
  return success();
}

void NestOp::build(OpBuilder &builder, OperationState &state, ArrayRef<Extent> shape) {
  addLoops(builder, state, shape);
}

prim::Shape NestOp::getShape() { return decode(getExtents()); }

ReduceOp NestOp::getReduction() {
  auto reductions = getOps<ReduceOp>();
  return reductions.empty() ? ReduceOp() : *reductions.begin();
}

LogicalResult NestOp::verify() {
  if (failed(verifyLoops(*this)))
    return failure();
  if (llvm::range_size(getOps<ReduceOp>()) > 1)
    return emitOpError("holds more than one reduction");
  size_t loops = getExtents().size() + (getReduction() ? getReduction().getExtents().size() : 0);
  if (getThreads() && getThreads()->getRuns().asArrayRef().size() != loops)
    return emitOpError() << "needs a run for each of its " << loops << " loops";
  std::optional<ArrayRef<int64_t>> block = getBlock();
  if (!block)
    return success();
  if (block->size() != getExtents().size() || llvm::any_of(*block, [](int64_t n) { return n < 1; }))
    return emitOpError("needs a positive block size for each axis");
  if (getLanes() && (*block)[*getLaneAxis()] % *getLanes() != 0)
    return emitOpError() << "has a block of " << (*block)[*getLaneAxis()]
                         << ", which is not whole vectors of " << *getLanes();
  return success();
}

void ReduceOp::build(OpBuilder &builder, OperationState &state, Type type, prim::Combiner combiner,
                     ArrayRef<Extent> shape) {
  state.addTypes(type);
  state.addAttribute("operandSegmentSizes", builder.getDenseI32ArrayAttr({0, 0}));
  state.addAttribute("combiner", prim::CombinerAttr::get(builder.getContext(), combiner));
  addLoops(builder, state, shape);
}

prim::Shape ReduceOp::getShape() { return decode(getExtents()); }

Value ReduceOp::getYielded() { return cast<YieldOp>(getBody()->getTerminator()).getValue(); }

bool ReduceOp::isContraction() {
  return getCombiner() == prim::Combiner::Sum && getYielded().getDefiningOp<arith::MulFOp>();
}

LogicalResult ReduceOp::verify() {
  if (!getBody()->mightHaveTerminator() || getYielded().getType() != getType())
    return emitOpError() << "must yield " << getType();
  if (getInitial() && getLanes())
    return emitOpError("cannot spread an initial value over its lanes");
  return verifyLoops(*this);
}

//===----------------------------------------------------------------------===//
// Schedules and buffers
//===----------------------------------------------------------------------===//

StepsOp ScheduleOp::getSteps() { return *getOps<StepsOp>().begin(); }

LogicalResult ScheduleOp::verify() {
  if (!llvm::hasSingleElement(getOps<StepsOp>()))
    return emitOpError("needs exactly one kernel.steps");
  if (!TargetAttr::of(*this))
    return emitOpError() << "needs a " << TargetAttr::kModuleKey << " on its module";
  return success();
}

LogicalResult BufferOp::verify() {
  ArrayRef<Extent> shape = getType().getShape();
  std::optional<int64_t> axis = getInnerAxis();
  if (axis.value_or(-1) >= std::ssize(shape) || (getInnerSize() && !axis))
    return emitOpError() << "needs an inner axis below its rank of " << shape.size();
  if (getInnerSize() && shape[*axis].isStatic() && *getInnerSize() < shape[*axis].size())
    return emitOpError() << "has room for " << *getInnerSize() << " of its inner axis's "
                         << shape[*axis].size() << " elements";
  return success();
}

template <typename AccessOp>
static LogicalResult verifyAccess(AccessOp op) {
  size_t rank = op.getBuffer().getType().getShape().size();
  if (op.getMap().getNumResults() != rank)
    return op.emitOpError() << "has " << op.getMap().getNumResults() << " indices for " << rank
                            << " axes";
  return success();
}

LogicalResult LoadOp::verify() { return verifyAccess(*this); }
LogicalResult StoreOp::verify() { return verifyAccess(*this); }

} // namespace smallnn::kernel

#define GET_OP_CLASSES
#include "dialects/Kernel/KernelOps.cpp.inc"

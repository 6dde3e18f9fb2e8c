// What a model takes, owns and gives.

#include "compiler/Conversion/SnnToPrim/Lowering.h"

using namespace mlir;

namespace smallnn::snn {

static Lowered readDeclared(Lowering &b, FailureOr<prim::SlotOp> slot) {
  if (failed(slot))
    return failure();
  return read(b, *slot);
}

static Lowered input(Lowering &b, InputOp op) {
  return readDeclared(
      b, b.declarations.array(op, prim::Role::Input, op.getLabel(), *op.getDeclaredType()));
}

static Lowered output(Lowering &b, OutputOp op) {
  Value x = b.operands()[0];
  FailureOr<prim::SlotOp> slot =
      b.declarations.array(op, prim::Role::Output, op.getLabel(), x.getType());
  if (failed(slot))
    return failure();
  write(b, *slot, x);
  return x;
}

static Lowered parameter(Lowering &b, ParameterOp op) {
  return b.parameter(op.getLabel(), *op.getDeclaredType(),
                     op.getInit().value_or(Initializer::filling(0)), op.getFrozen());
}

static Lowered hyperparameter(Lowering &b, HyperparameterOp op) {
  return readDeclared(b, b.declarations.hyperparameter(op, op.getLabel(), op.getValue()));
}

static Lowered constant(Lowering &b, ConstantOp op) {
  const Literal *literal = b.literalOf(b.operands()[0]);
  if (!literal)
    return b.error() << "needs a number or a list";
  if (!op.getDeclaredType())
    return b.operands()[0];
  RankedTensorType type = *op.getDeclaredType();
  if (!type.hasStaticShape())
    return b.error() << "needs a fixed shape, but has " << spell(type)
                     << "; a scalar broadcasts to any shape";
  return materialize(b, op, *literal, type);
}

static FailureOr<prim::SlotOp> slotOf(Lowering &b, BufferOp op) {
  return b.declarations.buffer(op, op.getLabel(), *op.getDeclaredType(),
                               op.getInit().value_or(Initializer::filling(0)));
}

static LogicalResult assign(Lowering &b, AssignOp op) {
  auto written = dyn_cast<Value>(writtenOperands(op).front());
  auto buffer = written ? written.getDefiningOp<BufferOp>() : nullptr;
  if (!buffer)
    return b.error() << "needs its first operand to come from `buffer`";
  for (Operation *other : written.getUsers())
    if (isa<AssignOp>(other) && other->getOperand(0) == written && other->isBeforeInBlock(op))
      return b.error()
          .append("sets the buffer \"", buffer.getLabel(), "\" again")
          .attachNote(other->getLoc())
          .append("it is first set here");
  Value old = b.operands()[0];
  Lowered next = b.fit("a value", b.operands()[1], old, prim::shapeOf(old));
  if (failed(next))
    return failure();
  write(b, *slotOf(b, buffer), *next);
  return success();
}

static LogicalResult check(Lowering &b, CheckOp op) {
  Lowered condition = b.require(b.operands()[0], Domain::Bools);
  if (failed(condition))
    return failure();
  prim::Shape shape = prim::shapeOf(*condition);
  Value value =
      b.operands().size() > 1 ? b.operands()[1] : b.splat(0, prim::tensorType({}, b.getF32Type()));
  Lowered reported = b.fit("a value", value, value, shape);
  if (failed(reported))
    return failure();
  if (!op.getEntries() || llvm::is_contained(*op.getEntries(), b.entry))
    b.check(*condition, *reported, op.getLabel());
  return success();
}

static Lowered full(Lowering &b, FullOp op) {
  Value x = b.operands()[0];
  if (prim::rankOf(x) != 0)
    return b.error() << "needs a scalar, but got " << spellType(x) << "; `expand` takes any shape";
  Lowered converted = b.convertOperand(x, op.getDeclaredType()->getElementType());
  if (failed(converted))
    return failure();
  return b.broadcast(*converted, {}, prim::shapeOf(*op.getDeclaredType()));
}

static Lowered arange(Lowering &b, ArangeOp op) {
  RankedTensorType type = *op.getDeclaredType();
  if (type.getRank() != 1 || type.getElementType().isInteger(1))
    return b.error() << "needs one axis of f32, f64 or i64, but has " << spell(type);
  return positions(b, prim::shapeOf(type), 0, type.getElementType());
}

static Lowered extent(Lowering &b, ExtentOp op) {
  return b.countElements({*prim::symbolizeSymbol(op.getOf())}, b.getI64Type());
}

void addSurfaceRules(Rules &rules) {
  rules.add<InputOp>(input);
  rules.add<OutputOp>(output);
  rules.add<ParameterOp>(parameter);
  rules.add<BufferOp>([](Lowering &b, BufferOp op) { return readDeclared(b, slotOf(b, op)); });
  rules.add<AssignOp>(assign);
  rules.add<CheckOp>(check);
  rules.add<HyperparameterOp>(hyperparameter);
  rules.add<ConstantOp>(constant);
  rules.add<FullOp>(full);
  rules.add<ArangeOp>(arange);
  rules.add<ExtentOp>(extent);
}

} // namespace smallnn::snn

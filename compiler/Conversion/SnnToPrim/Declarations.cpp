#include "compiler/Conversion/SnnToPrim/Declarations.h"

#include "compiler/Conversion/SnnToPrim/Formulas.h"
#include "compiler/Conversion/SnnToPrim/Views.h"
#include "dialects/Snn/Limits.h"

#include <cmath>

using namespace mlir;

namespace smallnn::snn {

Declarations::Declarations(prim::Program &program, Location location) : program(program) {
  prim::Builder b = program.appendTo(prim::EntryKind::Initialize, location);
  Type counter = prim::tensorType({}, b.getI64Type());
  seed = program.addSlot(location, prim::Role::Seed, "seed", counter);
  step = program.addSlot(location, prim::Role::State, "step", counter);
  write(b, step, b.splat(0, counter));
}

FailureOr<prim::SlotOp> Declarations::declare(Operation *op, prim::Role role, StringRef label,
                                              Type type, FirstValue firstValue) {
  auto [position, isNew] = declared.try_emplace({role, label.str()}, op);
  auto &[owner, slot] = position->second;
  if (owner != op) {
    InFlightDiagnostic error = opError(op) << "declares the " << stringifyRole(role) << " \""
                                           << label << "\" again";
    if (role == prim::Role::Parameter)
      error << "; to share a weight, declare it once with `parameter` and pass it to `dense`";
    error.attachNote(owner->getLoc()) << "it is first declared here";
    return error;
  }
  if (!isNew)
    return slot;

  slot = program.addSlot(op->getLoc(), role, label, type);
  if (firstValue) {
    prim::Builder b = program.appendTo(prim::EntryKind::Initialize, op->getLoc());
    FailureOr<Value> value = firstValue(b);
    if (failed(value))
      return failure();
    write(b, slot, *value);
  }
  return slot;
}

FailureOr<prim::SlotOp> Declarations::array(Operation *op, prim::Role role, StringRef label,
                                            Type type) {
  prim::Shape shape = prim::shapeOf(type);
  for (prim::Extent symbol : {prim::Symbol::Rows, prim::Symbol::Time})
    if (llvm::count(shape, symbol) > 1)
      return opError(op) << "may have one axis of `" << prim::toString(symbol)
                         << "`, but its type is " << spell(type);
  return declare(op, role, label, type);
}

FailureOr<prim::SlotOp> Declarations::hyperparameter(Operation *op, StringRef label, double value) {
  Type type = prim::tensorType({}, Float64Type::get(op->getContext()));
  return declare(op, prim::Role::Hyperparameter, label, type,
                 [&](prim::Builder &b) { return b.splat(value, type); });
}

FailureOr<prim::SlotOp> Declarations::counter(Operation *op, StringRef label) {
  return declare(op, prim::Role::State, label, step.getType(),
                 [&](prim::Builder &b) { return b.splat(0, step.getType()); });
}

FailureOr<prim::SlotOp> Declarations::parameter(Operation *op, StringRef label,
                                                RankedTensorType type, const Initializer &init) {
  if (!isa<FloatType>(type.getElementType()) || !type.hasStaticShape())
    return opError(op) << "needs a float type of fixed shape, but has " << spell(type);
  return buffer(op, label, type, init);
}

FailureOr<prim::SlotOp> Declarations::buffer(Operation *op, StringRef label, RankedTensorType type,
                                             const Initializer &init) {
  if (!type.hasStaticShape())
    return opError(op) << "needs a fixed shape, but has " << spell(type);
  if (failed(checkLimits(op->getLoc(), prim::shapeOf(type))))
    return failure();
  return declare(op, prim::Role::Parameter, label, type,
                 [&](prim::Builder &b) { return initialValue(b, op, type, init); });
}

/// As in PyTorch, a weight is [outputs, inputs, window...].
static double fanOf(RankedTensorType weight, Initializer::Fan fan) {
  auto elements = static_cast<double>(weight.getNumElements());
  double inputs = elements / static_cast<double>(weight.getDimSize(0));
  double outputs = elements / static_cast<double>(weight.getDimSize(1));
  return fan == Initializer::Fan::In ? inputs : (inputs + outputs) / 2;
}

FailureOr<Value> Declarations::initialValue(prim::Builder &b, Operation *op, RankedTensorType type,
                                            const Initializer &init) {
  if (init.kind == Initializer::Kind::Literal)
    return materialize(b, op, init.literal, type);
  if (!isa<FloatType>(type.getElementType()))
    return opError(op) << "needs a float type for a random initialiser, but has " << spell(type);

  double spread = init.spread;
  if (init.fan != Initializer::Fan::None) {
    if (type.getRank() < 2)
      return opError(op) << "needs two or more axes for a Xavier or Kaiming initialiser, but has "
                         << spell(type);
    spread /= std::sqrt(fanOf(type, init.fan));
  }

  // No training step has a negative counter, so these draws are unrelated to dropout's.
  Value key = read(b, seed);
  Value counter = b.splat(-1, key.getType());
  auto uniform = [&]() -> Value {
    return prim::RandomOp::create(b, type, key, counter, nextStream++);
  };
  Value drawn = init.kind == Initializer::Kind::Uniform
                    ? b.add(b.mul(uniform(), 2 * spread), init.center - spread)
                    : b.add(b.mul(standardNormal(b, uniform), spread), init.center);
  if (!init.zeroRow)
    return drawn;
  Value row = positions(b, prim::shapeOf(type), 0, b.getI32Type());
  return b.select(b.compare(arith::CmpIPredicate::eq, row, static_cast<double>(*init.zeroRow)), 0.0,
                  drawn);
}

} // namespace smallnn::snn

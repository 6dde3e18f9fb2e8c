#include "compiler/Conversion/SnnToPrim/Ode/Equation.h"

#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;
using arith::CmpFPredicate;

namespace smallnn::snn::ode {

Value isFinite(prim::Builder &b, Value x) {
  return b.compare(CmpFPredicate::OLT, b.apply<math::AbsFOp>(x), kInfinity);
}

Value negate(prim::Builder &b, Value condition) { return b.apply<arith::XOrIOp>(condition, 1.0); }

Value alias(prim::Builder &b, Value x) { return prim::ReshapeOp::create(b, x.getType(), x); }

FailureOr<Equation> Equation::read(Lowering &b, OdeintOp op) {
  Equation equation(b, op);
  if (failed(equation.readStart(b.operands().drop_front())) ||
      failed(equation.readTimes(b.operands().front())))
    return failure();
  return equation;
}

LogicalResult Equation::readStart(ArrayRef<Value> operands) {
  FailureOr<Values> promoted = b.promote(operands);
  if (failed(promoted))
    return failure();
  start = *promoted;
  if (!op.getPerRow())
    return success();
  for (Value tensor : start) {
    if (prim::rankOf(tensor) == 0)
      return b.error() << "has `per_row`, but a state of " << spellType(tensor) << " has no rows";
    systems = {prim::shapeOf(start.front())[0]};
    if (prim::shapeOf(tensor)[0] != systems[0])
      return b.error() << "has `per_row`, but the first axes of " << spellType(start.front())
                       << " and " << spellType(tensor) << " differ";
  }
  return success();
}

LogicalResult Equation::readTimes(Value operand) {
  if (failed(b.require(operand)))
    return failure();
  prim::Shape shape = prim::shapeOf(operand);
  if (shape.size() != 1 || !shape[0].isStatic())
    return b.error() << "needs its times to have one axis, of fixed size, but got "
                     << spellType(operand);
  intervals = shape[0].size() - 1;
  Value times = b.convert(operand, b.getF64Type());
  origin = sliceAt(b, times, 0, 0);
  Value decreases = b.compare(CmpFPredicate::OLT, sliceAt(b, times, 0, intervals), origin);
  direction = b.select(decreases, b.splat(-1, origin.getType()), 1.0);
  distances = b.mul(b.sub(times, origin), direction);
  span = sliceAt(b, distances, 0, intervals);
  if (intervals == 0)
    return success();

  Value gaps = b.sub(b.slice(distances, 0, 1, intervals), b.slice(distances, 0, 0, intervals));
  b.check(both(b, b.compare(CmpFPredicate::OGT, gaps, 0.0), isFinite(b, gaps)),
          b.slice(times, 0, 1, intervals),
          "the times must be finite, and strictly increase or decrease: sort them and drop "
          "repeats. Time out of order");
  return success();
}

static bool hasRows(Value x) { return llvm::is_contained(prim::shapeOf(x), prim::Symbol::Rows); }

/// An op by which some slopes depend on other rows of `y`, or null. The gradient of a sum over the
/// rows keeps them apart.
static Operation *findRowCoupling(const State &y, const State &slopes) {
  SetVector<Operation *> dependents;
  for (Value tensor : y)
    getForwardSlice(tensor, &dependents);
  for (Operation *op : dependents) {
    if (!isa<prim::ReduceOp, prim::ContractOp>(op) || hasRows(op->getResult(0)) ||
        llvm::none_of(op->getOperands(), hasRows))
      continue;
    ForwardSliceOptions options([](Operation *user) { return !isa<prim::GradOp>(user); });
    options.inclusive = true;
    SetVector<Operation *> reached;
    getForwardSlice(op, &reached, options);
    if (llvm::any_of(slopes, [&](Value slope) { return reached.contains(slope.getDefiningOp()); }))
      return op;
  }
  return nullptr;
}

LogicalResult Equation::checkBody(Block::iterator first, const State &y, const State &slopes) {
  auto draws = [](prim::RandomOp) { return WalkResult::interrupt(); };
  for (Operation &primitive : llvm::make_range(first, b.getInsertionPoint()))
    if (primitive.walk(draws).wasInterrupted())
      return b.error() << "cannot draw random numbers in its body; draw them before it";
  if (Operation *coupling = op.getPerRow() ? findRowCoupling(y, slopes) : nullptr)
    return b.error()
        .append("has `per_row`, so the slope of a row cannot depend on other rows")
        .attachNote(coupling->getLoc())
        .append("this combines them");
  return success();
}

FailureOr<State> Equation::lowerBody(Value t, const State &y) {
  if (op.getPerRow()) {
    prim::Shape column(prim::rankOf(y.front()), 1);
    column[0] = systems[0];
    t = b.reshape(perSystem(t), column);
  }
  State own = mapStates([&](Value x) { return alias(b, x); }, y);
  Values arguments = {alias(b, t)};
  arguments.append(own);
  FailureOr<Values> slopes = b.lowerBody(*op.getBody(), arguments);
  if (failed(slopes) ||
      failed(checkBody(arguments[0].getDefiningOp()->getIterator(), own, *slopes)))
    return failure();
  if (slopes->size() != y.size())
    return b.error() << "needs one slope for each of its " << y.size() << " states, but yields "
                     << slopes->size();
  for (auto [slope, tensor] : llvm::zip_equal(*slopes, y)) {
    Lowered fitted = b.fit("a slope", slope, tensor, prim::shapeOf(tensor));
    if (failed(fitted))
      return failure();
    slope = *fitted;
  }
  return slopes;
}

State Equation::slope(Value t, const State &y) {
  if (!isSound)
    return y;
  FailureOr<State> slopes = lowerBody(t, y);
  isSound = succeeded(slopes);
  return slopes.value_or(y);
}

Value Equation::timeAt(Value distance) const { return b.add(b.mul(distance, direction), origin); }

Value Equation::timeBefore(Value distance) const {
  Value t = roundedTimeAt(distance);
  // This is 0.6 to 1.2 units in the last place, so it rounds to one.
  Value gap = b.mul(b.apply<math::AbsFOp>(t), 0.6 * epsilon());
  return b.sub(t, b.mul(gap, b.convert(direction, element())));
}

Value Equation::signedStep(Value distance) const {
  return b.convert(b.mul(distance, direction), element());
}

Value Equation::perSystem(double number) const {
  return b.splat(number, prim::tensorType(systems, b.getF64Type()));
}

State Equation::advance(const State &y, Value h, const State &slope) const {
  return mapStates([&](Value x, Value dx) { return b.add(x, b.mul(spread(h, dx), dx)); }, y, slope);
}

State Equation::select(Value condition, const State &ifTrue, const State &ifFalse) const {
  return mapStates([&](Value x, Value y) { return b.select(spread(condition, x), x, y); }, ifTrue,
                   ifFalse);
}

Value Equation::norm(const State &x) const {
  Value largest;
  for (Value tensor : x) {
    Value meanSquare = mean(b, b.mul(tensor, tensor), axesOf(tensor, std::ssize(systems)));
    largest = largest ? b.apply<arith::MaximumFOp>(largest, meanSquare) : meanSquare;
  }
  return b.apply<math::SqrtOp>(largest);
}

} // namespace smallnn::snn::ode

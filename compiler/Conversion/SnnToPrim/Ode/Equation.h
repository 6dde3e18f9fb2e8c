// The equation that an `odeint` states, and the arithmetic of its states.
#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_EQUATION_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_ODE_EQUATION_H

#include "compiler/Conversion/SnnToPrim/Lowering.h"

namespace smallnn::snn::ode {

/// One tensor for each `%y = %start`.
using State = Values;

/// Applies `f` to the matching tensors of some states.
State mapStates(auto f, const auto &first, const auto &...others) {
  State results;
  for (auto [index, tensor] : llvm::enumerate(first))
    results.push_back(f(tensor, others[index]...));
  return results;
}

mlir::Value isFinite(prim::Builder &b, mlir::Value x);
mlir::Value negate(prim::Builder &b, mlir::Value condition);
/// An equal value of its own, so that a gradient by it takes in no other use of `x`.
mlir::Value alias(prim::Builder &b, mlir::Value x);

/// An equation holds one system, or one at each place of its states' first axis. A time, a step or
/// a norm is a scalar, or has the shape `systems`.
///
/// Solvers count f64 time as a *distance*: from zero at the first save time, and always upwards.
class Equation {
public:
  using Value = mlir::Value;

  /// Checks the operands of the current op.
  static mlir::FailureOr<Equation> read(Lowering &b, OdeintOp op);

  /// Decomposes the body once more. After its first error it gives `y`, so a solver carries on, and
  /// the rule looks at `status` in the end.
  State slope(Value t, const State &y);
  mlir::LogicalResult status() const { return mlir::success(isSound); }
  bool dependsOnTime() { return !op.getBody()->getArgument(0).use_empty(); }

  mlir::Type element() const { return getElementTypeOrSelf(start.front()); }
  /// The gap between 1 and the next number of the states' type.
  double epsilon() const { return element().isF32() ? 0x1p-23 : 0x1p-52; }
  Value timeAt(Value distance) const;
  /// The same in the states' type, as the body takes it, and the number just before that.
  Value roundedTimeAt(Value distance) const { return b.convert(timeAt(distance), element()); }
  Value timeBefore(Value distance) const;
  /// How the time changes over a distance, in the states' type.
  Value signedStep(Value distance) const;

  /// The shape of one system's part of a tensor.
  prim::Shape ownShape(Value tensor) const {
    return prim::extentsAt(prim::shapeOf(tensor), axesOf(tensor, std::ssize(systems)));
  }
  Value perSystem(double number) const;
  Value perSystem(Value x) const { return b.broadcast(x, axesOf(x), systems); }
  /// Gives each element of `tensor` the value of its system.
  Value spread(Value x, Value tensor) const {
    return b.broadcast(x, axesOf(x), prim::shapeOf(tensor));
  }
  /// `y + h * slope`
  State advance(const State &y, Value h, const State &slope) const;
  State select(Value condition, const State &ifTrue, const State &ifFalse) const;
  /// The largest among the tensors' root mean squares.
  Value norm(const State &x) const;

  Lowering &b;
  OdeintOp op;
  State start;
  prim::Shape systems;
  /// One less than the number of save times.
  int64_t intervals = 0;
  /// The distance of each save time, and of the last.
  Value distances;
  Value span;

private:
  Equation(Lowering &b, OdeintOp op) : b(b), op(op) {}

  mlir::LogicalResult readStart(llvm::ArrayRef<Value> operands);
  mlir::LogicalResult readTimes(Value operand);
  mlir::FailureOr<State> lowerBody(Value t, const State &y);
  /// Looks at the primitives from `first` on, which are those of one evaluation at `y`.
  mlir::LogicalResult checkBody(mlir::Block::iterator first, const State &y, const State &slopes);

  Value origin;
  /// 1 or -1.
  Value direction;
  bool isSound = true;
};

} // namespace smallnn::snn::ode

#endif

#include "compiler/Conversion/SnnToPrim/Ode/LinearSolver.h"

#include "compiler/Conversion/SnnToPrim/Layer.h"
#include "compiler/Conversion/SnnToPrim/Ode/Equation.h"

using namespace mlir;

namespace smallnn::snn::ode {

Value identity(prim::Builder &b, int64_t size, Type element) {
  return b.convert(marksOf(b, positions(b, {size}, 0, b.getI32Type()), 1, size), element);
}

/// Sums along axis 1 or 2 of `[batch, m, n]` matrices, with a vector of weights for each.
static Value weigh(prim::Builder &b, Value matrices, int64_t axis, Value weights) {
  Type type = prim::tensorType(replaceAxis(prim::shapeOf(matrices), axis, {}),
                               getElementTypeOrSelf(matrices));
  return prim::ContractOp::create(b, type, matrices, Axes{0, 3 - axis, axis}, weights, Axes{0, 2});
}

/// Eliminates one column of `[A | 1]` after another. Gives the pivot rows, `[n, batch, 2n]`, which
/// make up `[U | L^-1 P]` with a unit diagonal in `U`. Rows are never swapped, only used up.
static Value eliminate(Lowering &b, Value matrices) {
  prim::Shape shape = prim::shapeOf(matrices);
  int64_t size = shape[1].size();
  Type element = getElementTypeOrSelf(matrices);
  Value units = identity(b, size, element);
  Loop loop = {.initial = {b.concat({matrices, expand(b, units, shape)}, 2)}, .sequences = {units}};
  auto step = [&](ArrayRef<Value> carried, ArrayRef<Value> unit) {
    Value rest = carried[0];
    prim::Shape wide = prim::shapeOf(rest);
    Value column = weigh(b, b.slice(rest, 2, 0, size), 2, expand(b, unit[0], {shape[0], size}));
    Value largest = positionOfExtreme(b, prim::Combiner::Max, b.apply<math::AbsFOp>(column), 1);
    Value isPivot = marksOf(b, largest, 1, size);
    Value pivot = pick(b, column, isPivot, 1);
    Value row = weigh(b, rest, 1, b.convert(isPivot, element));
    // The pivot row's own factor is exactly 1, so it becomes zeros.
    Value factors = b.div(column, b.unreduce(pivot, 1, prim::shapeOf(column)));
    return Values{b.sub(rest, b.mul(b.unreduce(factors, 2, wide), b.unreduce(row, 1, wide))),
                  b.mul(row, b.unreduce(b.div(1.0, pivot), 1, prim::shapeOf(row)))};
  };
  return loop.run(b, step)->back();
}

Value invert(Lowering &b, Value matrices) {
  prim::Shape shape = prim::shapeOf(matrices);
  int64_t size = shape[1].size();
  Loop backSubstitution = {
      .initial = {b.splat(0, matrices.getType())},
      .sequences = {eliminate(b, matrices), identity(b, size, getElementTypeOrSelf(matrices))},
      .reverse = true};
  auto step = [&](ArrayRef<Value> carried, ArrayRef<Value> steps) {
    // The rows that are not yet known are zeros.
    Value known = carried[0];
    Value row =
        b.sub(b.slice(steps[0], 1, size, size), weigh(b, known, 1, b.slice(steps[0], 1, 0, size)));
    return Values{b.add(known, b.mul(b.broadcast(steps[1], 1, shape), b.unreduce(row, 1, shape)))};
  };
  return backSubstitution.run(b, step)->front();
}

LinearSolver::LinearSolver(prim::Builder &b, Value matrices, Value inverses, int64_t refinements)
    : b(b), matrices(matrices), inverses(b.apply<prim::StopGradientOp>(inverses)),
      refinements(refinements) {}

Value LinearSolver::solve(Value vectors) const {
  Value solution = weigh(b, inverses, 2, vectors);
  for (int64_t round = 0; round < refinements; ++round) {
    Value residual = b.sub(vectors, weigh(b, matrices, 2, solution));
    solution = b.add(solution, weigh(b, inverses, 2, residual));
  }
  return solution;
}

Value LinearSolver::isRegular() const {
  // An infinite pivot leaves zeros in the inverse.
  return isFinite(b, b.reduce(prim::Combiner::Sum, b.mul(inverses, matrices), {1, 2}));
}

} // namespace smallnn::snn::ode

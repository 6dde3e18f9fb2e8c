#include "compiler/Conversion/SnnToPrim/Ode/Step.h"

#include "compiler/Conversion/SnnToPrim/Layer.h"
#include "compiler/Conversion/SnnToPrim/Ode/LinearSolver.h"

using namespace mlir;

namespace smallnn::snn::ode {

Point Point::first(Equation &equation, const Tableau &tableau) {
  Point point = {.distance = equation.perSystem(0), .y = equation.start};
  if (tableau.reusesLastStage())
    point.slope = equation.slope(equation.roundedTimeAt(point.distance), point.y);
  return point;
}

Point Point::carry(prim::ScanDraft &draft) const {
  auto add = [&](Value x) { return draft.addCarried(x); };
  return {add(distance), mapStates(add, y), mapStates(add, slope)};
}

Values Point::values() const {
  Values all = {distance};
  all.append(y);
  all.append(slope);
  return all;
}

Step::Step(Equation &equation, const Tableau &tableau, const Point &from, Value to, Value inverse)
    : end{.distance = to}, inverse(inverse), equation(equation), b(equation.b), tableau(tableau),
      from(from), h(equation.signedStep(b.sub(to, from.distance))) {
  if (tableau.isImplicit())
    takeImplicitStages();
  else
    takeExplicitStages();
  end.y = equation.advance(from.y, h, combine(tableau.solution));
  if (tableau.reusesLastStage())
    end.slope = stages.back();
}

Point Step::endOr(Value takes, const Point &other) const {
  return {b.select(takes, end.distance, other.distance), equation.select(takes, end.y, other.y),
          equation.select(takes, end.slope, other.slope)};
}

SmallVector<State> Step::polynomial() const {
  SmallVector<State> coefficients = {from.y};
  for (const Row &weights : tableau.dense)
    coefficients.push_back(change(weights));
  return coefficients;
}

State Step::combine(const Row &weights) const {
  State sum;
  for (auto [weight, stage] : llvm::zip(weights, stages)) {
    if (weight == 0)
      continue;
    State term = mapStates([&](Value k) { return b.mul(k, weight); }, stage);
    sum = sum.empty() ? term : mapStates([&](Value x, Value y) { return b.add(x, y); }, sum, term);
  }
  return sum;
}

State Step::change(const Row &weights) const {
  return mapStates([&](Value x) { return b.mul(equation.spread(h, x), x); }, combine(weights));
}

State Step::nextSlope() {
  double node = tableau.nodes[stages.size()];
  Value distance = node == 1
                       ? end.distance
                       : b.add(from.distance, b.mul(b.sub(end.distance, from.distance), node));
  // A slope that jumps at the end of a step must not count as an error of that step.
  Value t = node == 1 && tableau.isAdaptive() ? equation.timeBefore(distance)
                                              : equation.roundedTimeAt(distance);
  State direction = combine(tableau.stages[stages.size()]);
  return equation.slope(t, direction.empty() ? from.y : equation.advance(from.y, h, direction));
}

void Step::takeExplicitStages() {
  if (tableau.reusesLastStage())
    stages.push_back(from.slope);
  while (stages.size() < tableau.stages.size())
    stages.push_back(nextSlope());
  isSingular = b.convert(equation.perSystem(0), b.getI1Type());
}

/// Lays a state out as one vector for each system: `[systems, n]`, or `[1, n]`.
static Value pack(const Equation &equation, const State &state) {
  auto flatten = [&](Value x) {
    prim::Extent count = equation.systems.empty() ? 1 : equation.systems[0];
    return equation.b.reshape(x, {count, prim::staticElements(equation.ownShape(x))});
  };
  return equation.b.concat(mapStates(flatten, state), 1);
}

static State unpack(const Equation &equation, Value vectors) {
  State state;
  int64_t offset = 0;
  for (Value x : equation.start) {
    int64_t size = prim::staticElements(equation.ownShape(x));
    state.push_back(
        equation.b.reshape(equation.b.slice(vectors, 1, offset, size), prim::shapeOf(x)));
    offset += size;
  }
  return state;
}

/// For each of `inputs`, the `[systems, n, m]` derivatives of the packed `slope` by its m elements.
static Values jacobians(Equation &equation, Value slope, ArrayRef<State> inputs) {
  Lowering &b = equation.b;
  prim::Shape shape = prim::shapeOf(slope);
  Loop loop = {.sequences = {identity(b, shape[1].size(), equation.element())}};
  FailureOr<Values> rows = loop.run(b, [&](ArrayRef<Value>, ArrayRef<Value> unit) {
    Values variables;
    for (const State &input : inputs)
      variables.append(input);
    auto grad = prim::GradOp::create(b, b.mul(slope, expand(b, unit[0], shape)), variables);
    ResultRange gradients = grad.getResults();
    Values packed;
    for (const State &input : inputs) {
      packed.push_back(pack(equation, State(gradients.take_front(input.size()))));
      gradients = gradients.drop_front(input.size());
    }
    return packed;
  });
  return mapStates([&](Value x) { return moveAxis(b, x, 0, 1); }, *rows);
}

/// At most how often a result of `op` is differentiated: once by the optimizer, and by each `grad`.
static int64_t derivativeOrder(OdeintOp op) {
  int64_t order = 1;
  op->getParentOfType<ModelOp>().walk([&](GradOp grad) { order += !op->isAncestor(grad); });
  return order;
}

void Step::takeImplicitStages() {
  Value t = alias(b, equation.perSystem(equation.roundedTimeAt(from.distance)));
  State y = mapStates([&](Value x) { return alias(b, x); }, from.y);
  Value firstSlope = pack(equation, equation.slope(t, y));
  Values derivatives = jacobians(equation, firstSlope, {y, {t}});
  auto timesStep = [&](Value x) { return b.mul(equation.spread(h, x), x); };

  prim::Shape shape = prim::shapeOf(derivatives[0]);
  Value units = expand(b, identity(b, shape[1].size(), equation.element()), shape);
  Value matrix = b.sub(units, b.mul(timesStep(derivatives[0]), tableau.gamma));
  if (!inverse)
    inverse = invert(b, matrix);
  LinearSolver solver(b, matrix, inverse, derivativeOrder(equation.op));
  Value drift = timesStep(splitAxis(b, derivatives[1], 2, {}));

  for (auto [coupling, driftWeight] : llvm::zip_equal(tableau.couplings, tableau.drifts)) {
    Value source = stages.empty()
                       ? firstSlope
                       : b.add(pack(equation, nextSlope()), pack(equation, combine(coupling)));
    if (equation.dependsOnTime() && driftWeight != 0)
      source = b.add(source, b.mul(drift, driftWeight));
    stages.push_back(unpack(equation, solver.solve(b.mul(source, tableau.gamma))));
  }
  Value hasSlope = isFinite(b, b.reduce(prim::Combiner::Sum, firstSlope, 1));
  isSingular = b.reshape(both(b, hasSlope, negate(b, solver.isRegular())), equation.systems);
}

static StringRef describe(Failure failure) {
  switch (failure) {
  case Failure::BlowUp:
    return "the solution blows up or is NaN: check the equation and its start, end sooner, or "
           "take smaller steps";
  case Failure::Singular:
    return "the stiff solver's matrix is singular or not finite: make the slope differentiable "
           "here, or change the step size";
  case Failure::Underflow:
    return "the step size underflows: the slope jumps or is unbounded here; smooth it, loosen "
           "`rtol` and `atol`, or set `min_step`";
  case Failure::Tolerance:
    return "the tolerance is finer than the state's precision: raise `rtol` and `atol`, or use "
           "f64 in place of f32";
  case Failure::TooManySteps:
    return "the solver needs too many steps: try the `stiff` method, larger steps or tolerances, "
           "or a higher `max_steps`";
  }
  llvm_unreachable("every failure is described above");
}

void check(const Equation &equation, Failure failure, Value holds, Value distance) {
  equation.b.check(holds, equation.spread(equation.timeAt(distance), holds),
                   describe(failure) + ". Time reached");
}

} // namespace smallnn::snn::ode

// Solves differential equations. Unless the save times are the steps, a solver first plans its
// steps, and then replays them in a scan. Only the replay is differentiated, so no gradient meets
// the control or a rejected step.

#include "compiler/Conversion/SnnToPrim/Ode/Control.h"

using namespace mlir;
using arith::CmpFPredicate;

namespace smallnn::snn::ode {

/// Checks a step whose error nothing has estimated.
static void checkFixedStep(const Equation &equation, const Tableau &tableau, const Step &step,
                           Value from) {
  if (tableau.isImplicit())
    check(equation, Failure::Singular, negate(equation.b, step.isSingular), from);
  for (Value y : step.end.y)
    check(equation, Failure::BlowUp, isFinite(equation.b, y), from);
}

/// Steps from each save time to the next.
static State solveOnGrid(Equation &equation, const Tableau &tableau) {
  Lowering &b = equation.b;
  int64_t intervals = equation.intervals;
  Lowering::InScan scan(b, intervals);
  auto distancesFrom = [&](int64_t first) {
    return scan.draft.addSequence(scan.outside.slice(equation.distances, 0, first, intervals));
  };
  Point point = {distancesFrom(0),
                 mapStates([&](Value x) { return scan.draft.addCarried(x); }, equation.start)};
  Step step(equation, tableau, point, distancesFrom(1));
  checkFixedStep(equation, tableau, step, point.distance);

  Values yielded = step.end.y;
  yielded.append(step.end.y);
  ResultRange results = scan.draft.create(scan.outside, yielded, /*reverse=*/false).getResults();
  auto prepend = [&](Value start, Value later) {
    return scan.outside.concat({insertAxis(scan.outside, start, 0), later}, 0);
  };
  return mapStates(prepend, equation.start, results.drop_front(point.y.size()));
}

/// `[saves, terms, systems...]`: the powers of each save time's fraction of a step, or zeros if it
/// lies outside.
static Value powersWithin(const Equation &equation, Value from, Value to, int64_t terms) {
  Lowering &b = equation.b;
  prim::Shape shape = prim::shapeOf(equation.distances);
  shape.append(equation.systems);
  auto forSaves = [&](Value x) { return expand(b, x, shape); };
  Value saves = b.broadcast(equation.distances, 0, shape);
  Value isWithin = both(b, b.compare(CmpFPredicate::OGT, saves, forSaves(from)),
                        b.compare(CmpFPredicate::OLE, saves, forSaves(to)));
  Value scale = b.select(b.compare(CmpFPredicate::OGT, to, from), b.div(1.0, b.sub(to, from)), 0.0);
  Value fraction = b.mul(b.sub(saves, forSaves(from)), forSaves(scale));
  fraction = b.convert(b.select(isWithin, fraction, 0.0), equation.element());

  shape.insert(shape.begin() + 1, terms);
  Value powers = b.unreduce(b.convert(isWithin, equation.element()), 1, shape);
  Value exponents = positions(b, shape, 1, equation.element());
  for (int64_t power : llvm::seq<int64_t>(1, terms)) {
    Value hasFactor = b.compare(CmpFPredicate::OGE, exponents, static_cast<double>(power));
    powers = b.mul(powers, b.select(hasFactor, b.unreduce(fraction, 1, shape), 1.0));
  }
  return powers;
}

/// Adds the solution at the save times that a step passes to `saved`.
static State addDenseOutput(const Equation &equation, const Step &step, Value from,
                            const State &saved) {
  Lowering &b = equation.b;
  SmallVector<State> polynomial = step.polynomial();
  Value powers = powersWithin(equation, from, step.end.distance, std::ssize(polynomial));
  State sums;
  for (auto [index, sum] : llvm::enumerate(saved)) {
    Values terms = llvm::map_to_vector<3>(
        polynomial, [&](const State &term) { return insertAxis(b, term[index], 0); });
    Axes termAxes = axesOf(sum);
    termAxes[0] = prim::rankOf(sum);
    Axes powerAxes = {0, termAxes[0], 1};
    powerAxes.truncate(prim::rankOf(powers));
    sums.push_back(b.add(sum, prim::ContractOp::create(b, sum.getType(), powers, powerAxes,
                                                       b.concat(terms, 0), termAxes)
                                  .getResult()));
  }
  return sums;
}

static State replay(Equation &equation, const Tableau &tableau, const Point &first,
                    const Plan &plan) {
  Lowering &b = equation.b;
  State saved = mapStates(
      [&](Value start) {
        return padWith(b, insertAxis(b, start, 0), 0, 0, equation.intervals, 0.0);
      },
      equation.start);

  Lowering::InScan scan(b, prim::Symbol::Tape);
  saved = mapStates([&](Value x) { return scan.draft.addCarried(x); }, saved);
  Point point = first.carry(scan.draft);
  Value to = scan.draft.addSequence(plan.ends);
  Value moves = b.compare(CmpFPredicate::OGT, to, point.distance);

  // A system that does not move takes a step of zero from the start, whose derivatives the gradient
  // needs anyway. Anywhere else they might be infinite, and zero times that is NaN.
  Point from = {b.select(moves, point.distance, 0.0), equation.select(moves, point.y, first.y),
                point.slope};
  Step step(equation, tableau, from, b.select(moves, to, 0.0),
            plan.inverses ? scan.draft.addSequence(plan.inverses) : Value());
  if (equation.op.getStepSizeAttr())
    checkFixedStep(equation, tableau, step, from.distance);

  Values yielded = addDenseOutput(equation, step, from.distance, saved);
  yielded.append(step.endOr(moves, point).values());
  auto loop = scan.draft.create(scan.outside, yielded, /*reverse=*/false, plan.lengths);
  return State(loop.getResults().take_front(saved.size()));
}

/// The time of a step grows as the cube of a system's size.
static LogicalResult checkFitsStiffSolver(const Equation &equation) {
  constexpr int64_t kMaxUnknowns = 256;
  int64_t unknowns = 0;
  for (Value start : equation.start) {
    prim::Shape own = equation.ownShape(start);
    if (!llvm::all_of(own, [](prim::Extent extent) { return extent.isStatic(); }))
      return equation.b.error() << "needs systems of fixed size for `stiff`, but has a state of "
                                << spellType(start)
                                << "; with `per_row = true`, its first axis counts the systems";
    unknowns += prim::staticElements(own);
  }
  if (unknowns > kMaxUnknowns)
    return equation.b.error() << "has a system of " << unknowns
                              << " unknowns, but the limit for `stiff` is " << kMaxUnknowns;
  return success();
}

static FailureOr<State> solve(Equation &equation, const Tableau &tableau) {
  if (equation.intervals == 0) {
    // The body is still checked, and its parameters declared.
    equation.slope(equation.roundedTimeAt(equation.perSystem(0)), equation.start);
    return mapStates([&](Value x) { return insertAxis(equation.b, x, 0); }, equation.start);
  }
  bool hasStepSize = equation.op.getStepSize().has_value();
  if (!hasStepSize && !tableau.isAdaptive())
    return solveOnGrid(equation, tableau);

  Point first = Point::first(equation, tableau);
  FailureOr<Plan> plan =
      hasStepSize ? planFixedSteps(equation) : planAdaptiveSteps(equation, tableau, first);
  if (failed(plan))
    return failure();
  return replay(equation, tableau, first, *plan);
}

static FailureOr<Values> odeint(Lowering &b, OdeintOp op) {
  Tableau tableau = tableauOf(op.getMethod());
  FailureOr<Equation> equation = Equation::read(b, op);
  if (failed(equation) || (tableau.isImplicit() && failed(checkFitsStiffSolver(*equation))))
    return failure();
  FailureOr<State> solution = solve(*equation, tableau);
  if (failed(equation->status()))
    return failure();
  return solution;
}

} // namespace smallnn::snn::ode

void smallnn::snn::addOdeRules(Rules &rules) { rules.add<OdeintOp>(ode::odeint); }

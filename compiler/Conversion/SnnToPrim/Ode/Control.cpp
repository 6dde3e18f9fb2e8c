#include "compiler/Conversion/SnnToPrim/Ode/Control.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace smallnn::snn::ode {

static Value isLess(prim::Builder &b, Operand x, Operand y) {
  return b.compare(CmpFPredicate::OLT, x, y);
}

// These keep `x` if either is NaN.
static Value atMost(prim::Builder &b, Value x, Operand high) {
  return b.select(isLess(b, high, x), high, x);
}
static Value atLeast(prim::Builder &b, Value x, Operand low) {
  return b.select(isLess(b, x, low), low, x);
}

/// An f64 setting, checked to be above zero, or zero too.
static Lowered readSetting(Lowering &b, StringRef key, Attribute written, bool mayBeZero) {
  Lowered value = b.scalarSetting(key, written, b.getF64Type());
  if (failed(value))
    return failure();
  std::string rule = ("`" + key + "` to be " + (mayBeZero ? "0 or more" : "above 0")).str();
  if (auto number = dyn_cast<FloatAttr>(written)) {
    if (number.getValueAsDouble() < (mayBeZero ? 0 : kAboveZero))
      return b.error() << "needs " << rule;
  } else {
    b.check(b.compare(mayBeZero ? CmpFPredicate::OGE : CmpFPredicate::OGT, *value, 0.0), *value,
            "`odeint` needs " + rule);
  }
  return value;
}

static Value tapeLength(prim::Builder &b, Type element) {
  return b.countElements({prim::Symbol::Tape}, element);
}

static Value forRows(prim::Builder &b, Value x) {
  return b.broadcast(x, axesOf(x), {prim::Symbol::Rows});
}

/// `isFull` must be false for a solver that has failed, or the tape would grow without end.
static void growTapeIf(prim::Builder &b, Value isFull) {
  Value holds = negate(b, isFull);
  prim::CheckOp::create(b, holds, holds, "the solver's tape is full").setGrowsTape(true);
}

FailureOr<Plan> planFixedSteps(Equation &equation) {
  Lowering &b = equation.b;
  Lowered size = readSetting(b, "step_size", equation.op.getStepSizeAttr(), /*mayBeZero=*/false);
  if (failed(size))
    return failure();
  Value count = atLeast(b, b.apply<math::CeilOp>(b.div(equation.span, *size)), 1.0);
  auto limit = static_cast<double>(equation.op.getMaxSteps());
  Value isAllowed = b.compare(CmpFPredicate::OLE, count, limit);
  check(equation, Failure::TooManySteps, isAllowed, b.mul(*size, limit));
  Value tape = tapeLength(b, b.getF64Type());
  growTapeIf(b, both(b, isAllowed, isLess(b, tape, count)));

  Value number = b.add(positions(b, {prim::Symbol::Tape}, 0, b.getF64Type()), 1.0);
  Value ends = b.select(isLess(b, number, count), b.mul(number, *size),
                        b.select(isLess(b, count, number), 0.0, equation.span));
  prim::Shape shape = {prim::Symbol::Tape};
  shape.append(equation.systems);
  return Plan{.ends = b.broadcast(b.apply<prim::StopGradientOp>(ends), 0, shape),
              .lengths = forRows(
                  b, b.convert(b.select(isLess(b, count, tape), count, tape), b.getI64Type()))};
}

namespace {

/// The control of torchdiffeq, for each system by itself.
class Controller {
public:
  Controller(Equation &equation, const Tableau &tableau)
      : equation(equation), b(equation.b), op(equation.op), tableau(tableau) {}

  LogicalResult readSettings();
  Plan run(const Point &first);

private:
  /// What the search for steps carries, besides a point.
  struct Progress {
    /// The size of the next attempt.
    Value size;
    /// A `Failure` as an f64, or 0.
    Value failure;
  };

  /// The f64 norm of `x`, in units of the tolerance for a state of the size of `magnitude`.
  Value measure(const State &x, const State &magnitude);
  Value measure(const State &x) { return measure(x, x); }
  Value clampSize(Value size);
  Value estimateFirstSize(const Point &first);
  Value nextSize(Value size, Value errorRatio);
  Value isRunning(const Point &point, const Progress &progress);
  /// Tries one step, and moves on if it is accepted. Gives its end, and any inverse, for the plan.
  Values attempt(Point &point, Progress &progress, Value isLastAllowed);
  void report(Value failure, const Point &last);

  Equation &equation;
  Lowering &b;
  OdeintOp op;
  const Tableau &tableau;
  /// Scalars. The sizes are null if they are not set.
  Value rtol, atol, firstSize, minSize, maxSize;
};

} // namespace

static double codeOf(Failure failure) { return llvm::to_underlying(failure); }

LogicalResult Controller::readSettings() {
  for (auto [value, key, written, mayBeZero] :
       {std::tuple(&rtol, "rtol", op.getRtol(), true),
        std::tuple(&atol, "atol", op.getAtol(), true),
        std::tuple(&firstSize, "first_step", op.getFirstStepAttr(), false),
        std::tuple(&minSize, "min_step", op.getMinStepAttr(), true),
        std::tuple(&maxSize, "max_step", op.getMaxStepAttr(), false)}) {
    Lowered setting = written ? readSetting(b, key, written, mayBeZero) : Value();
    if (failed(setting))
      return failure();
    *value = *setting;
  }
  return success();
}

Value Controller::measure(const State &x, const State &magnitude) {
  // An element that stays at zero meets a tolerance of zero.
  double tiny = equation.element().isF32() ? std::numeric_limits<float>::min()
                                           : std::numeric_limits<double>::min();
  Value floor = b.convert(atLeast(b, atol, tiny), equation.element());
  Value factor = b.convert(rtol, equation.element());
  auto scale = [&](Value x, Value size) {
    return b.div(x, b.add(b.mul(b.apply<math::AbsFOp>(size), factor), floor));
  };
  return b.convert(equation.norm(mapStates(scale, x, magnitude)), b.getF64Type());
}

Value Controller::clampSize(Value size) {
  if (minSize)
    size = b.select(b.compare(CmpFPredicate::OGT, size, minSize), size, minSize);
  return maxSize ? atMost(b, size, maxSize) : size;
}

// Hairer, Nørsett and Wanner's estimate, from the slope and from how one Euler step changes it.
Value Controller::estimateFirstSize(const Point &first) {
  const State &y = first.y;
  State slope =
      first.slope.empty() ? equation.slope(equation.roundedTimeAt(first.distance), y) : first.slope;
  Value height = measure(y);
  Value speed = measure(slope, y);
  Value probe = b.select(either(b, isLess(b, height, 1e-5), isLess(b, speed, 1e-5)), 1e-6,
                         b.div(b.mul(height, 0.01), speed));
  State later = equation.slope(equation.roundedTimeAt(probe),
                               equation.advance(y, equation.signedStep(probe), slope));
  State turn = mapStates([&](Value to, Value from) { return b.sub(to, from); }, later, slope);
  Value rate = atLeast(b, speed, b.div(measure(turn, y), probe));
  Value size =
      b.select(b.compare(CmpFPredicate::OLE, rate, 1e-15), atLeast(b, b.mul(probe, 1e-3), 1e-6),
               b.apply<math::PowFOp>(b.div(0.01, rate), 1.0 / tableau.order));
  // The rate is infinite where a tolerance is zero, or the probe has left the slope's domain.
  return b.select(isLess(b, 0.0, size), atMost(b, size, b.mul(probe, 100.0)),
                  atLeast(b, probe, 1e-6));
}

Value Controller::nextSize(Value size, Value errorRatio) {
  Value factor = b.mul(b.apply<math::PowFOp>(errorRatio, -1.0 / tableau.order), op.getSafety());
  Value least = b.select(isLess(b, errorRatio, 1.0), equation.perSystem(1), op.getDfactor());
  // A ratio of NaN gives the least factor.
  factor = b.select(isLess(b, least, factor), factor, least);
  return clampSize(b.mul(size, atMost(b, factor, op.getIfactor())));
}

Value Controller::isRunning(const Point &point, const Progress &progress) {
  return both(b, isLess(b, point.distance, equation.span), isLess(b, progress.failure, 1.0));
}

Values Controller::attempt(Point &point, Progress &progress, Value isLastAllowed) {
  Value runs = isRunning(point, progress);
  Value to = b.add(point.distance, progress.size);
  Value size = progress.size;
  // torchdiffeq steps past the end, where the slope may not be defined.
  if (op.getPerRow() || tableau.isImplicit()) {
    to = atMost(b, to, equation.span);
    size = atMost(b, size, b.sub(equation.span, point.distance));
  }
  Step step(equation, tableau, point, to);
  auto larger = [&](Value x, Value y) {
    return b.apply<arith::MaximumFOp>(b.apply<math::AbsFOp>(x), b.apply<math::AbsFOp>(y));
  };
  Value errorRatio = measure(step.error(), mapStates(larger, point.y, step.end.y));
  Value passes = b.compare(CmpFPredicate::OLE, errorRatio, 1.0);
  if (minSize)
    passes = either(b, passes, b.compare(CmpFPredicate::OLE, size, minSize));
  Value accepts = both(b, runs, passes);
  point = step.endOr(accepts, point);
  progress.size = b.select(runs, nextSize(size, errorRatio), progress.size);

  // Each verdict overrides those before it.
  Value failure = equation.perSystem(0);
  auto failIf = [&](Value condition, Operand code) {
    failure = b.select(condition, code, failure);
  };
  Value goesOn = isLess(b, point.distance, equation.span);
  Value isStuck =
      both(b, goesOn, negate(b, isLess(b, point.distance, b.add(point.distance, progress.size))));
  Value breakdown = b.select(step.isSingular, equation.perSystem(codeOf(Failure::Singular)),
                             codeOf(Failure::BlowUp));
  Value precision = measure(point.y);
  failIf(both(b, goesOn, isLastAllowed), codeOf(Failure::TooManySteps));
  failIf(isStuck, b.select(isFinite(b, errorRatio), codeOf(Failure::Underflow), breakdown));
  failIf(isNan(b, precision), breakdown);
  // Rounding the state would exceed the tolerance by itself.
  failIf(isLess(b, 2 / equation.epsilon(), precision), codeOf(Failure::Tolerance));
  progress.failure = b.select(runs, failure, progress.failure);

  Values entries = {b.select(accepts, to, 0.0)};
  if (step.inverse)
    entries.push_back(b.select(equation.spread(accepts, step.inverse), step.inverse, 0.0));
  return entries;
}

void Controller::report(Value failure, const Point &last) {
  // On the way to a pole, the step underflows long before the state overflows.
  constexpr double kRunaway = 1e6;
  Value hasRunAway =
      isLess(b, b.mul(b.add(equation.norm(equation.start), 1.0), kRunaway), equation.norm(last.y));
  Value underflows = b.compare(CmpFPredicate::OEQ, failure, codeOf(Failure::Underflow));
  failure = b.select(both(b, underflows, hasRunAway), codeOf(Failure::BlowUp), failure);
  for (Failure kind : llvm::enum_seq_inclusive(Failure::BlowUp, Failure::TooManySteps,
                                               llvm::force_iteration_on_noniterable_enum))
    if (kind != Failure::Singular || tableau.isImplicit())
      check(equation, kind, b.compare(CmpFPredicate::UNE, failure, codeOf(kind)), last.distance);
  growTapeIf(b, isRunning(last, {.failure = failure}));
}

Plan Controller::run(const Point &first) {
  Value size = clampSize(firstSize ? equation.perSystem(firstSize) : estimateFirstSize(first));
  prim::ScanOp search;
  {
    Lowering::InScan scan(b, prim::Symbol::Tape);
    Value lengths =
        scan.draft.addCarried(forRows(scan.outside, tapeLength(scan.outside, b.getI64Type())));
    Progress progress = {.failure = scan.draft.addCarried(first.distance)};
    progress.size = scan.draft.addCarried(size);
    Point point = first.carry(scan.draft);

    Value attempts = plus(b, scan.position(), 1.0);
    Values entries =
        attempt(point, progress,
                b.compare(CmpIPredicate::sge, attempts, static_cast<double>(op.getMaxSteps())));
    Value runs = isRunning(point, progress);
    if (equation.systems != prim::Shape{prim::Symbol::Rows})
      runs = reduceAny(b, prim::Combiner::Max, runs, axesOf(runs));
    lengths = b.select(forRows(b, runs), lengths, b.apply<arith::MinSIOp>(lengths, attempts));

    Values yielded = {lengths, progress.failure, progress.size};
    yielded.append(point.values());
    yielded.append(entries);
    search = scan.draft.create(scan.outside, yielded, /*reverse=*/false);
    search.setEnds(0);
  }
  ResultRange results = search.getResults();
  report(results[1], {.distance = results[3], .y = State(results.slice(4, first.y.size()))});
  ResultRange tapes = results.drop_front(search.getNumCarried());
  return {.ends = b.apply<prim::StopGradientOp>(tapes[0]),
          .inverses = tableau.isImplicit() ? tapes[1] : Value(),
          .lengths = results[0]};
}

FailureOr<Plan> planAdaptiveSteps(Equation &equation, const Tableau &tableau, const Point &first) {
  Controller controller(equation, tableau);
  if (failed(controller.readSettings()))
    return failure();
  return controller.run(first);
}

} // namespace smallnn::snn::ode

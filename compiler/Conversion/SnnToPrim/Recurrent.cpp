// Recurrent layers and their cells, with PyTorch's meaning and names.

#include "compiler/Conversion/SnnToPrim/Layer.h"

#include "dialects/Snn/Limits.h"

using namespace mlir;

namespace smallnn::snn {
namespace {

enum class Kind : uint8_t { Lstm, Gru, Tanh, Relu };

/// One layer in one direction. Its state is `h`, and for an LSTM also `c`.
struct Cell {
  Values step(Lowering &b, Value x, ArrayRef<Value> state) const;

  Kind kind;
  Value inputWeight;
  Value stateWeight;
  // These may be null.
  Value inputBias;
  Value stateBias;
  Value projection;
};

/// What a layer and a lone cell share: the sizes, the parameters and the first state.
class Recurrence {
public:
  template <typename Op>
  Recurrence(Lowering &b, Op op, Value x)
      : b(b), weights(b, op, x), element(getElementTypeOrSelf(x)), kind(kindOf(op)),
        hasBias(op.getBias()), isNamed(op.getLabel().has_value()), features(op.getFeatures()),
        passed(op.getWeights()), firstState({op.getHAttr()}) {
    if constexpr (requires { op.getCAttr(); })
      firstState.push_back(op.getCAttr());
    if constexpr (requires { op.getProjSize(); })
      projected = op.getProjSize();
  }

  /// Finds the state's size, and checks that there are parameters for so many cells.
  LogicalResult prepare(int64_t cells);
  /// The next cell in PyTorch's order. `suffix` ends the names of its parameters.
  FailureOr<Cell> nextCell(prim::Extent inputs, const std::string &suffix);
  /// Each part of the state, with `leading` axes before its features.
  FailureOr<Values> initialState(ArrayRef<prim::Extent> leading);

private:
  template <typename Op>
  static Kind kindOf(Op op) {
    if constexpr (requires { op.getNonlinearity(); })
      return op.getNonlinearity() == "tanh" ? Kind::Tanh : Kind::Relu;
    return llvm::is_one_of<Op, LstmOp, LstmCellOp>::value ? Kind::Lstm : Kind::Gru;
  }
  int64_t gates() const { return kind == Kind::Lstm ? 4 : kind == Kind::Gru ? 3 : 1; }
  int64_t outputs() const { return projected.value_or(*features); }

  Lowering &b;
  Weights weights;
  Type element;
  Kind kind;
  bool hasBias;
  bool isNamed;
  std::optional<int64_t> features;
  std::optional<int64_t> projected;
  std::optional<ArrayAttr> passed;
  size_t nextPassed = 0;
  SmallVector<Attribute, 2> firstState;
};

} // namespace

/// Splits the last axis into `count` equal parts.
static Values splitGates(Lowering &b, Value x, int64_t count) {
  int64_t size = prim::shapeOf(x).back().size() / count;
  return llvm::map_to_vector<3>(llvm::seq(count), [&](int64_t gate) {
    return b.slice(x, prim::rankOf(x) - 1, gate * size, size);
  });
}

Values Cell::step(Lowering &b, Value x, ArrayRef<Value> state) const {
  auto sigmoid = [&](Value z) { return b.apply<prim::SigmoidOp>(z); };
  auto tanh = [&](Value z) { return b.apply<math::TanhOp>(z); };
  Value fromInput = affine(b, x, inputWeight, inputBias);
  Value fromState = affine(b, state[0], stateWeight, stateBias);
  if (kind == Kind::Gru) {
    Values input = splitGates(b, fromInput, 3);
    Values hidden = splitGates(b, fromState, 3);
    Value reset = sigmoid(b.add(input[0], hidden[0]));
    Value update = sigmoid(b.add(input[1], hidden[1]));
    Value fresh = tanh(b.add(input[2], b.mul(reset, hidden[2])));
    return {b.add(fresh, b.mul(update, b.sub(state[0], fresh)))};
  }

  Value sum = b.add(fromInput, fromState);
  if (kind != Kind::Lstm)
    return {kind == Kind::Tanh ? tanh(sum) : relu(b, sum)};
  Values gate = splitGates(b, sum, 4);
  Value kept = b.mul(sigmoid(gate[1]), state[1]);
  Value memory = b.add(kept, b.mul(sigmoid(gate[0]), tanh(gate[2])));
  Value output = b.mul(sigmoid(gate[3]), tanh(memory));
  return {projection ? affine(b, output, projection, {}) : output, memory};
}

LogicalResult Recurrence::prepare(int64_t cells) {
  if (passed ? isNamed || features : !isNamed || !features)
    return b.error() << "needs either a name with `features`, or `weights`";
  if (std::cmp_greater(cells, kMaxOperands))
    return b.error() << "has " << cells << " cells, but the limit is " << kMaxOperands;
  if (!passed)
    return success();
  int64_t expected = cells * (2 + (hasBias ? 2 : 0) + (projected ? 1 : 0));
  if (std::ssize(*passed) != expected)
    return b.error() << "needs " << expected << " `weights`, but has " << passed->size();
  Value first = b.setting((*passed)[0]);
  if (failed(b.resolveStaticAxis(first, 0)))
    return failure();
  features = llvm::divideCeilSigned(prim::shapeOf(first)[0].size(), gates());
  return success();
}

FailureOr<Cell> Recurrence::nextCell(prim::Extent inputs, const std::string &suffix) {
  auto next = [&](const char *key, ArrayRef<prim::Extent> shape) {
    return weights.get(key + suffix, passed ? (*passed)[nextPassed++] : Attribute(), shape,
                       Initializer::uniformFor(*features));
  };
  int64_t width = gates() * *features;
  Cell cell = {.kind = kind,
               .inputWeight = next("weight_ih", {width, inputs}),
               .stateWeight = next("weight_hh", {width, outputs()}),
               .inputBias = hasBias ? next("bias_ih", {width}) : Value(),
               .stateBias = hasBias ? next("bias_hh", {width}) : Value(),
               .projection = projected ? next("weight_hr", {outputs(), *features}) : Value()};
  if (failed(weights.status()))
    return failure();
  // Only a GRU needs them apart. As one, they are added once and their gradient is summed once.
  if (hasBias && kind != Kind::Gru)
    cell.inputBias = b.add(cell.inputBias, std::exchange(cell.stateBias, {}));
  return cell;
}

FailureOr<Values> Recurrence::initialState(ArrayRef<prim::Extent> leading) {
  Values state;
  for (auto [part, setting] : llvm::enumerate(firstState)) {
    prim::Shape shape(leading);
    shape.push_back(part == 0 ? outputs() : *features);
    state.push_back(setting ? weights.passed(part == 0 ? "h" : "c", setting, shape)
                            : b.splat(0, prim::tensorType(shape, element)));
  }
  if (failed(weights.status()))
    return failure();
  return state;
}

template <typename Op>
static FailureOr<Values> loneCell(Lowering &b, Op op) {
  Lowered x = b.require(b.operands()[0]);
  if (failed(x) || failed(b.resolveStaticAxis(*x, -1)))
    return failure();
  prim::Shape shape = prim::shapeOf(*x);
  Recurrence recurrence(b, op, *x);
  if (failed(recurrence.prepare(1)))
    return failure();
  FailureOr<Cell> cell = recurrence.nextCell(shape.pop_back_val(), "");
  if (failed(cell))
    return failure();
  FailureOr<Values> state = recurrence.initialState(shape);
  if (failed(state))
    return failure();
  return cell->step(b, *x, *state);
}

namespace {

/// Runs cells along a sequence, and gathers their last states.
struct Stack {
  /// Takes and gives `[length, batch, features]`.
  Lowered runLayer(Value x, int64_t layer);
  /// For each part of the state, all cells' along a new first axis.
  Values lastState();

  Lowering &b;
  Recurrence &recurrence;
  int64_t directions;
  Value lengths;
  Values firstState;
  SmallVector<Values, 2> lastStates = SmallVector<Values, 2>(firstState.size());
};

} // namespace

Lowered Stack::runLayer(Value x, int64_t layer) {
  Values outputs;
  for (int64_t direction : llvm::seq(directions)) {
    bool reverse = direction == 1;
    FailureOr<Cell> cell = recurrence.nextCell(
        prim::shapeOf(x).back(), "_l" + std::to_string(layer) + (reverse ? "_reverse" : ""));
    if (failed(cell))
      return failure();
    Loop loop = {.sequences = {x}, .reverse = reverse, .lengths = lengths};
    for (Value part : firstState)
      loop.initial.push_back(sliceAt(b, part, 0, layer * directions + direction));
    Values results = *loop.run(b, [&](ArrayRef<Value> state, ArrayRef<Value> steps) {
      Values next = cell->step(b, steps[0], state);
      next.push_back(next.front());
      return next;
    });
    outputs.push_back(results.pop_back_val());
    for (auto [parts, last] : llvm::zip_equal(lastStates, results))
      parts.push_back(insertAxis(b, last, 0));
  }
  return b.concat(outputs, 2);
}

Values Stack::lastState() {
  return llvm::map_to_vector<3>(lastStates,
                                [&](const Values &parts) { return b.concat(parts, 0); });
}

template <typename Op>
static FailureOr<Values> layers(Lowering &b, Op op) {
  Lowered x = b.require(b.operands()[0]);
  if (failed(x) || failed(b.resolveStaticAxis(*x, -1)))
    return failure();
  if (prim::rankOf(*x) != 3)
    return b.error() << "needs axes for length, batch and features, but got " << spellType(*x);
  int64_t lengthAxis = op.getBatchFirst() ? 1 : 0;
  x = moveAxis(b, *x, lengthAxis, 0);
  prim::Shape shape = prim::shapeOf(*x);

  int64_t directions = op.getBidirectional() ? 2 : 1;
  Recurrence recurrence(b, op, *x);
  if (failed(recurrence.prepare(op.getLayers() * directions)))
    return failure();
  FailureOr<Values> state = recurrence.initialState({op.getLayers() * directions, shape[1]});
  Lowered lengths = checkLengths(b, op.getLengthsAttr(), shape[1], shape[0]);
  if (failed(state) || failed(lengths))
    return failure();

  Stack stack = {b, recurrence, directions, *lengths, *state};
  x = stack.runLayer(clearPadding(b, *x, *lengths), 0);
  for (int64_t layer = 1; layer < op.getLayers() && succeeded(x); ++layer)
    if (x = dropOut(b, *x, op.getDropout(), b.trains(op.getTraining()), axesOf(*x)); succeeded(x))
      x = stack.runLayer(*x, layer);
  if (failed(x))
    return failure();
  Values results = {moveAxis(b, *x, 0, lengthAxis)};
  llvm::append_range(results, stack.lastState());
  return results;
}

void addRecurrentRules(Rules &rules) {
  rules.add<LstmOp, GruOp, RnnOp>([](Lowering &b, auto op) { return layers(b, op); });
  rules.add<LstmCellOp, GruCellOp, RnnCellOp>([](Lowering &b, auto op) { return loneCell(b, op); });
}

} // namespace smallnn::snn

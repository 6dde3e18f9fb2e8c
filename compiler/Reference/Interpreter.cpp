// The meaning of each op that is not elementwise.
#include "compiler/Reference/Interpreter.h"

#include "compiler/Reference/Elementwise.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <fmt/format.h>
#include <numeric>
#include <unordered_map>

using namespace mlir;

namespace smallnn::reference {
namespace {

/// The most elements in one tensor: 2 GiB of them.
constexpr double kMaxElements = 0x1p28;

/// Finds an array's element for a point of some index space.
struct View {
  SmallVector<int64_t> strides;
  int64_t offset = 0;
};

/// The view in which axis `i` of `array` follows axis `axes[i]` of a space of `rank` axes.
View viewAlong(const Array &array, ArrayRef<int64_t> axes, size_t rank) {
  View view{SmallVector<int64_t>(rank, 0)};
  int64_t stride = 1;
  for (auto [axis, size] : llvm::reverse(llvm::zip_equal(axes, array.shape))) {
    view.strides[axis] = stride;
    stride *= size;
  }
  return view;
}

/// The view in which the axes of `array` are the first of the space's.
View leadingView(const Array &array, size_t rank) {
  return viewAlong(array, llvm::to_vector(llvm::seq<int64_t>(std::ssize(array.shape))), rank);
}

View wholeView(const Array &array) { return leadingView(array, array.shape.size()); }

View viewFrom(const Array &array, int64_t axis, int64_t start) {
  View view = wholeView(array);
  view.offset = start * view.strides[axis];
  return view;
}

/// The view of `sequence[step]`.
View viewOfStep(const Array &sequence, int64_t step) {
  View view = viewFrom(sequence, 0, step);
  view.strides.erase(view.strides.begin());
  return view;
}

/// The view of `whole` from the space of its windows.
View viewOfWindows(const Array &whole, auto op) {
  View view = wholeView(whole);
  int64_t stride = view.strides[op.getAxis()];
  view.strides[op.getAxis()] = stride * op.getDilation();
  view.strides.insert(view.strides.begin() + op.getAxis(), stride * op.getStride());
  return view;
}

/// Calls `visit` with the space of one entry, and with its views in the table and among the
/// entries.
void forEachEntry(const Array &table, const Array &indices, auto visit) {
  ArrayRef<int64_t> space = ArrayRef(table.shape).drop_front();
  for (auto [position, index] : llvm::enumerate(indices.integers))
    visit(space, viewOfStep(table, std::min<uint64_t>(index, table.shape.front() - 1)),
          viewOfStep(table, position));
}

/// Calls `visit` for each point of `space`, with its position in each view.
template <typename Visit, typename... Views>
void forEachPoint(ArrayRef<int64_t> space, Visit visit, Views... views) {
  if (space.empty())
    return visit(views.offset...);
  auto walk = [&](auto &self, size_t axis) -> void {
    for (int64_t i = 0; i < space[axis]; ++i) {
      if (axis + 1 == space.size())
        visit(views.offset...);
      else
        self(self, axis + 1);
      ((views.offset += views.strides[axis]), ...);
    }
    ((views.offset -= space[axis] * views.strides[axis]), ...);
  };
  walk(walk, 0);
}

void copy(ArrayRef<int64_t> space, const Array &from, const View &source, Array &to,
          const View &target) {
  auto copyOne = [&](int64_t i, int64_t j) {
    if (to.reals.empty())
      to.integers[j] = from.integers[i];
    else
      to.reals[j] = from.reals[i];
  };
  forEachPoint(space, copyOne, source, target);
}

void fill(Array &to, const Array &from, const View &source) {
  copy(to.shape, from, source, to, wholeView(to));
}

void add(ArrayRef<int64_t> space, const Array &from, const View &source, Array &to,
         const View &target) {
  forEachPoint(space, [&](int64_t i, int64_t j) { to.reals[j] += from.reals[i]; }, source, target);
}

Fault faultAt(Operation *op, StringRef message) {
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!place)
    return {message.str()};
  return {fmt::format("{}:{}:{}: {}", place.getFilename().str(), place.getLine(), place.getColumn(),
                      message.str())};
}

Fault unknownOp(Operation *op) {
  return faultAt(op, fmt::format("this {} is not a primitive", op->getName().getStringRef().str()));
}

class Interpreter {
public:
  explicit Interpreter(Step &step) : step(step) {}

  std::optional<Fault> run(Block &block) {
    for (Operation &op : block) {
      if (std::optional<Fault> fault = allocateResults(&op))
        return fault;
      if (std::optional<Fault> fault = evaluate(&op))
        return fault;
    }
    return std::nullopt;
  }

private:
  Array &at(Value value) { return values.at(value.getAsOpaquePointer()); }

  int64_t sizeOf(prim::Extent extent) const {
    if (extent.isStatic())
      return extent.size();
    auto bound = step.sizes.find(extent.symbol());
    return bound == step.sizes.end() ? 1 : bound->second;
  }

  double countElements(Value value) const {
    double count = 1;
    for (prim::Extent extent : prim::shapeOf(value))
      count *= static_cast<double>(sizeOf(extent));
    return count;
  }

  /// Makes `value` an array of zeros.
  Array &allocate(Value value) {
    Array &array = values[value.getAsOpaquePointer()] = {};
    for (prim::Extent extent : prim::shapeOf(value))
      array.shape.push_back(sizeOf(extent));
    auto count = static_cast<size_t>(countElements(value));
    if (isa<FloatType>(getElementTypeOrSelf(value)))
      array.reals.resize(count);
    else
      array.integers.resize(count);
    return array;
  }

  std::optional<Fault> allocateResults(Operation *op) {
    for (Value result : op->getResults()) {
      auto type = dyn_cast<RankedTensorType>(result.getType());
      if (!type || !prim::hasNamedSymbols(type) || !type.getElementType().isIntOrFloat() ||
          type.getElementTypeBitWidth() > 64)
        return unknownOp(op);
      if (double count = countElements(result); count > kMaxElements)
        return faultAt(op, fmt::format("this has {} elements, but the reference evaluator takes at "
                                       "most {}; use fewer rows",
                                       count, kMaxElements));
      allocate(result);
    }
    return std::nullopt;
  }

  std::optional<Fault> evaluate(Operation *op) {
    return TypeSwitch<Operation *, std::optional<Fault>>(op)
        .Case<prim::CheckOp, prim::ScanOp, arith::ConstantOp>([&](auto op) { return attempt(op); })
        .Case<prim::ReadOp, prim::WriteOp, prim::ExtentOp, prim::IotaOp, prim::BroadcastOp,
              prim::ReshapeOp, prim::SliceOp, prim::ReverseOp, prim::WindowOp, prim::ConcatOp,
              prim::ContractOp, prim::ReduceOp, prim::OverlapAddOp, prim::GatherOp,
              prim::ScatterAddOp>([&](auto op) {
          compute(op);
          return std::nullopt;
        })
        .Case<prim::UnreachedOp, prim::YieldOp>([](auto) { return std::nullopt; })
        .Default([&](Operation *) -> std::optional<Fault> {
          auto operands = llvm::map_to_vector(
              op->getOperands(), [&](Value operand) -> const Array * { return &at(operand); });
          if (op->getNumResults() != 1 ||
              failed(evaluateElementwise(op, operands, at(op->getResult(0)))))
            return unknownOp(op);
          return std::nullopt;
        });
  }

  void compute(prim::ReadOp op) { at(op) = *step.reads.at(op.getSlotAttr().getAttr()); }
  void compute(prim::WriteOp op) { step.writes[op.getSlotAttr().getAttr()] = at(op.getValue()); }
  void compute(prim::ExtentOp op) { at(op).integers = {sizeOf(op.getSymbol())}; }
  void compute(prim::IotaOp op) { std::iota(at(op).integers.begin(), at(op).integers.end(), 0); }

  void compute(prim::BroadcastOp op) {
    const Array &input = at(op.getInput());
    fill(at(op), input, viewAlong(input, op.getAxes(), at(op).shape.size()));
  }

  void compute(prim::ReshapeOp op) {
    at(op).reals = at(op.getInput()).reals;
    at(op).integers = at(op.getInput()).integers;
  }

  void compute(prim::SliceOp op) {
    const Array &input = at(op.getInput());
    fill(at(op), input, viewFrom(input, op.getAxis(), op.getStart()));
  }

  void compute(prim::ReverseOp op) {
    const Array &input = at(op.getInput());
    View view = viewFrom(input, op.getAxis(), input.shape[op.getAxis()] - 1);
    view.strides[op.getAxis()] *= -1;
    fill(at(op), input, view);
  }

  void compute(prim::WindowOp op) {
    fill(at(op), at(op.getInput()), viewOfWindows(at(op.getInput()), op));
  }

  void compute(prim::OverlapAddOp op) {
    const Array &windows = at(op.getInput());
    add(windows.shape, windows, wholeView(windows), at(op), viewOfWindows(at(op), op));
  }

  void compute(prim::GatherOp op) {
    const Array &table = at(op.getTable());
    forEachEntry(table, at(op.getIndices()), [&](auto space, auto inTable, auto inEntries) {
      copy(space, table, inTable, at(op), inEntries);
    });
  }

  void compute(prim::ScatterAddOp op) {
    forEachEntry(at(op), at(op.getIndices()), [&](auto space, auto inTable, auto inEntries) {
      add(space, at(op.getInput()), inEntries, at(op), inTable);
    });
  }

  void compute(prim::ConcatOp op) {
    int64_t start = 0;
    for (Value input : op.getInputs()) {
      const Array &piece = at(input);
      copy(piece.shape, piece, wholeView(piece), at(op), viewFrom(at(op), op.getAxis(), start));
      start += piece.shape[op.getAxis()];
    }
  }

  void compute(prim::ContractOp op) {
    const Array &lhs = at(op.getLhs());
    const Array &rhs = at(op.getRhs());
    Array &result = at(op);
    SmallVector<int64_t> space;
    for (auto [label, size] :
         llvm::zip_equal(llvm::concat<const int64_t>(op.getLhsAxes(), op.getRhsAxes()),
                         llvm::concat<const int64_t>(lhs.shape, rhs.shape))) {
      space.resize(std::max<size_t>(space.size(), label + 1), 1);
      space[label] = size;
    }
    forEachPoint(
        space,
        [&](int64_t i, int64_t j, int64_t k) { result.reals[k] += lhs.reals[i] * rhs.reals[j]; },
        viewAlong(lhs, op.getLhsAxes(), space.size()),
        viewAlong(rhs, op.getRhsAxes(), space.size()), leadingView(result, space.size()));
  }

  void compute(prim::ReduceOp op) {
    const Array &input = at(op.getInput());
    Array &result = at(op);
    View target = viewAlong(result, prim::otherAxes(op.getAxes(), std::ssize(input.shape)),
                            input.shape.size());
    auto reduce = [&](double identity, auto combine) {
      // A long sum in doubles would be less exact than the f64 code that it judges.
      std::vector<long double> totals(result.reals.size(), identity);
      forEachPoint(
          input.shape,
          [&](int64_t i, int64_t j) { totals[j] = combine(totals[j], input.reals[i]); },
          wholeView(input), target);
      llvm::copy(totals, result.reals.begin());
    };
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    switch (op.getCombiner()) {
    case prim::Combiner::Sum:
      return reduce(0, std::plus());
    case prim::Combiner::Max:
      return reduce(-kInfinity, maximum);
    case prim::Combiner::Min:
      return reduce(kInfinity, minimum);
    }
  }

  std::optional<Fault> attempt(arith::ConstantOp op) {
    auto elements = dyn_cast<DenseElementsAttr>(op.getValue());
    if (!elements)
      return unknownOp(op);
    if (isa<FloatType>(elements.getElementType()))
      llvm::transform(elements.getValues<APFloat>(), at(op).reals.begin(),
                      [](const APFloat &x) { return FloatAttr::getValueAsDouble(x); });
    else
      llvm::transform(elements.getValues<APInt>(), at(op).integers.begin(), toStored);
    return std::nullopt;
  }

  std::optional<Fault> attempt(prim::CheckOp op) {
    const Array &condition = at(op.getCondition());
    int64_t position = llvm::find(condition.integers, 0) - condition.integers.begin();
    if (position == std::ssize(condition.integers))
      return std::nullopt;
    Fault fault = faultAt(op, op.getMessage());
    const Array &value = at(op.getValue());
    fault.value =
        value.reals.empty() ? static_cast<double>(value.integers[position]) : value.reals[position];
    prim::Shape shape = prim::shapeOf(op.getCondition());
    if (auto *rows = llvm::find(shape, prim::Symbol::Rows); rows != shape.end())
      fault.row = position / wholeView(condition).strides[rows - shape.begin()] % sizeOf(*rows);
    if (op.getGrowsTape())
      fault.row = SNN_TAPE_IS_FULL;
    return fault;
  }

  /// The carried values live in the scan's results.
  std::optional<Fault> attempt(prim::ScanOp op) {
    size_t numCarried = op.getNumCarried();
    for (auto [result, initial] : llvm::zip(op.getResults(), op.getInitial()))
      at(result) = at(initial);
    int64_t length = sizeOf(op.getLength());
    for (int64_t i = 0; i < length; ++i) {
      int64_t t = op.getReverse() ? length - 1 - i : i;
      for (auto [index, argument] : llvm::enumerate(op.getBody()->getArguments())) {
        const Array &source = at(index < numCarried ? op.getResult(index) : op.getOperand(index));
        fill(allocate(argument), source,
             index < numCarried ? wholeView(source) : viewOfStep(source, t));
      }
      if (std::optional<Fault> fault = run(*op.getBody()))
        return fault;
      for (auto [index, yielded] : llvm::enumerate(op.getYielded())) {
        const Array &source = at(yielded);
        Array &result = at(op.getResult(index));
        copy(source.shape, source, wholeView(source), result,
             index < numCarried ? wholeView(result) : viewOfStep(result, t));
      }
    }
    return std::nullopt;
  }

  Step &step;
  /// References to these stay valid as more are added.
  std::unordered_map<void *, Array> values;
};

} // namespace

std::optional<Fault> interpret(prim::EntryOp entry, Step &step) {
  return Interpreter(step).run(*entry.getBody());
}

} // namespace smallnn::reference

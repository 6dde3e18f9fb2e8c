#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/CostModel.h"
#include "compiler/Analysis/Layout.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/NestBuilder.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_CHOOSELAYOUTS
#include "compiler/Passes.h.inc"

namespace {

/// What runs once a call is weighed as if the call ran this many steps. A fit runs thousands, but a
/// caller's own loop runs one.
constexpr double kStepsPerCall = 3;
constexpr double kTransposeCyclesPerElement = 0.25;
constexpr double kScatterCyclesPerElement = 1.5;
/// Also stands for the latency that a round trip through memory adds to a tiny step.
constexpr double kCopyCycles = 12;

/// Of a contraction that takes a line from each row of an array beyond the second cache.
constexpr double kColumnWalkSlowdown = 1.2;
/// A stride that is a multiple of this reaches a quarter of a cache's sets or fewer.
constexpr int64_t kAliasingBytes = 4 * kernel::kCacheLineBytes;

/// The same further out, where a spare line costs little beside the rest.
constexpr int64_t kAliasingPageBytes = 16 * kernel::kCacheLineBytes;

/// One way to place a nest's lanes.
struct Option {
  RegisterPlan plan;
  double cycles;
  /// The axis that each of the nest's accesses then needs to be contiguous.
  SmallVector<std::optional<int64_t>> needs;
};

struct Nest {
  kernel::NestOp op;
  SmallVector<Access> accesses;
  SmallVector<Option> options;
  size_t choice = 0;
  /// In one step.
  double frequency = 1;
  double points = 1;
};

struct Use {
  const Nest *nest;
  size_t index;
  /// The outermost op that a copy for this use could precede.
  Operation *copyBefore = nullptr;

  const Access &access() const { return nest->accesses[index]; }
  std::optional<int64_t> need() const { return nest->options[nest->choice].needs[index]; }
};

double frequencyOf(Operation *op) {
  int64_t trips = assumedTrips(op, op->getParentOfType<kernel::ScheduleOp>().getTypicalRows());
  return static_cast<double>(trips) / (op->getParentOfType<kernel::StepsOp>() ? 1 : kStepsPerCall);
}

/// Whether a contraction keeps coming back to a column of one of the caller's arrays that falls on
/// too few of the first cache's sets to stay there.
bool thrashes(const Access &access, int64_t rows) {
  auto reduction = dyn_cast<kernel::ReduceOp>(access.op->getParentOp());
  if (rows == 1 || !reduction || !reduction.isContraction() ||
      !access.buffer.getDefiningOp<kernel::SlotOp>())
    return false;
  std::optional<int64_t> walked = access.axisWalkedBy(reduction.getBody()->getArguments().back());
  int64_t stride = walked ? Layout(access.buffer).strideBytes(*walked).value_or(1) : 1;
  int64_t period = stride & -stride;
  return period >= kAliasingBytes && assumedExtent(reduction.getShape().back(), rows) * period >
                                         kernel::TargetAttr::of(reduction).getFastBytes();
}

/// Whether each tile's reduction reads an array beyond the second cache, which is fast only in
/// order.
bool isSweptFromAfar(const Access &access) {
  return isa<kernel::ReduceOp>(access.op->getParentOp()) && isInTiles(access.op) &&
         Layout(access.buffer).bytes() > kernel::TargetAttr::of(access.op).getLocalBytes();
}

/// A buffer under the nests' current choices.
struct Buffer {
  /// State may be kept in another layout for the length of a call.
  bool canPack() const {
    return value.getDefiningOp<kernel::SlotOp>() && isWritten && !hasScatteredRows(value);
  }

  /// Each worker's partial sums lie in its own memory, so there is no one array to copy.
  bool canCopy() const {
    auto temporary = value.getDefiningOp<kernel::BufferOp>();
    return !isPartial(value) && !(temporary && temporary.getWholeBatch());
  }

  /// The axis that is contiguous where the busiest writer puts it.
  std::optional<int64_t> home() const {
    if (!value.getDefiningOp<kernel::BufferOp>() && !canPack())
      return given;
    const Use &decides = *std::ranges::max_element(uses, {}, [](const Use &use) {
      return std::tuple(use.need().has_value(), use.access().isStore(), use.nest->frequency);
    });
    return decides.need() ? decides.need() : given;
  }

  /// Rows are copied in each phase that reads them, so that the copy lives for one tile.
  Operation *outermostPlaceForCopy(Operation *reader) const {
    bool hasRows = rowsAxisOf(cast<kernel::BufferType>(value.getType()).getShape()).has_value();
    auto mayLeave = [&](Operation *scope) {
      return !isa<kernel::ScheduleOp>(scope) && (!hasRows || isa<kernel::LoopOp>(scope)) &&
             llvm::none_of(uses, [&](const Use &use) {
               return use.access().isStore() && scope->isAncestor(use.nest->op);
             });
    };
    while (mayLeave(reader->getParentOp()))
      reader = reader->getParentOp();
    return reader;
  }

  /// The other layouts that readers need a copy in, and how often each is made.
  llvm::SmallMapVector<int64_t, double, 2> copies() const {
    llvm::SmallMapVector<int64_t, double, 2> axes;
    std::optional<int64_t> written = home();
    for (const Use &use : uses)
      if (!use.access().isStore() && use.need() && use.need() != written && canCopy())
        axes[*use.need()] = std::max(axes[*use.need()], frequencyOf(use.copyBefore));
    return axes;
  }

  double cycles() const {
    double copy = kCopyCycles + (kTransposeCyclesPerElement * elements);
    double total = 0;
    for (auto [axis, frequency] : copies())
      total += copy * frequency;
    std::optional<int64_t> written = home();
    if (canPack() && written != given)
      total += 2 * copy / kStepsPerCall;
    for (const Use &use : uses)
      if ((use.access().isStore() || !canCopy()) && use.need() && use.need() != written)
        total += kScatterCyclesPerElement * use.nest->points * use.nest->frequency;
    return total;
  }

  Value value;
  /// The axis that vectors can be read along where the buffer lies now.
  std::optional<int64_t> given;
  double elements = 1;
  bool isWritten = false;
  SmallVector<Use> uses;
};

class LayoutChooser {
public:
  explicit LayoutChooser(kernel::ScheduleOp schedule)
      : schedule(schedule), steps(schedule.getSteps()) {
    schedule.walk([&](kernel::NestOp op) { nests.push_back(describe(op)); });
    for (const Nest &nest : nests)
      for (auto [index, access] : llvm::enumerate(nest.accesses)) {
        Buffer &buffer = buffers[access.buffer];
        if (!buffer.value) {
          buffer = {.value = access.buffer, .given = Layout(access.buffer).contiguousAxis()};
          buffer.elements = static_cast<double>(
              assumedPoints(access.buffer.getType().getShape(), schedule.getTypicalRows()));
        }
        if (thrashes(access, schedule.getTypicalRows()))
          buffer.given.reset();
        buffer.uses.push_back({&nest, index});
        buffer.isWritten |= access.isStore();
      }
    for (Buffer &buffer : buffers.values())
      for (Use &use : buffer.uses)
        use.copyBefore = buffer.outermostPlaceForCopy(use.nest->op);
  }

  /// Neighbours pull each other toward one layout, so a descent stays near where it starts. It
  /// starts once from lanes over rows and once from lanes over features.
  void choose() {
    double overFeatures = descendFrom(/*overRows=*/false);
    if (descendFrom(/*overRows=*/true) >= overFeatures)
      descendFrom(/*overRows=*/false);
  }

  void apply() {
    for (const Nest &nest : nests) {
      RegisterPlan plan = nest.options[nest.choice].plan;
      plan.block.clear();
      plan.applyTo(nest.op);
    }
    for (const Buffer &buffer : buffers.values())
      layOut(buffer);
  }

private:
  static Nest describe(kernel::NestOp op) {
    int64_t rows = op->getParentOfType<kernel::ScheduleOp>().getTypicalRows();
    Nest nest{.op = op,
              .accesses = accessesIn(op),
              .frequency = frequencyOf(op),
              .points = static_cast<double>(assumedPoints(op.getShape(), rows))};
    NestCost cost(op, NestCost::Layouts::Open);
    for (const RegisterPlan &placement : cost.lanePlacements()) {
      auto [plan, cycles] = cost.bestBlock(placement);
      Option option{.plan = plan, .cycles = cycles * nest.frequency};
      for (const Access &access : nest.accesses) {
        bool inDot = plan.dotAxis && isa<kernel::ReduceOp>(access.op->getParentOp());
        std::optional<int64_t> axis = inDot ? plan.dotAxis : plan.laneAxis;
        if (!inDot && isSweptFromAfar(access)) {
          if (axis && access.dependsOn(cost.loops.variables[*axis]))
            option.cycles *= kColumnWalkSlowdown;
          else
            axis = std::ssize(cost.loops.variables) - 1;
        }
        option.needs.push_back(axis ? access.axisWalkedBy(cost.loops.variables[*axis])
                                    : std::nullopt);
      }
      nest.options.push_back(option);
    }
    return nest;
  }

  double localCycles(const Nest &nest) const {
    llvm::SmallDenseSet<Value> seen;
    double cycles = nest.options[nest.choice].cycles;
    for (const Access &access : nest.accesses)
      if (!access.map.isEmpty() && seen.insert(access.buffer).second)
        cycles += buffers.find(access.buffer)->second.cycles();
    return cycles;
  }

  static void chooseCheapest(Nest &nest, function_ref<double()> cycles) {
    size_t best = nest.choice;
    double least = cycles();
    for (size_t choice : llvm::seq(nest.options.size())) {
      nest.choice = choice;
      if (double candidate = cycles(); candidate < least)
        std::tie(best, least) = std::tie(choice, candidate);
    }
    nest.choice = best;
  }

  double descendFrom(bool overRows) {
    for (Nest &nest : nests) {
      std::optional<int64_t> rows = rowsAxisOf(nest.op.getShape());
      chooseCheapest(nest, [&] {
        const Option &option = nest.options[nest.choice];
        bool conforms = !rows || overRows == (option.plan.laneAxis == rows && !option.plan.dotAxis);
        return option.cycles * (conforms ? 1 : 1000);
      });
    }
    for (bool changed = true; changed;) {
      changed = false;
      for (Nest &nest : nests) {
        size_t before = nest.choice;
        chooseCheapest(nest, [&] { return localCycles(nest); });
        changed |= nest.choice != before;
      }
    }
    double total = 0;
    for (const Nest &nest : nests)
      total += nest.options[nest.choice].cycles;
    for (const Buffer &buffer : buffers.values())
      total += buffer.cycles();
    return total;
  }

  void setInnerAxis(kernel::BufferOp buffer, int64_t axis) {
    buffer.setInnerAxis(axis);
    Layout layout(buffer);
    if (!layout.sizes[axis].isStatic())
      return;
    int64_t size = layout.sizes[axis].size();
    int64_t lanes = kernel::TargetAttr::of(schedule).getLanes(layout.storedType);
    size = llvm::alignTo(size, std::min<int64_t>(lanes, llvm::PowerOf2Ceil(size)));
    // An odd number of lines spreads a column over all of a cache's sets.
    if (layout.order.size() > 1 && size * layout.elementBytes % kAliasingBytes == 0)
      size += kernel::kCacheLineBytes / layout.elementBytes;
    buffer.setInnerSize(size);
    if (layout.order.size() > 2 &&
        Layout(buffer).strideBytes(layout.order[2]).value_or(1) % kAliasingPageBytes == 0)
      buffer.setSpareLines(1);
  }

  kernel::BufferOp temporaryLike(NestBuilder &builder, Value buffer, int64_t innerAxis) {
    kernel::BufferOp temporary =
        builder.temporary(steps, cast<kernel::BufferType>(buffer.getType()));
    setInnerAxis(temporary, innerAxis);
    return temporary;
  }

  static void copy(NestBuilder &builder, Value from, Value to) {
    kernel::NestOp nest = builder.copy(from, to);
    NestCost cost(nest, NestCost::Layouts::Chosen);
    SmallVector<RegisterPlan> placements = cost.lanePlacements();
    const RegisterPlan *along = llvm::find_if(placements, [&](const RegisterPlan &placement) {
      return placement.laneAxis == Layout(to).contiguousAxis() || !placement.laneAxis;
    });
    RegisterPlan plan = cost.bestBlock(*along).first;
    plan.block.clear();
    plan.applyTo(nest);
  }

  static void redirect(const Use &use, Value buffer) {
    use.access().op->setOperand(use.access().isStore() ? 1 : 0, buffer);
  }

  /// Gives the uses that need `axis` to be contiguous a constant in which it is the last.
  static void transposeConstant(const Buffer &buffer, int64_t axis) {
    auto constant = buffer.value.getDefiningOp<kernel::ConstantOp>();
    kernel::BufferType type = constant.getType();
    SmallVector<int64_t> order = prim::otherAxes(axis, std::ssize(type.getShape()));
    order.push_back(axis);
    int64_t size = type.getShape()[axis].size();
    int64_t after = prim::staticElements(type.getShape().drop_front(axis + 1));

    auto values = cast<DenseElementsAttr>(constant.getValue());
    ArrayRef<char> from = values.getRawData();
    int64_t bytes = std::ssize(from) / values.size();
    std::vector<char> to;
    for (int64_t line : llvm::seq(values.size() / size))
      for (int64_t index : llvm::seq(size))
        llvm::append_range(
            to, from.slice(((line / after * size + index) * after + line % after) * bytes, bytes));

    OpBuilder builder(constant);
    Value transposed = kernel::ConstantOp::create(
        builder, constant.getLoc(),
        kernel::BufferType::get(type.getContext(), type.getElementType(),
                                prim::extentsAt(type.getShape(), order)),
        DenseElementsAttr::getFromRawBuffer(
            RankedTensorType::get(values.size(), type.getElementType()), to));
    for (const Use &use : buffer.uses) {
      if (use.need() != axis)
        continue;
      auto load = cast<kernel::LoadOp>(use.access().op);
      load.setMap(load.getMap().getSubMap(SmallVector<unsigned>(order.begin(), order.end())));
      redirect(use, transposed);
    }
  }

  void layOut(const Buffer &buffer) {
    NestBuilder builder(buffer.value.getLoc(), schedule.getContext());
    Value source = buffer.value;
    std::optional<int64_t> home = buffer.home();
    if (auto temporary = source.getDefiningOp<kernel::BufferOp>(); temporary && home) {
      setInnerAxis(temporary, *home);
    } else if (home != buffer.given) {
      source = temporaryLike(builder, source, *home);
      for (const Use &use : buffer.uses)
        redirect(use, source);
      builder.setInsertionPoint(steps);
      copy(builder, buffer.value, source);
      builder.setInsertionPointAfter(steps);
      copy(builder, source, buffer.value);
    }

    for (auto [axis, frequency] : buffer.copies()) {
      if (auto constant = source.getDefiningOp<kernel::ConstantOp>();
          constant && !constant.getType().getElementType().isInteger(1)) {
        transposeConstant(buffer, axis);
        continue;
      }
      DenseMap<Block *, Value> copyIn;
      for (const Use &use : buffer.uses) {
        if (use.access().isStore())
          copyIn.clear();
        if (use.access().isStore() || use.need() != axis)
          continue;
        Value &copied = copyIn[use.copyBefore->getBlock()];
        if (!copied) {
          copied = temporaryLike(builder, source, axis);
          builder.setInsertionPoint(use.copyBefore);
          copy(builder, source, copied);
        }
        redirect(use, copied);
      }
    }
  }

  kernel::ScheduleOp schedule;
  kernel::StepsOp steps;
  std::vector<Nest> nests;
  llvm::MapVector<Value, Buffer> buffers;
};

struct ChooseLayoutsPass : impl::ChooseLayoutsBase<ChooseLayoutsPass> {
  void runOnOperation() override {
    LayoutChooser chooser(getOperation());
    chooser.choose();
    chooser.apply();
  }
};

} // namespace
} // namespace smallnn

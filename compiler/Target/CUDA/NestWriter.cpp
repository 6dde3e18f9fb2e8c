#include "compiler/Target/CUDA/NestWriter.h"

#include "compiler/Schedule/NestBuilder.h"
#include "compiler/Target/CUDA/Spelling.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace smallnn::cuda {
namespace {

/// The side of the tiles of `multiply_tiles` along its second and its reduced axis.
constexpr int64_t kTileSide = 8;

/// A nest is a loop over items. An item is one thread's block of points, or its share of a block
/// whose reduction is shared; it is numbered by its sharer, then by its group along each axis.
class NestWriter {
public:
  NestWriter(ScheduleContext &context, kernel::NestOp nest)
      : context(context), nest(nest), reduction(nest.getReduction()), loops(nest),
        plan(ThreadPlan::of(nest)), axes(loops.extents.size()) {}

  void write() {
    out.line("// line {}: {}", lineOf(nest), loops.describe());
    bool isFirsts = nest.getOwner() == kernel::Owner::First;
    if (isSingleThreaded(nest))
      return out.scope(
          fmt::format("if ({}_thread({}) == 0)", isFirsts ? "grid" : "block", plan.firstWarp),
          [&] { writeItem(); });
    out.scope(isFirsts ? "if (blockIdx.x == 0)" : "", [&] {
      bool isSplit = nest.getOwner() == kernel::Owner::Split;
      const char *type = mostItems() > INT32_MAX ? "u64" : "u32";
      const char *thread = !isSplit             ? "block_thread"
                           : plan.scattersWarps ? "scattered_thread"
                                                : "grid_thread";
      out.line("const {} items = {};", type, countItems(type));
      std::string start = fmt::format("{} item = {}({}); {} < items", type, thread, plan.firstWarp,
                                      hasIdleLanes() ? "item - item % WARP_THREADS" : "item");
      if (mostItems() <= static_cast<double>(kernel::TargetAttr::of(nest).getThreads()))
        return out.scope(fmt::format("if (const {})", start), [&] { writeItem(); });
      out.line("#pragma unroll 1");
      out.scope(fmt::format("for ({}; item += {}SNN_BLOCK_THREADS)", start,
                            isSplit ? "gridDim.x * " : ""),
                [&] { writeItem(); });
    });
  }

private:
  std::string extentOf(int64_t axis) const { return spell(loops.extents[axis]); }

  bool isMultiple(int64_t axis, int64_t of) const {
    return of == 1 || (loops.extents[axis].isStatic() && loops.extents[axis].size() % of == 0);
  }

  std::string groupsAlong(int64_t axis) const {
    prim::Extent extent = loops.extents[axis];
    int64_t points = plan.groupPoints(axis);
    if (extent.isStatic())
      return std::to_string(llvm::divideCeilSigned(extent.size(), points));
    return points == 1 ? extentOf(axis) : fmt::format("ceil_div({}, {})", extentOf(axis), points);
  }

  double mostItems() {
    int64_t rows = nest->getParentOfType<kernel::ScheduleOp>().getRowCapacity().value_or(INT32_MAX);
    auto items = static_cast<double>(plan.sharers);
    for (auto [axis, extent] : llvm::enumerate(nest.getShape()))
      items *= static_cast<double>(llvm::divideCeilSigned(
          extent.isLength() ? INT32_MAX : assumedExtent(extent, rows), plan.groupPoints(axis)));
    return items;
  }

  std::string countItems(StringRef type) const {
    auto factors =
        llvm::map_to_vector(plan.order(), [&](int64_t axis) { return groupsAlong(axis); });
    if (plan.sharers > 1 || factors.empty())
      factors.push_back(std::to_string(plan.sharers));
    if (type != "u32")
      factors.front() = fmt::format("{}({})", type.str(), factors.front());
    return llvm::join(factors, " * ");
  }

  /// Sharers exchange their totals, which takes whole warps. Lanes past the last item repeat the
  /// first one's reduction, and store nothing.
  bool hasIdleLanes() const { return plan.sharers > 1 && plan.sharers < kWarpThreads; }

  Axis declarePoints(StringRef name, int64_t axis, int64_t count, int64_t run, StringRef first,
                     StringRef stride, bool mayOverrun) {
    if (count == 1 && !mayOverrun) {
      out.line("const int {} = {};", name.str(), first.str());
      return {.index = name.str()};
    }
    out.line("const Points<{}, {}> {} = {{{}, {}, {}}};", run, mayOverrun, name.str(), first.str(),
             stride.str(), extentOf(axis));
    std::string counter = count > 1 ? fmt::format("j{}", axis) : "0";
    return {counter, count, run, fmt::format("{}[{}]", name.str(), counter),
            mayOverrun ? fmt::format("{}.has({})", name.str(), counter) : ""};
  }

  void declareOwnPoints() {
    std::string rest = hasIdleLanes() ? "(item < items ? item : 0)" : "item";
    if (plan.sharers > 1) {
      out.line("const int sharer = item % {};", plan.sharers);
      rest += fmt::format(" / {}", plan.sharers);
    }
    SmallVector<int64_t> order = plan.order();
    for (int64_t axis : order) {
      std::string groups = groupsAlong(axis);
      std::string group =
          axis == order.back() ? "int(" + rest + ")" : fmt::format("int({} % {})", rest, groups);
      rest += " / " + groups;
      int64_t run = plan.runs[axis];
      std::string first = run == 1 ? group : fmt::format("{} * {}", group, run);
      std::string stride = run == 1 ? groups : fmt::format("{} * {}", groups, run);
      if (plan.usesTensorCores) {
        out.line("const int corner{} = {} * {};", axis, group, plan.groupPoints(axis));
        first = axis == 0 ? "corner0 + sharer / 4" : "corner1 + sharer % 4 * 2";
        stride = std::to_string(kTileSide);
      }
      axes[axis] = declarePoints(fmt::format("i{}", axis), axis, plan.block[axis], run, first,
                                 stride, !isMultiple(axis, plan.groupPoints(axis)));
    }
  }

  void writeItem() {
    declareOwnPoints();
    BodyWriter body(context, loops, axes);
    if (!reduction)
      return body.finish();

    SmallVector<int64_t> own = body.countedAxes(llvm::maskTrailingOnes<uint64_t>(loops.rank));
    total = body.declare(spell(reduction.getType()), "total", own);
    out.line("{}{} = {};", body.each(own), total,
             spell(identityOf(reduction.getCombiner(), reduction.getType())));
    body.define(reduction, total);
    if (plan.usesTensorCores) {
      multiplyTiles();
      return body.finish();
    }
    accumulate(loops.rank);
    if (plan.sharers == 1)
      return body.finish();
    out.line("EACH(level, {}) {}{}", llvm::Log2_64(plan.sharers), body.each(own),
             spellCombining(reduction.getCombiner(), total, "exchange(" + total + ", 1 << level)"));
    out.scope(hasIdleLanes() ? "if (sharer == 0 && item < items)" : "if (sharer == 0)",
              [&] { body.finish(); });
  }

  /// Writes the loops from `axis` on, with the shared one innermost.
  void accumulate(int64_t axis) {
    if (axis == std::ssize(axes))
      return accumulateSharedAxis();
    if (axis == plan.sharedAxis)
      return accumulate(axis + 1);
    axes[axis] = {.index = fmt::format("i{}", axis)};
    Value limit = axis == loops.rank ? reduction.getLimit() : Value();
    std::string end = limit ? fmt::format("int({}[0])", context.names.at(limit)) : extentOf(axis);
    out.line("#pragma unroll 1");
    out.scope(fmt::format("for (int i{0} = 0; i{0} < {1}; ++i{0})", axis, end),
              [&] { accumulate(axis + 1); });
  }

  void accumulateSharedAxis() {
    int64_t axis = plan.sharedAxis;
    int64_t run = plan.runs[axis];
    int64_t step = run * plan.sharers;
    std::string own = run == 1 ? "sharer" : fmt::format("sharer * {}", run);
    // Where all sharers make as many trips, a loop from zero lets NVRTC count them.
    bool isEven = isMultiple(axis, step);
    std::string index = plan.sharers > 1 && isEven ? "k + " + own : "k";
    std::string counter = fmt::format("j{}", axis);
    if (run > 1)
      index += " + " + counter;
    axes[axis] = {counter, run, run, index == "k" ? index : "(" + index + ")"};

    out.line("#pragma unroll {}", plan.unroll);
    out.scope(fmt::format("for (int k = {}; k < {}; k += {})",
                          isEven || plan.sharers == 1 ? "0" : own, extentOf(axis), step),
              [&] {
                BodyWriter body(context, loops, axes);
                Value term = reduction.getYielded();
                body.compute(term, ~uint64_t{0}, [&] {
                  out.line("{}", spellCombining(reduction.getCombiner(), total, body[term]));
                });
              });
  }

  /// Each factor has points of its own, as `multiply_tiles` wants them. Terms past the end are
  /// zero.
  void multiplyTiles() {
    SmallVector<Axis> factorAxes = axes;
    factorAxes[1] = declarePoints("across", 1, plan.block[1] / 2, 1, "corner1 + sharer / 4",
                                  std::to_string(kTileSide), !isMultiple(1, plan.groupPoints(1)));
    out.line("#pragma unroll {}", plan.unroll);
    out.scope(fmt::format("for (int k = 0; k < {}; k += {})", extentOf(2), kTileSide), [&] {
      factorAxes[2] =
          declarePoints("i2", 2, 2, 1, "k + sharer % 4", "4", !isMultiple(2, kTileSide));
      auto [a, b] = *matrixFactors(loops);
      for (auto [name, side, factor] : {std::tuple("a", 0, a), {"b", 1, b}}) {
        out.line("u32 {}[{}][2];", name, factorAxes[side].count);
        out.scope("", [&] {
          BodyWriter body(context, loops, factorAxes);
          const std::string &isInside = factorAxes[2].isInside;
          body.compute(factor, 1 << side | 1 << 2, [&] {
            out.line("{}[{}][j2] = {}to_tf32({});", name,
                     factorAxes[side].count > 1 ? factorAxes[side].counter : "0",
                     isInside.empty() ? "" : "!" + isInside + " ? 0 : ", body[factor]);
          });
        });
      }
      out.line("EACH_RUN(m, {}, 2) EACH_RUN(n, {}, 2)", plan.block[0], plan.block[1]);
      out.line(
          "  multiply_tiles(total[m][n], total[m][n + 1], total[m + 1][n], total[m + 1][n + 1],");
      out.line("                 a[m][0], a[m + 1][0], a[m][1], a[m + 1][1], b[n / 2][0], b[n / "
               "2][1]);");
    });
  }

  ScheduleContext &context;
  Text &out = context.out;
  kernel::NestOp nest;
  kernel::ReduceOp reduction;
  NestLoops loops;
  ThreadPlan plan;
  SmallVector<Axis> axes;
  /// The accumulator at the counted point.
  std::string total;
};

} // namespace

void writeNest(ScheduleContext &context, kernel::NestOp nest) { NestWriter(context, nest).write(); }

} // namespace smallnn::cuda

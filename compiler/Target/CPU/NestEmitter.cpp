#include "compiler/Target/CPU/NestEmitter.h"

#include "compiler/Schedule/NestBuilder.h"
#include "compiler/Target/CPU/BodyEmitter.h"
#include "compiler/Target/CPU/Shuffles.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace smallnn::cpu {
namespace {

/// A reduction is unrolled whole if that takes at most this many ops.
constexpr int64_t kUnrolledOps = 200;
constexpr int64_t kUnrolledTerms = 4;
/// Enough terms to hide the cost of a second set of accumulators.
constexpr int64_t kSeparateTerms = 32;

class NestEmitter {
public:
  NestEmitter(CodeBuilder &builder, kernel::NestOp nest, Frame outside, const Views &views)
      : builder(builder), frame(std::move(outside)),
        context{builder, frame, views, NestLoops(nest)}, nest(nest), reduction(nest.getReduction()),
        plan(RegisterPlan::of(nest)) {}

  void emit() {
    Box box{.laneAxis = plan.laneAxis, .lanes = plan.lanes};
    box.origin.resize(context.loops.extents.size());
    box.sizes.assign(box.origin.size(), 1);
    auto emitAll = [&] {
      emitLoops(context.loops.order(plan.laneAxis), box, nest.getOwner() == kernel::Owner::Split);
    };
    std::optional<int64_t> size = reduction ? reduction.getChunk() : std::nullopt;
    if (!size)
      return emitAll();
    // Even an empty reduction has a chunk, which starts the worker's partial result.
    Index end = extentOf(context.loops.reductionOrder(plan.dotAxis).front());
    Index tile = frame.tile;
    builder.repeat({builder.value(0)}, [&](Values carried) {
      Index next = Index(carried[0]) + *size;
      chunk = {carried[0], builder.min(next, end)};
      frame.tile = builder.add(tile, carried[0]);
      emitAll();
      return Values{builder.isLess(next, end), builder.value(next)};
    });
  }

private:
  Index extentOf(int64_t axis) {
    if (axis == context.loops.rank && axis != plan.dotAxis && reduction.getLimit())
      return builder.load(builder.getI64Type(), context.views.at(reduction.getLimit()).pointer);
    return frame.sizeOf(context.loops.extents[axis], frame.rows);
  }

  /// A static axis ends with a shorter block. The rows run on into their padding instead.
  void emitLoops(ArrayRef<int64_t> axes, Box box, bool split) {
    if (axes.empty())
      return emitBlock(box);
    int64_t axis = axes.front();
    int64_t block = plan.block[axis];
    Index extent = extentOf(axis);
    auto emitFrom = [&](Index origin, int64_t size) {
      box.origin[axis] = origin;
      box.sizes[axis] = size;
      emitLoops(axes.drop_front(), box, /*split=*/false);
    };

    int64_t tail = extent.isConstant() ? extent.offset % block : 0;
    Index begin = 0;
    Index end = extent + -tail;
    if (split) {
      Index blocks = builder.ceilDiv(extent, block);
      auto share = [&](Index worker) {
        return builder.mul(builder.div(builder.mul(blocks, worker), frame.workers), block);
      };
      begin = share(frame.worker);
      end = builder.min(share(frame.worker + 1), end);
    }
    if (!extent.isConstant() || extent.offset >= block)
      builder.loop(begin, end, block, [&](Index origin) { emitFrom(origin, block); });

    auto emitTail = [&] { emitFrom(extent + -tail, tail); };
    if (tail && split)
      builder.when(builder.isLess(frame.workers + -2, frame.worker), emitTail);
    else if (tail)
      emitTail();
  }

  void emitBlock(const Box &box) {
    BodyEmitter body(context, box);
    SmallVector<Point> points = box.vectors();
    if (reduction) {
      body.anticipate();
      for (auto [point, total] : llvm::zip_equal(points, plan.dotAxis ? dot(box) : sum(box, body)))
        body.set(reduction, point, total);
    }
    for (const Point &point : points)
      body.finish(point);
  }

  /// Each lane accumulates a point of its own.
  Values sum(const Box &box, BodyEmitter &body) {
    Values totals = llvm::map_to_vector(box.vectors(), [&](const Point &point) {
      return reduction.getInitial() ? body.get(reduction.getInitial(), point)
                                    : identity(body.widen(reduction.getType()));
    });
    return accumulateAll(box, totals);
  }

  /// Each point accumulates in a whole vector, and the vectors are folded into lanes at the end.
  Values dot(const Box &box) {
    Box inner = box;
    inner.laneAxis = plan.dotAxis;
    inner.lanes = plan.dotLanes;
    SmallVector<Point> points = inner.vectors();
    Value start = identity(VectorType::get(plan.dotLanes, reduction.getType()));
    Values totals = accumulateAll(inner, Values(points.size(), start));

    auto totalAt = [&](const Point &point) {
      auto isSame = [](Index a, Index b) { return a.offset == b.offset; };
      return totals[llvm::find_if(
                        points,
                        [&](const Point &other) { return llvm::equal(point, other, isSame); }) -
                    points.begin()];
    };
    return llvm::map_to_vector(box.vectors(), [&](Point point) -> Value {
      if (!box.laneAxis)
        return vector::ExtractOp::create(
            builder, foldEach(builder, reduction.getCombiner(), {totalAt(point)}), 0);
      Values lanes;
      for (int64_t used = box.usedLanes(point); used > 0; --used, ++point[*box.laneAxis].offset)
        lanes.push_back(totalAt(point));
      lanes.resize(llvm::PowerOf2Ceil(lanes.size()), Value(lanes.back()));
      return resize(builder, foldEach(builder, reduction.getCombiner(), lanes), box.lanes);
    });
  }

  /// A short inner loop over rows would spend its time on their count, so a full tile gets code of
  /// its own.
  Values accumulateAll(const Box &box, const Values &start) {
    SmallVector<int64_t> axes = context.loops.reductionOrder(plan.dotAxis);
    std::optional<int64_t> capacity = nest->getParentOfType<kernel::ScheduleOp>().getRowCapacity();
    auto emit = [&] { return accumulate(axes, box, start); };
    if (axes.size() < 2 || context.loops.extents[axes.back()] != prim::Symbol::Rows || !capacity ||
        *capacity > kUnrolledTerms * plan.dotLanes || !plan.dotAxis)
      return emit();
    return builder.choose(
        builder.isLess(frame.rows, *capacity), emit,
        [&] {
          llvm::SaveAndRestore full(frame.rows, Index(*capacity));
          return emit();
        },
        ValueRange(start));
  }

  /// Long inner loops start again from nothing, so that rounding errors grow with the length of
  /// each loop and not with that of all together.
  Values accumulateInner(ArrayRef<int64_t> axes, const Box &box, Values totals) {
    int64_t typical = nest->getParentOfType<kernel::ScheduleOp>().getTypicalRows();
    int64_t terms = assumedPoints(prim::extentsAt(context.loops.extents, axes), typical);
    if (terms / plan.dotLanes < kSeparateTerms)
      return accumulate(axes, box, std::move(totals));
    Values parts = accumulate(axes, box, Values(totals.size(), identity(totals[0].getType())));
    for (auto [total, part] : llvm::zip_equal(totals, parts))
      total = combine(builder, reduction.getCombiner(), total, part);
    return totals;
  }

  Values accumulate(ArrayRef<int64_t> axes, Box box, Values totals) {
    if (axes.empty())
      return addTerms(box, totals, /*mask=*/{});
    int64_t axis = axes.front();
    int64_t step = axis == plan.dotAxis ? plan.dotLanes : 1;
    bool isChunked =
        chunk && std::ssize(axes) + context.loops.rank == std::ssize(context.loops.extents);
    auto [begin, extent] = isChunked ? *chunk : std::pair(Index(0), extentOf(axis));
    Index whole = builder.mul(builder.div(extent, step), step);
    int64_t ops = std::ssize(totals) * std::ssize(reduction.getBody()->getOperations());

    box.sizes[axis] = step;
    totals = builder.loop(begin, whole, step, totals,
                          axes.size() == 1 ? std::max<int64_t>(1, kUnrolledOps / ops) : 1,
                          [&](Index origin, Values carried) {
                            box.origin[axis] = origin;
                            return accumulateInner(axes.drop_front(), box, std::move(carried));
                          });
    Index left = builder.sub(extent, whole);
    if (step == 1 || (left.isConstant() && left.offset == 0))
      return totals;

    box.origin[axis] = whole;
    auto addTail = [&] { return addTerms(box, totals, firstLanes(left)); };
    if (!left.isConstant())
      return builder.when(builder.isLess(0, left), totals, addTail);
    box.sizes[axis] = left.offset;
    return addTail();
  }

  /// Whether it is a contraction in which one factor serves several points.
  bool sharesFactors() {
    if (!reduction.isContraction())
      return false;
    auto product = reduction.getYielded().getDefiningOp<arith::MulFOp>();
    return llvm::any_of(llvm::seq(context.loops.rank), [&](int64_t axis) {
      return context.loops.variesWith(product.getLhs(), axis) !=
             context.loops.variesWith(product.getRhs(), axis);
    });
  }

  /// Lanes outside the mask may hold anything, NaN too, so they are replaced and not multiplied. If
  /// factors are shared, they are fewer than the terms, and masking them leaves each term one FMA.
  Values addTerms(const Box &box, Values totals, Value mask) {
    BodyEmitter body(context, box);
    DenseMap<Value, Value> maskedForms;
    auto get = [&](Value scalar, const Point &point) {
      Value value = body.get(scalar, point);
      if (!mask)
        return value;
      Value &masked = maskedForms[value];
      if (!masked)
        masked = arith::SelectOp::create(builder, mask, value, identity(value.getType()));
      return masked;
    };
    auto termAt = [&](const Point &point) -> Value {
      if (!sharesFactors())
        return get(reduction.getYielded(), point);
      auto product = reduction.getYielded().getDefiningOp<arith::MulFOp>();
      Value left = get(product.getLhs(), point);
      return arith::MulFOp::create(builder, left, get(product.getRhs(), point));
    };
    for (auto [point, total] : llvm::zip_equal(box.vectors(), totals))
      total = combine(builder, reduction.getCombiner(), total, termAt(point));
    return totals;
  }

  Value firstLanes(Index count) {
    auto narrow = [&](Index index) {
      return builder.createOrFold<arith::TruncIOp>(builder.getI32Type(), builder.value(index));
    };
    Value lanes = builder.count(narrow(0), plan.dotLanes);
    Value limit = builder.createOrFold<vector::BroadcastOp>(lanes.getType(), narrow(count));
    return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, lanes, limit);
  }

  Value identity(Type type) {
    FloatAttr number = identityOf(reduction.getCombiner(), reduction.getType());
    return createScalarOrSplatConstant(builder, builder.getLoc(), type, number.getValue());
  }

  CodeBuilder &builder;
  Frame frame;
  NestContext context;
  kernel::NestOp nest;
  kernel::ReduceOp reduction;
  RegisterPlan plan;
  /// The part of the reduction's outermost loop that is being run, if it is in chunks.
  std::optional<std::pair<Index, Index>> chunk;
};

} // namespace

void emitNest(CodeBuilder &builder, kernel::NestOp nest, const Frame &frame, const Views &views) {
  builder.setLoc(nest.getLoc());
  auto emit = [&] { NestEmitter(builder, nest, frame, views).emit(); };
  if (nest.getOwner() == kernel::Owner::First)
    builder.when(builder.isLess(frame.worker, 1), emit);
  else
    emit();
}

} // namespace smallnn::cpu

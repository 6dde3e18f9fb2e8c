// Normalisation, with PyTorch's meaning and names.

#include "compiler/Conversion/SnnToPrim/Layer.h"

using namespace mlir;

namespace smallnn::snn {
namespace {

/// A mean and a biased variance, without the axes that they were taken over.
struct Moments {
  Value mean;
  Value variance;
};

/// A layer's weight and bias. Either may be null.
struct Affine {
  Value weight;
  Value bias;
};

} // namespace

/// `pool` may average the results for `axes` further, keeping their shape.
static Moments momentsOf(Lowering &b, Value x, ArrayRef<int64_t> axes,
                         function_ref<Value(Value)> pool = nullptr) {
  auto average = [&](Value z) { return pool ? pool(mean(b, z, axes)) : mean(b, z, axes); };
  Value center = average(x);
  // The variance about any fixed point, less the mean's squared distance from it, is the variance.
  // With the mean itself as that point, the mean's gradient does not wait for a sum over the
  // variance's, which saves the backward pass a trip through `x`.
  Value pivot = b.apply<prim::StopGradientOp>(center);
  Value deviation = b.sub(x, b.unreduce(pivot, axes, prim::shapeOf(x)));
  Value offset = b.sub(center, pivot);
  Value squares = average(b.mul(deviation, deviation));
  return {center, b.sub(squares, b.mul(offset, offset))};
}

template <typename Op>
static FailureOr<Affine> affineOf(Lowering &b, Op op, Value x, ArrayRef<prim::Extent> shape) {
  Weights weights(b, op, x);
  Affine result = {weights.get("weight", op.getWeightAttr(), shape, Initializer::filling(1))};
  if constexpr (requires { op.getBiasAttr(); })
    result.bias = weights.get("bias", op.getBiasAttr(), shape, Initializer::filling(0));
  if (failed(weights.status()))
    return failure();
  return result;
}

/// Normalises `[batch, channels, ...]` by moments over `axes`, whose last axis is the channels. The
/// weight joins the scale while that is small.
static Value normalizeChannels(Lowering &b, Value x, const Moments &moments, ArrayRef<int64_t> axes,
                               double eps, const Affine &affine) {
  prim::Shape shape = prim::shapeOf(x);
  Value scale = inverseRoot(b, b.add(moments.variance, eps));
  if (affine.weight)
    scale = b.mul(scale, expand(b, affine.weight, prim::shapeOf(scale)));
  Value centered = b.sub(x, b.unreduce(moments.mean, axes, shape));
  Value scaled = b.mul(centered, b.unreduce(scale, axes, shape));
  return affine.bias ? b.add(scaled, b.broadcast(affine.bias, 1, shape)) : scaled;
}

static Lowered inputWithChannels(Lowering &b) {
  Lowered x = b.require(b.operands()[0]);
  if (failed(x) || failed(b.resolveStaticAxis(*x, 1)))
    return failure();
  return x;
}

namespace {

/// A batch norm's running statistics.
class Running {
public:
  Running(Lowering &b, BatchNormOp op) : b(b), op(op) {}

  LogicalResult read(Value x);
  /// Moves them toward a batch's moments over `count` values, and commits those that it owns.
  LogicalResult advance(const Moments &batch, Value count);

  /// Nulls if there are none.
  Moments moments;

private:
  Lowering &b;
  BatchNormOp op;
  /// The mean, the variance and the number of batches, if the layer owns them.
  SmallVector<prim::SlotOp> slots;
};

} // namespace

LogicalResult Running::read(Value x) {
  prim::Extent channels = prim::shapeOf(x)[1];
  bool passes = op.getRunningMean() || op.getRunningVar();
  if (passes && (op.getLabel() || !op.getRunningMean() || !op.getRunningVar()))
    return b.error() << "takes `running_mean` and `running_var` together, and only without a name";
  if (!op.getLabel() || !op.getTrackRunningStats()) {
    if (op.getCumulative())
      return b.error() << "has `cumulative`, but owns no running statistics";
    Weights weights(b, op, x);
    moments = {weights.passed("running_mean", op.getRunningMeanAttr(), channels),
               weights.passed("running_var", op.getRunningVarAttr(), channels)};
    return weights.status();
  }

  if (b.isInScan())
    return b.error() << "cannot own running statistics inside a scan; carry them, and `assign`";
  RankedTensorType vector = prim::tensorType(channels, getElementTypeOrSelf(x));
  for (auto [key, type, first] :
       {std::tuple(".running_mean", vector, 0), std::tuple(".running_var", vector, 1),
        std::tuple(".num_batches_tracked", prim::tensorType({}, b.getI64Type()), 0)}) {
    FailureOr<prim::SlotOp> slot =
        b.declarations.buffer(op, (*op.getLabel() + key).str(), type, Initializer::filling(first));
    if (failed(slot))
      return failure();
    slots.push_back(*slot);
  }
  moments = {prim::read(b, slots[0]), prim::read(b, slots[1])};
  return success();
}

LogicalResult Running::advance(const Moments &batch, Value count) {
  Type element = getElementTypeOrSelf(count);
  Value batches = slots.empty() ? Value() : plus(b, prim::read(b, slots[2]), 1.0);
  Lowered share = op.getCumulative() ? b.div(1.0, b.convert(batches, element))
                                     : b.scalarSetting("momentum", op.getMomentum(), element);
  if (failed(share))
    return failure();
  auto blend = [&](Value old, Value sample) {
    Value kept = b.mul(old, b.sub(1.0, *share));
    return b.apply<prim::StopGradientOp>(b.add(kept, b.mul(sample, *share)));
  };
  Value unbiased = b.mul(batch.variance, b.div(count, b.sub(count, 1.0)));
  moments = {blend(moments.mean, batch.mean), blend(moments.variance, unbiased)};
  if (b.entry == prim::EntryKind::Train)
    for (auto [slot, next] : llvm::zip(slots, Values{moments.mean, moments.variance, batches}))
      write(b, slot, next);
  return success();
}

static FailureOr<Values> batchNorm(Lowering &b, BatchNormOp op) {
  Lowered x = inputWithChannels(b);
  if (failed(x))
    return failure();
  prim::Shape shape = prim::shapeOf(*x);
  FailureOr<Affine> affine = affineOf(b, op, *x, shape[1]);
  Running running(b, op);
  if (failed(affine) || failed(running.read(*x)))
    return failure();

  Axes axes = prim::otherAxes(1, std::ssize(shape));
  Moments moments = running.moments;
  if (!moments.mean || b.trains(op.getTraining())) {
    prim::Shape pooled = prim::extentsAt(shape, axes);
    Value count = b.countElements(pooled, getElementTypeOrSelf(*x));
    if (prim::staticElements(pooled) == 1)
      b.check(b.compare(arith::CmpFPredicate::OGT, count, 1.0), count,
              "batch norm needs more than one value for each channel");
    moments = momentsOf(b, *x, axes);
    if (running.moments.mean && failed(running.advance(moments, count)))
      return failure();
  }
  Values results = {normalizeChannels(b, *x, moments, axes, op.getEps(), *affine)};
  if (running.moments.mean)
    results.append({running.moments.mean, running.moments.variance});
  return results;
}

static Lowered groupNorm(Lowering &b, GroupNormOp op) {
  Lowered x = inputWithChannels(b);
  if (failed(x))
    return failure();
  int64_t channels = prim::shapeOf(*x)[1].size();
  int64_t groups = op.getGroups();
  if (channels % groups != 0)
    return b.error() << "cannot divide " << channels << " channels into " << groups << " groups";
  FailureOr<Affine> affine = affineOf(b, op, *x, {channels});
  if (failed(affine))
    return failure();
  // Only the sums of channels are regrouped, so that `x` is not copied.
  Axes axes = axesOf(*x, 2);
  Moments moments = momentsOf(b, *x, axes, [&](Value ofChannels) {
    Value grouped = splitAxis(b, ofChannels, 1, {groups, channels / groups});
    return mergeAxes(b, b.unreduce(mean(b, grouped, 2), 2, prim::shapeOf(grouped)), 1);
  });
  return normalizeChannels(b, *x, moments, axes, op.getEps(), *affine);
}

/// Layer norm and RMS norm.
template <typename Op>
static Lowered normalizeLastAxes(Lowering &b, Op op) {
  Lowered input = b.require(b.operands()[0]);
  if (failed(input))
    return failure();
  FailureOr<int64_t> first = b.resolveAxis(*input, -op.getDims());
  if (failed(first))
    return failure();
  Value x = *input;
  prim::Shape shape = prim::shapeOf(x);
  Axes axes = axesOf(x, *first);
  FailureOr<Affine> affine = affineOf(b, op, x, prim::extentsAt(shape, axes));
  if (failed(affine))
    return failure();

  Value squares;
  if constexpr (std::is_same_v<Op, LayerNormOp>) {
    Moments moments = momentsOf(b, x, axes);
    x = b.sub(x, b.unreduce(moments.mean, axes, shape));
    squares = b.add(moments.variance, op.getEps());
  } else {
    double machine = getElementTypeOrSelf(x).isF64() ? std::numeric_limits<double>::epsilon()
                                                     : std::numeric_limits<float>::epsilon();
    squares = b.add(mean(b, b.mul(x, x), axes), op.getEps().value_or(machine));
  }
  x = b.mul(x, b.unreduce(inverseRoot(b, squares), axes, shape));
  if (affine->weight)
    x = b.mul(x, expand(b, affine->weight, shape));
  return affine->bias ? b.add(x, expand(b, affine->bias, shape)) : x;
}

static Lowered weightNorm(Lowering &b, WeightNormOp op) {
  FailureOr<Values> operands = b.promote(b.operands());
  if (failed(operands))
    return failure();
  auto [v, g] = std::pair((*operands)[0], (*operands)[1]);
  FailureOr<Axes> kept = op.getAxis() == -1 ? Axes() : b.resolveAxes(v, op.getAxis());
  if (failed(kept))
    return failure();
  Axes axes = prim::otherAxes(*kept, prim::rankOf(v));
  Value squares = b.reduce(prim::Combiner::Sum, b.mul(v, v), axes);
  auto norms = cast<RankedTensorType>(squares.getType());
  auto gains = cast<RankedTensorType>(g.getType());
  if (!norms.hasStaticShape() || !gains.hasStaticShape() ||
      norms.getNumElements() != gains.getNumElements())
    return b.error() << "has norms of " << spell(norms) << ", but gains of " << spell(gains);
  Value scale = b.div(b.reshape(g, prim::shapeOf(norms)), b.apply<math::SqrtOp>(squares));
  return b.mul(v, b.unreduce(scale, axes, prim::shapeOf(v)));
}

void addNormRules(Rules &rules) {
  rules.add<BatchNormOp>(batchNorm);
  rules.add<GroupNormOp>(groupNorm);
  rules.add<LayerNormOp, RmsNormOp>([](Lowering &b, auto op) { return normalizeLastAxes(b, op); });
  rules.add<WeightNormOp>(weightNorm);
}

} // namespace smallnn::snn

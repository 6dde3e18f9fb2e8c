// The derivative of every primitive but the scan. At kinks and ties the choice is PyTorch's.
//
// A rule masks with a select, because a product with zero would let a NaN through. It reads the
// result in place of the operand where it can, because the next layer needs that kept anyway.
#include "compiler/Autodiff/Rules.h"

#include "mlir/IR/TypeUtilities.h"

#include <numbers>

using namespace mlir;
using enum arith::CmpFPredicate;

namespace smallnn::autodiff {

/// PyTorch's floor under `p (1 - p)` in the gradient of binary cross-entropy.
constexpr double kVarianceFloor = 1e-12F;

static Value passThrough(Vjp &v) { return v.grad; }
static Value flat(Vjp &v) { return v.splat(0, v.x.getType()); }
static Value negate(Vjp &v) { return v.neg(v.grad); }
static Value timesOther(Vjp &v) { return v.mul(v.grad, v.other()); }
static Value convertBack(Vjp &v) { return v.convert(v.grad, getElementTypeOrSelf(v.x)); }

/// Of a maximum or minimum of two. A tie is split evenly.
template <arith::CmpFPredicate Loses>
static Value unlessBeaten(Vjp &v) {
  Value half = v.mul(v.grad, 0.5);
  Value share = v.select(v.compare(OEQ, v.operand(0), v.operand(1)), half, v.grad);
  return v.select(v.compare(Loses, v.x, v.other()), 0.0, share);
}

/// The slope at zero is zero.
static Value ofAbs(Vjp &v) {
  Value negated = v.neg(v.grad);
  Value unlessPositive = v.select(v.compare(OLT, v.x, 0.0), negated, 0.0);
  return v.select(v.compare(OGT, v.x, 0.0), v.grad, unlessPositive);
}

/// The rest falls by the whole part of the quotient, even where that has rounded up to an integer.
static Value ofDivisorOfRest(Vjp &v) {
  Value quotient = v.div(v.other(), v.x);
  Value whole = v.apply<math::FloorOp>(v.apply<math::AbsFOp>(quotient));
  return v.mul(v.grad, v.select(v.compare(OLT, quotient, 0.0), whole, v.neg(whole)));
}

/// `x^0` has slope zero, at `x = 0` too.
static Value ofPowerBase(Vjp &v) {
  Value exponent = v.other();
  Value slope = v.mul(exponent, v.apply<math::PowFOp>(v.x, v.sub(exponent, 1.0)));
  Value grad = v.mul(v.grad, slope);
  return v.select(v.compare(OEQ, exponent, 0.0), 0.0, grad);
}

/// `0^x` has slope zero for `x >= 0`.
static Value ofPowerExponent(Vjp &v) {
  Value base = v.other();
  Value grad = v.mul(v.grad, v.mul(v.y, v.apply<math::LogOp>(base)));
  Value isZero = v.compare(OEQ, base, 0.0);
  return v.select(v.apply<arith::AndIOp>(isZero, v.compare(OGE, v.x, 0.0)), 0.0, grad);
}

static Value ofErf(Vjp &v) {
  Value bell = v.apply<math::ExpOp>(v.neg(v.mul(v.x, v.x)));
  return v.mul(v.grad, v.mul(bell, 2 * std::numbers::inv_sqrtpi));
}

static Value ofCrossEntropyProbability(Vjp &v) {
  Value variance = v.apply<arith::MaximumFOp>(v.mul(v.x, v.sub(1.0, v.x)), kVarianceFloor);
  return v.div(v.mul(v.grad, v.sub(v.x, v.other())), variance);
}

static Value ofCrossEntropyTarget(Vjp &v) {
  Value logComplement = v.apply<math::Log1pOp>(v.neg(v.other()));
  return v.mul(v.grad, v.sub(logComplement, v.apply<math::LogOp>(v.other())));
}

static Value ofBroadcast(Vjp &v) {
  ArrayRef<int64_t> axes = cast<prim::BroadcastOp>(v.op).getAxes();
  Value sum = v.reduce(prim::Combiner::Sum, v.grad, prim::otherAxes(axes, prim::rankOf(v.y)));
  // The sum's axes are in the result's order; put them back in the input's.
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(axes)));
  llvm::sort(order, [&](int64_t a, int64_t b) { return axes[a] < axes[b]; });
  return v.broadcast(sum, order, prim::shapeOf(v.x));
}

static Value ofSlice(Vjp &v) {
  auto slice = cast<prim::SliceOp>(v.op);
  int64_t axis = slice.getAxis();
  int64_t before = slice.getStart();
  int64_t after =
      slice.getInput().getType().getDimSize(axis) - slice.getType().getDimSize(axis) - before;
  SmallVector<Value> pieces;
  if (before > 0)
    pieces.push_back(v.zerosAlong(v.x, axis, before));
  pieces.push_back(v.grad);
  if (after > 0)
    pieces.push_back(v.zerosAlong(v.x, axis, after));
  return v.concat(pieces, axis);
}

static Value ofReverse(Vjp &v) { return v.reverse(v.grad, cast<prim::ReverseOp>(v.op).getAxis()); }

/// Taking windows and adding them back are each other's transposes.
template <typename Op, typename Transposed>
static Value ofWindowing(Vjp &v) {
  auto op = cast<Op>(v.op);
  return Transposed::create(v, v.x.getType(), v.grad, op.getAxis(), op.getStride(),
                            op.getDilation());
}

static Value ofGather(Vjp &v) {
  return prim::ScatterAddOp::create(v, v.x.getType(), v.grad, v.other());
}

static Value ofConcat(Vjp &v) {
  int64_t axis = cast<prim::ConcatOp>(v.op).getAxis();
  auto sizeOf = [&](Value piece) {
    return cast<RankedTensorType>(piece.getType()).getDimSize(axis);
  };
  int64_t start = 0;
  for (Value earlier : v.op->getOperands().take_front(v.index))
    start += sizeOf(earlier);
  return v.slice(v.grad, axis, start, sizeOf(v.x));
}

/// The operand and the result trade places: the operand's labels are renumbered from zero, which
/// makes them the new result's axes, and all others are summed over.
static Value ofContraction(Vjp &v) {
  auto contract = cast<prim::ContractOp>(v.op);
  std::array labels = {contract.getLhsAxes(), contract.getRhsAxes()};
  SmallVector<int64_t> order(labels[v.index]);
  auto renumber = [&](int64_t label) -> int64_t {
    if (!llvm::is_contained(order, label))
      order.push_back(label);
    return llvm::find(order, label) - order.begin();
  };
  auto gradLabels = llvm::map_to_vector(llvm::seq(prim::rankOf(v.y)), renumber);
  auto otherLabels = llvm::map_to_vector(labels[1 - v.index], renumber);
  return prim::ContractOp::create(v, v.x.getType(), v.grad, gradLabels, v.other(), otherLabels);
}

/// Each element's place, in C order, among those that it is reduced with.
static Value placeAlong(Vjp &v, ArrayRef<int64_t> axes) {
  prim::Shape reduced = prim::extentsAt(prim::shapeOf(v.x), axes);
  Type element = getElementTypeOrSelf(v.x);
  Value place = v.splat(0, prim::tensorType(reduced, element));
  for (auto [axis, extent] : llvm::enumerate(reduced)) {
    Value count =
        v.convert(prim::IotaOp::create(v, prim::tensorType(extent, v.getI32Type())), element);
    place = v.add(v.mul(place, v.countElements(extent, element)),
                  v.broadcast(count, static_cast<int64_t>(axis), reduced));
  }
  return v.broadcast(place, axes, prim::shapeOf(v.x));
}

static Value ofReduction(Vjp &v) {
  auto reduce = cast<prim::ReduceOp>(v.op);
  auto spread = [&](Value z) { return v.unreduce(z, reduce.getAxes(), prim::shapeOf(v.x)); };
  if (reduce.getCombiner() == prim::Combiner::Sum)
    return spread(v.grad);
  if (reduce.getFirst()) {
    Value place = placeAlong(v, reduce.getAxes());
    Value wins = v.apply<arith::OrIOp>(v.compare(OEQ, v.x, spread(v.y)), v.compare(UNO, v.x, v.x));
    Value first = v.reduce(prim::Combiner::Min, v.select(wins, place, INFINITY), reduce.getAxes());
    return v.select(v.compare(OEQ, place, spread(first)), spread(v.grad), 0.0);
  }
  // A NaN result has no winners, so the product makes its whole gradient NaN, as in PyTorch.
  Value wins = v.convert(v.compare(OEQ, v.x, spread(v.y)), getElementTypeOrSelf(v.x));
  return v.mul(wins, spread(v.div(v.grad, v.reduce(prim::Combiner::Sum, wins, reduce.getAxes()))));
}

template <typename Op>
static void add(RuleTable &table, std::initializer_list<Rule> rules) {
  table[Op::getOperationName()] = rules;
}

static RuleTable buildRules() {
  RuleTable t;
  // clang-format off
  add<arith::AddFOp>(t, {passThrough, passThrough});
  add<arith::SubFOp>(t, {passThrough, negate});
  add<arith::MulFOp>(t, {timesOther, timesOther});
  add<arith::DivFOp>(t, {[](Vjp &v) { return v.div(v.grad, v.other()); },
                         [](Vjp &v) { return v.neg(v.mul(v.div(v.grad, v.x), v.y)); }});
  add<arith::RemFOp>(t, {passThrough, ofDivisorOfRest});
  add<arith::NegFOp>(t, {negate});
  add<arith::MaximumFOp>(t, {unlessBeaten<OLT>, unlessBeaten<OLT>});
  add<arith::MinimumFOp>(t, {unlessBeaten<OGT>, unlessBeaten<OGT>});
  add<arith::SelectOp>(t, {nullptr,
                           [](Vjp &v) { return v.select(v.operand(0), v.grad, 0.0); },
                           [](Vjp &v) { return v.select(v.operand(0), 0.0, v.grad); }});
  add<arith::ExtFOp>(t, {convertBack});
  add<arith::TruncFOp>(t, {convertBack});

  add<math::AbsFOp>(t, {ofAbs});
  add<math::FloorOp>(t, {flat});
  add<math::CeilOp>(t, {flat});
  add<math::RoundEvenOp>(t, {flat});
  add<math::SqrtOp>(t, {[](Vjp &v) { return v.div(v.mul(v.grad, 0.5), v.y); }});
  add<math::ExpOp>(t, {[](Vjp &v) { return v.mul(v.grad, v.y); }});
  add<math::ExpM1Op>(t, {[](Vjp &v) { return v.mul(v.grad, v.add(v.y, 1.0)); }});
  add<math::LogOp>(t, {[](Vjp &v) { return v.div(v.grad, v.x); }});
  add<math::Log1pOp>(t, {[](Vjp &v) { return v.div(v.grad, v.add(v.x, 1.0)); }});
  add<math::TanhOp>(t, {[](Vjp &v) { return v.mul(v.grad, v.sub(1.0, v.mul(v.y, v.y))); }});
  add<math::SinOp>(t, {[](Vjp &v) { return v.mul(v.grad, v.apply<math::CosOp>(v.x)); }});
  add<math::CosOp>(t, {[](Vjp &v) { return v.neg(v.mul(v.grad, v.apply<math::SinOp>(v.x))); }});
  add<math::ErfOp>(t, {ofErf});
  add<math::PowFOp>(t, {ofPowerBase, ofPowerExponent});

  add<prim::SigmoidOp>(t, {[](Vjp &v) { return v.mul(v.grad, v.mul(v.y, v.sub(1.0, v.y))); }});
  add<prim::SoftplusOp>(t, {[](Vjp &v) { return v.mul(v.grad, v.apply<prim::SigmoidOp>(v.x)); }});
  add<prim::BinaryCrossEntropyOp>(t, {ofCrossEntropyProbability, ofCrossEntropyTarget});
  add<prim::BroadcastOp>(t, {ofBroadcast});
  add<prim::ReshapeOp>(t, {[](Vjp &v) { return v.reshape(v.grad, prim::shapeOf(v.x)); }});
  add<prim::SliceOp>(t, {ofSlice});
  add<prim::ReverseOp>(t, {ofReverse});
  add<prim::WindowOp>(t, {ofWindowing<prim::WindowOp, prim::OverlapAddOp>});
  add<prim::OverlapAddOp>(t, {ofWindowing<prim::OverlapAddOp, prim::WindowOp>});
  add<prim::GatherOp>(t, {ofGather, nullptr});
  add<prim::ScatterAddOp>(t, {[](Vjp &v) { return v.gather(v.grad, v.other()); }, nullptr});
  add<prim::ConcatOp>(t, {ofConcat});
  add<prim::ContractOp>(t, {ofContraction, ofContraction});
  add<prim::ReduceOp>(t, {ofReduction});
  // clang-format on
  return t;
}

const RuleTable &derivativeRules() {
  static const RuleTable table = buildRules();
  return table;
}

} // namespace smallnn::autodiff

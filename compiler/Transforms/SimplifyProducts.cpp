// Rules that move the cheap factors of products and quotients down to a lower rank.
#include "compiler/Transforms/Simplify.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace smallnn::simplify {

/// A product may be revisited as it grows, so the cost stays linear only with a limit on its size.
constexpr size_t kMaxFactors = 32;

static bool isProduct(Operation *op) { return isa_and_present<arith::MulFOp, arith::NegFOp>(op); }

/// Whether `op` is a product that only a larger product uses.
static bool isPartialProduct(Operation *op) {
  return isProduct(op) && op->hasOneUse() && isProduct(*op->user_begin()) &&
         op->user_begin()->getBlock() == op->getBlock();
}

/// `-(s * x) * (t * y)` is `(x * y) * -(s * t)`, where `s` and `t` are broadcasts whose product has
/// a lower rank than the whole.
static Value gatherFactors(Operation *root, prim::Builder &b) {
  if (!isProduct(root) || isPartialProduct(root) ||
      !isa<RankedTensorType>(root->getResult(0).getType()))
    return {};

  SmallVector<Value> factors;
  size_t negations = 0;
  for (SmallVector<Value> pending = {root->getResult(0)}; !pending.empty();) {
    if (factors.size() + negations + pending.size() > kMaxFactors)
      return {};
    Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (op == root || isPartialProduct(op)) {
      negations += isa<arith::NegFOp>(op) ? 1 : 0;
      llvm::append_range(pending, llvm::reverse(op->getOperands()));
    } else {
      factors.push_back(value);
    }
  }

  // The lowest ranks come first, so that scalars meet at rank 0.
  SmallVector<Value> small;
  SmallVector<Value> large = std::move(factors);
  llvm::SmallBitVector smallAxes(prim::rankOf(root->getResult(0)));
  for (size_t rank = 0; rank < smallAxes.size(); ++rank) {
    for (Value factor : std::exchange(large, {})) {
      SmallVector<int64_t> axes = varyingAxes(factor);
      llvm::SmallBitVector joint = smallAxes;
      for (int64_t axis : axes)
        joint.set(axis);
      if (axes.size() == rank && !joint.all()) {
        small.push_back(factor);
        smallAxes = joint;
      } else {
        large.push_back(factor);
      }
    }
  }
  if (small.empty() || large.empty() || small.size() + negations < 2)
    return {};

  auto multiply = [&](ValueRange values) {
    return llvm::accumulate(values.drop_front(), values.front(),
                            [&](Value x, Value y) { return b.mul(x, y); });
  };
  Value scale = atLowestRank(b, small, [&](ValueRange narrowed) {
    return negations % 2 == 0 ? multiply(narrowed) : b.neg(multiply(narrowed));
  });
  return b.mul(multiply(large), scale);
}

/// Whether `value` is `x - max(x)`, as in a softmax.
static bool isShiftedByMaximum(Value value) {
  auto difference = value.getDefiningOp<arith::SubFOp>();
  auto spread = difference ? difference.getRhs().getDefiningOp<prim::BroadcastOp>() : nullptr;
  auto maximum = spread ? spread.getInput().getDefiningOp<prim::ReduceOp>() : nullptr;
  return maximum && maximum.getCombiner() == prim::Combiner::Max &&
         maximum.getInput() == difference.getLhs() &&
         llvm::equal(spread.getAxes(), prim::otherAxes(maximum.getAxes(), prim::rankOf(value)));
}

static const llvm::fltSemantics &semanticsOf(Value value) {
  return cast<FloatType>(getElementTypeOrSelf(value)).getFloatSemantics();
}

/// A bound on the magnitude of the finite elements of `value`, from at most `depth` ops above it.
static double magnitudeBound(Value value, int depth) {
  constexpr double kMaxInteger = 0x1p63;
  constexpr double kMaxElements = 0x1p48;
  double largest = APFloat::getLargest(semanticsOf(value)).convertToDouble();
  if (std::optional<double> number = splatValue(value))
    return std::abs(*number);
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0)
    return largest;
  auto of = [&](unsigned operand) { return magnitudeBound(op->getOperand(operand), depth - 1); };
  return TypeSwitch<Operation *, double>(op)
      .Case<prim::BroadcastOp, prim::ReshapeOp, arith::NegFOp, arith::ExtFOp, arith::TruncFOp>(
          [&](auto) { return of(0); })
      .Case([&](arith::SIToFPOp) { return kMaxInteger; })
      .Case([&](math::SqrtOp) { return std::sqrt(of(0)); })
      .Case([&](math::ExpOp exp) { return isShiftedByMaximum(exp.getOperand()) ? 1 : largest; })
      .Case([&](arith::SelectOp) { return std::max(of(1), of(2)); })
      .Case<arith::AddFOp, arith::SubFOp>([&](auto) { return of(0) + of(1); })
      .Case([&](arith::MulFOp) { return of(0) * of(1); })
      .Case([&](prim::ReduceOp) { return of(0) * kMaxElements; })
      .Default(largest);
}

/// `x / broadcast(d)` is `x * broadcast(1 / d)`, unless that reciprocal could leave the normal
/// range. A denormal `d` needs no proof, because a step treats it as zero either way.
static Value multiplyByReciprocal(arith::DivFOp op, prim::Builder &b) {
  constexpr int kDepth = 6;
  Value divisor = op.getRhs();
  if (!divisor.getDefiningOp<prim::BroadcastOp>() || !isLowRank(divisor) ||
      isLowRank(op.getOperands()))
    return {};
  double smallest = APFloat::getSmallestNormalized(semanticsOf(divisor)).convertToDouble();
  double bound = magnitudeBound(divisor, kDepth);
  if (bound >= smallest && bound <= 1 / smallest)
    return b.mul(op.getLhs(), b.div(1.0, divisor));
  return {};
}

static Value negateAfterSum(prim::ReduceOp op, prim::Builder &b) {
  auto negation = op.getInput().getDefiningOp<arith::NegFOp>();
  if (!negation || op.getCombiner() != prim::Combiner::Sum)
    return {};
  return b.neg(b.reduce(prim::Combiner::Sum, negation.getOperand(), op.getAxes()));
}

void addProductRules(RewritePatternSet &patterns) {
  addRules(patterns, gatherFactors, multiplyByReciprocal, negateAfterSum);
}

} // namespace smallnn::simplify

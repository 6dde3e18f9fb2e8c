#include "compiler/Transforms/Simplify.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn::simplify {

static bool isElementwise(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1 &&
         isa<RankedTensorType>(op->getResult(0).getType());
}

/// The `x` of `-x`, or null.
static Value negated(Value value) {
  auto negation = value.getDefiningOp<arith::NegFOp>();
  return negation ? negation.getOperand() : Value();
}

static Value foldConstants(Operation *op, prim::Builder &b) {
  if (!isElementwise(op))
    return {};
  SmallVector<Attribute> operands(op->getNumOperands());
  for (auto [operand, constant] : llvm::zip_equal(op->getOperands(), operands))
    if (!matchPattern(operand, m_Constant(&constant)))
      return {};
  SmallVector<OpFoldResult> folded;
  if (failed(op->fold(operands, folded)) || folded.empty())
    return {};
  if (auto value = dyn_cast<Value>(folded.front()))
    return value;
  // A shift by too many bits folds to poison.
  auto elements = dyn_cast<DenseElementsAttr>(cast<Attribute>(folded.front()));
  return elements ? arith::ConstantOp::create(b, elements) : Value();
}

static Value splatAsBroadcast(arith::ConstantOp op, prim::Builder &b) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!splat || !isa<RankedTensorType>(op.getType()) || prim::rankOf(op) == 0)
    return {};
  Value scalar =
      arith::ConstantOp::create(b, splat.resizeSplat(prim::tensorType({}, splat.getElementType())));
  return b.broadcast(scalar, {}, prim::shapeOf(op.getType()));
}

/// `f(broadcast(x), broadcast(y))` is `broadcast(f(x, y))`.
static Value computeBeforeBroadcast(Operation *op, prim::Builder &b) {
  if (!isElementwise(op) || !isLowRank(op->getOperands()))
    return {};
  return atLowestRank(b, op->getOperands(), [&](ValueRange operands) {
    return b.cloneAs(op, operands, prim::shapeOf(operands.front()));
  });
}

template <typename Op, int Identity>
static Value dropIdentity(Op op, prim::Builder &) {
  if (splatValue(op.getRhs()) == Identity)
    return op.getLhs();
  if (op->template hasTrait<OpTrait::IsCommutative>() && splatValue(op.getLhs()) == Identity)
    return op.getRhs();
  return {};
}

static Value simplifySum(arith::AddFOp op, prim::Builder &b) {
  // As a product, this joins the other factors of a square's gradient.
  if (op.getLhs() == op.getRhs())
    return b.mul(op.getLhs(), 2.0);
  if (Value x = negated(op.getRhs()))
    return b.sub(op.getLhs(), x);
  if (Value x = negated(op.getLhs()))
    return b.sub(op.getRhs(), x);
  return {};
}

static Value simplifyDifference(arith::SubFOp op, prim::Builder &b) {
  Value x = negated(op.getRhs());
  return x ? b.add(op.getLhs(), x) : Value();
}

static Value simplifyNegation(arith::NegFOp op, prim::Builder &) {
  return negated(op.getOperand());
}

static Value simplifyPower(math::PowFOp op, prim::Builder &b) {
  Value x = op.getLhs();
  std::optional<double> exponent = splatValue(op.getRhs());
  if (!exponent || !llvm::is_contained({0.5, 1.0, 2.0, 3.0}, std::abs(*exponent)))
    return {};
  Value power = std::abs(*exponent) == 0.5 ? b.apply<math::SqrtOp>(x) : x;
  for (int factors = 2; factors <= std::abs(*exponent); ++factors)
    power = b.mul(power, x);
  return *exponent < 0 ? b.div(1.0, power) : power;
}

static Value simplifySelect(arith::SelectOp op, prim::Builder &) {
  if (std::optional<double> condition = splatValue(op.getCondition()))
    return *condition != 0 ? op.getTrueValue() : op.getFalseValue();
  return op.getTrueValue() == op.getFalseValue() ? op.getTrueValue() : Value();
}

/// Whether `select` gives a `y` that compares with the constant `c` just as `x` does.
static bool keepsComparison(arith::SelectOp select, arith::CmpFOp compare) {
  Value x = compare.getLhs();
  std::optional<double> c = splatValue(compare.getRhs());
  if (!c)
    return false;
  // One choice must be `x`, and the one that is taken for `x = c` must stay on that side of `c`.
  bool holdsAtC = arith::applyCmpPredicate(compare.getPredicate(), APFloat(*c), APFloat(*c));
  Value atC = holdsAtC ? select.getTrueValue() : select.getFalseValue();
  if (x != (holdsAtC ? select.getFalseValue() : select.getTrueValue()))
    return false;
  if (splatValue(atC) == c)
    return true;
  // A leaky relu's `slope * x` stays at or below zero.
  using enum arith::CmpFPredicate;
  auto product = atC.getDefiningOp<arith::MulFOp>();
  if (c != 0 || !product || !llvm::is_contained(product.getOperands(), x) ||
      !llvm::is_contained({OGT, UGT, OLE, ULE}, compare.getPredicate()))
    return false;
  std::optional<double> slope =
      splatValue(product.getLhs() == x ? product.getRhs() : product.getLhs());
  return slope && *slope > 0 && std::isfinite(*slope);
}

/// After `y = select(x <= 0, 0, x)`, later uses of the condition become `y <= 0`. The gradient of
/// a relu then needs only `y`, which the next layer's gradient keeps anyway.
static LogicalResult compareResultInstead(arith::SelectOp select, PatternRewriter &rewriter) {
  auto compare = select.getCondition().getDefiningOp<arith::CmpFOp>();
  if (!compare || !keepsComparison(select, compare))
    return failure();
  bool changed = false;
  for (OpOperand &use : llvm::make_early_inc_range(compare->getUses())) {
    Operation *user = select->getBlock()->findAncestorOpInBlock(*use.getOwner());
    if (!user || !select->isBeforeInBlock(user))
      continue;
    // Next to the use, so that the mask is not what gets kept.
    prim::Builder b(compare.getLoc(), rewriter);
    b.setInsertionPoint(use.getOwner());
    Value condition = b.compare(compare.getPredicate(), select.getResult(), compare.getRhs());
    rewriter.modifyOpInPlace(use.getOwner(), [&] { use.set(condition); });
    changed = true;
  }
  return success(changed);
}

static LogicalResult dropPassingCheck(prim::CheckOp check, PatternRewriter &rewriter) {
  if (splatValue(check.getCondition()) != 1)
    return failure();
  rewriter.eraseOp(check);
  return success();
}

void addElementwiseRules(RewritePatternSet &patterns) {
  addRules(patterns, foldConstants, computeBeforeBroadcast, splatAsBroadcast,
           dropIdentity<arith::AddFOp, 0>, dropIdentity<arith::SubFOp, 0>,
           dropIdentity<arith::MulFOp, 1>, dropIdentity<arith::DivFOp, 1>,
           dropIdentity<arith::AddIOp, 0>, dropIdentity<arith::MulIOp, 1>, simplifySum,
           simplifyDifference, simplifyNegation, simplifyPower, simplifySelect);
  patterns.add(compareResultInstead).add(dropPassingCheck);
}

} // namespace smallnn::simplify

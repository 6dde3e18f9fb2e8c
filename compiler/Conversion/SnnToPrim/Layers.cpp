// Declarations, matrix products, noise and derivatives.

#include "compiler/Conversion/SnnToPrim/Lowering.h"

#include <cmath>

using namespace mlir;

namespace smallnn::snn {

static Lowered readDeclared(Lowering &b, FailureOr<prim::SlotOp> slot) {
  if (failed(slot))
    return failure();
  return read(b, *slot);
}

static Lowered input(Lowering &b, InputOp op) {
  return readDeclared(
      b, b.declarations.array(op, prim::Role::Input, op.getLabel(), *op.getDeclaredType()));
}

static Lowered output(Lowering &b, OutputOp op) {
  Value x = b.operands()[0];
  FailureOr<prim::SlotOp> slot =
      b.declarations.array(op, prim::Role::Output, op.getLabel(), x.getType());
  if (failed(slot))
    return failure();
  write(b, *slot, x);
  return x;
}

static Lowered parameter(Lowering &b, ParameterOp op) {
  return b.parameter(op.getLabel(), *op.getDeclaredType(), op.getInit(), op.getFrozen());
}

static Lowered hyperparameter(Lowering &b, HyperparameterOp op) {
  return readDeclared(b, b.declarations.hyperparameter(op, op.getLabel(), op.getValue()));
}

static Lowered constant(Lowering &b, ConstantOp op) {
  const Literal *literal = b.literalOf(b.operands()[0]);
  if (!literal)
    return b.error() << "needs a number or a list";
  if (!op.getDeclaredType())
    return b.operands()[0];
  RankedTensorType type = *op.getDeclaredType();
  if (!type.hasStaticShape())
    return b.error() << "needs a fixed shape, but has " << spell(type)
                     << "; a scalar broadcasts to any shape";
  return materialize(b, op, *literal, type);
}

/// The bias may be null.
static Value affine(Lowering &b, Value x, Value weight, Value bias) {
  prim::Shape shape = prim::shapeOf(x);
  shape.back() = prim::shapeOf(weight).front();
  int64_t last = std::ssize(shape) - 1;
  int64_t summed = last + 1;
  auto axes = llvm::to_vector(llvm::seq(last));
  axes.push_back(summed);
  Value product = prim::ContractOp::create(b, prim::tensorType(shape, getElementTypeOrSelf(x)), x,
                                           axes, weight, ArrayRef<int64_t>{last, summed});
  return bias ? b.add(product, b.broadcast(bias, last, shape)) : product;
}

static Lowered linear(Lowering &b, LinearOp op) {
  Lowered x = b.require(b.operands()[0]);
  if (failed(x) || failed(b.resolveStaticAxis(*x, -1)))
    return failure();
  if (!op.getBias() && op.getBiasInit())
    return b.error() << "has `bias_init`, but no bias";

  int64_t inputs = prim::shapeOf(*x).back().size();
  Initializer standard = {.kind = Initializer::Kind::Uniform, .spread = 1 / std::sqrt(inputs)};
  auto own = [&](StringRef suffix, ArrayRef<prim::Extent> shape,
                 const std::optional<Initializer> &init) {
    return b.parameter((op.getLabel() + suffix).str(),
                       prim::tensorType(shape, getElementTypeOrSelf(*x)), init.value_or(standard),
                       op.getFrozen());
  };
  Lowered weight = own(".weight", {op.getFeatures(), inputs}, op.getInit());
  if (failed(weight))
    return failure();
  Lowered bias = op.getBias() ? own(".bias", {op.getFeatures()}, op.getBiasInit()) : Value();
  if (failed(bias))
    return failure();
  return affine(b, *x, *weight, *bias);
}

static Lowered dense(Lowering &b, DenseOp) {
  FailureOr<Values> operands = b.promote(b.operands());
  if (failed(operands) || failed(b.resolveAxis(operands->front(), -1)))
    return failure();
  operands->resize(3);
  auto [x, weight, bias] = std::tuple((*operands)[0], (*operands)[1], (*operands)[2]);
  prim::Shape matrix = prim::shapeOf(weight);
  if (matrix.size() != 2)
    return b.error() << "needs a weight of shape [out, in], but got " << spellType(weight);
  if (prim::Extent features = prim::shapeOf(x).back(); features != matrix[1])
    return b.error() << "has an input of " << prim::toString(features)
                     << " features, but a weight of " << prim::toString(matrix[1]) << " columns";
  if (bias && prim::shapeOf(bias) != prim::Shape{matrix[0]})
    return b.error() << "needs a bias of shape [" << prim::toString(matrix[0]) << "], but got "
                     << spellType(bias);
  return affine(b, x, weight, bias);
}

static Lowered matmul(Lowering &b, MatmulOp) {
  FailureOr<Values> operands = b.promote(b.operands());
  if (failed(operands))
    return failure();
  auto [lhs, rhs] = std::pair((*operands)[0], (*operands)[1]);
  if (failed(b.resolveAxis(lhs, -1)) || failed(b.resolveAxis(rhs, -1)))
    return failure();
  prim::Shape left = prim::shapeOf(lhs);
  prim::Shape right = prim::shapeOf(rhs);
  prim::Extent depth = right.size() == 1 ? right.back() : right.end()[-2];
  if (left.back() != depth)
    return b.error() << "cannot multiply " << spellType(lhs) << " by " << spellType(rhs) << ": "
                     << prim::toString(left.back()) << " is not " << prim::toString(depth);

  auto batchOf = [](ArrayRef<prim::Extent> shape) {
    return shape.drop_back(std::min<size_t>(shape.size(), 2));
  };
  FailureOr<prim::Shape> batch = b.broadcastShapes(batchOf(left), batchOf(right));
  if (failed(batch))
    return failure();

  prim::Shape shape = *batch;
  if (left.size() > 1)
    shape.push_back(left.end()[-2]);
  if (right.size() > 1)
    shape.push_back(right.back());
  int64_t summed = std::ssize(shape);
  using Labels = SmallVector<int64_t>;
  Labels leftLabels = left.size() > 1 ? Labels{std::ssize(*batch), summed} : Labels{summed};
  Labels rightLabels = right.size() > 1 ? Labels{summed, summed - 1} : Labels{summed};

  // A batch axis that would be broadcast is dropped, so that no copy of a matrix is made.
  auto labelBatch = [&](Value x, ArrayRef<prim::Extent> own, Labels &labels) {
    prim::Shape kept(own.take_back(labels.size()));
    for (auto [extent, axis] :
         llvm::zip(llvm::reverse(batchOf(own)), llvm::reverse(llvm::seq(std::ssize(*batch))))) {
      if (extent == shape[axis]) {
        kept.insert(kept.begin(), extent);
        labels.insert(labels.begin(), axis);
      }
    }
    return b.reshape(x, kept);
  };
  lhs = labelBatch(lhs, left, leftLabels);
  rhs = labelBatch(rhs, right, rightLabels);
  return Value(prim::ContractOp::create(b, prim::tensorType(shape, getElementTypeOrSelf(lhs)), lhs,
                                        leftLabels, rhs, rightLabels));
}

static Lowered dropout(Lowering &b, DropoutOp op) {
  Lowered x = b.require(b.operands()[0]);
  double p = op.getP();
  if (failed(x) || !b.training || p == 0)
    return x;
  Value draw = b.uniform(prim::tensorType(prim::shapeOf(*x), b.getF32Type()));
  Value kept = b.compare(arith::CmpFPredicate::OGE, draw, p);
  return b.select(kept, b.mul(*x, p == 1 ? 0 : 1 / (1 - p)), 0.0);
}

static Lowered randnLike(Lowering &b, RandnLikeOp) {
  Lowered x = b.require(b.operands()[0]);
  if (failed(x))
    return failure();
  return standardNormal(b, [&] { return b.uniform(x->getType()); });
}

static Lowered grad(Lowering &b, GradOp) {
  Value x = b.operands()[1];
  Lowered y = b.require(b.operands()[0]);
  if (failed(y) || failed(b.require(x)))
    return failure();
  if (b.literalOf(x))
    return b.error() << "cannot differentiate with respect to a literal; give `constant` a type";
  return Value(prim::GradOp::create(b, *y, x).getResult(0));
}

static Lowered stopGradient(Lowering &b, StopGradientOp) {
  Value x = b.operands()[0];
  return holdsFloats(x) ? b.apply<prim::StopGradientOp>(x) : x;
}

void addLayerRules(Rules &rules) {
  rules.add<InputOp>(input);
  rules.add<OutputOp>(output);
  rules.add<ParameterOp>(parameter);
  rules.add<HyperparameterOp>(hyperparameter);
  rules.add<ConstantOp>(constant);
  rules.add<LinearOp>(linear);
  rules.add<DenseOp>(dense);
  rules.add<MatmulOp>(matmul);
  rules.add<DropoutOp>(dropout);
  rules.add<RandnLikeOp>(randnLike);
  rules.add<GradOp>(grad);
  rules.add<StopGradientOp>(stopGradient);
}

} // namespace smallnn::snn

// Products with weights, attention and derivatives.

#include "compiler/Conversion/SnnToPrim/Layer.h"

#include <cmath>

using namespace mlir;

namespace smallnn::snn {

static Lowered linear(Lowering &b, LinearOp op) {
  Lowered x = b.require(b.operands()[0]);
  if (failed(x) || failed(b.resolveStaticAxis(*x, -1)))
    return failure();
  if (!op.getBias() && op.getBiasInit())
    return b.error() << "has `bias_init`, but no bias";

  int64_t inputs = prim::shapeOf(*x).back().size();
  Initializer standard = Initializer::uniformFor(inputs);
  Weights own(b, op, *x);
  Value weight = own.get("weight", {}, {op.getFeatures(), inputs}, op.getInit().value_or(standard));
  Value bias =
      own.get("bias", op.getBiasAttr(), {op.getFeatures()}, op.getBiasInit().value_or(standard));
  if (failed(own.status()))
    return failure();
  return affine(b, *x, weight, bias);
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

static Lowered multiplyMatrices(Lowering &b, Value lhs, Value rhs) {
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

static Lowered matmul(Lowering &b, MatmulOp) {
  FailureOr<Values> operands = b.promote(b.operands());
  if (failed(operands))
    return failure();
  return multiplyMatrices(b, (*operands)[0], (*operands)[1]);
}

static Lowered embedding(Lowering &b, EmbeddingOp op) {
  Value table = b.setting(op.getWeightAttr());
  bool describesOwn = op.getLabel() || op.getCount() || op.getFeatures() || op.getInit();
  if (table ? describesOwn : !op.getLabel() || !op.getCount() || !op.getFeatures())
    return b.error() << "needs either a name with `count` and `features`, or `weight`";
  auto type = table ? cast<RankedTensorType>(table.getType())
                    : prim::tensorType({*op.getCount(), *op.getFeatures()}, b.defaultFloat);
  if (type.getRank() != 2 || !type.hasStaticShape() || !isa<FloatType>(type.getElementType()))
    return b.error() << "needs a float table of shape [count, features], but got " << spell(type);

  int64_t count = type.getDimSize(0);
  std::optional<int64_t> padding = op.getPaddingIdx();
  if (padding && (*padding < -count || *padding >= count))
    return b.error() << "has `padding_idx` " << *padding << ", but " << count << " rows";
  if (padding && *padding < 0)
    *padding += count;
  Initializer standard = {.kind = Initializer::Kind::Normal, .spread = 1, .zeroRow = padding};
  Lowered weight = table ? table
                         : b.parameter((*op.getLabel() + ".weight").str(), type,
                                       op.getInit().value_or(standard), op.getFrozen());
  Lowered indices = checkIndices(b, b.operands()[0], count, "embedding index");
  if (failed(weight) || failed(indices))
    return failure();

  Value vectors = b.gather(*weight, *indices);
  if (!padding)
    return vectors;
  Value isPadding = b.compare(arith::CmpIPredicate::eq, *indices, static_cast<double>(*padding));
  return b.select(b.unreduce(isPadding, prim::rankOf(*indices), prim::shapeOf(vectors)),
                  b.apply<prim::StopGradientOp>(vectors), vectors);
}

static Lowered maskScores(Lowering &b, AttentionOp op, Value scores) {
  prim::Shape shape = prim::shapeOf(scores);
  if (op.getCausal()) {
    ArrayRef pairs = ArrayRef(shape).take_back(2);
    Value query = positions(b, pairs, 0, b.getI32Type());
    Value isPast =
        b.compare(arith::CmpIPredicate::sle, positions(b, pairs, 1, b.getI32Type()), query);
    scores = b.select(expand(b, isPast, shape), scores, -kInfinity);
  }
  Value written = b.setting(op.getMaskAttr());
  if (!written)
    return scores;
  Lowered mask = b.fit("a mask", written, holdsBools(written) ? written : scores, shape);
  if (failed(mask))
    return failure();
  return holdsBools(*mask) ? b.select(*mask, scores, -kInfinity) : b.add(scores, *mask);
}

static Lowered attention(Lowering &b, AttentionOp op) {
  FailureOr<Values> operands = b.promote(b.operands());
  auto lacksAxes = [&](Value x) { return failed(b.resolveAxis(x, -2)); };
  if (failed(operands) || llvm::any_of(*operands, lacksAxes) ||
      failed(b.resolveStaticAxis(operands->front(), -1)))
    return failure();
  auto [query, key, value] = std::tuple((*operands)[0], (*operands)[1], (*operands)[2]);
  double scale = op.getScale().value_or(1 / std::sqrt(prim::shapeOf(query).back().size()));
  Value columns = moveAxis(b, key, prim::rankOf(key) - 1, prim::rankOf(key) - 2);
  Lowered scores = multiplyMatrices(b, query, columns);
  if (succeeded(scores))
    scores = maskScores(b, op, b.mul(*scores, scale));
  if (failed(scores))
    return failure();

  prim::Shape shape = prim::shapeOf(*scores);
  int64_t keys = std::ssize(shape) - 1;
  Value shift = b.unreduce(finiteMaximum(b, *scores, keys), keys, shape);
  Value powers = b.apply<math::ExpOp>(b.sub(*scores, shift));
  Value total = b.reduce(prim::Combiner::Sum, powers, keys);
  // Only a query that sees no key has a total of zero.
  total = b.select(b.compare(arith::CmpFPredicate::OEQ, total, 0.0), 1.0, total);
  Lowered mixed = dropOut(b, powers, op.getDropout(), b.trains(op.getTraining()), axesOf(powers));
  if (succeeded(mixed))
    mixed = multiplyMatrices(b, *mixed, value);
  if (failed(mixed))
    return failure();
  // Dividing after the product saves a pass over all pairs, forward and backward.
  Value share = insertAxis(b, b.div(1.0, total), keys);
  return b.mul(*mixed, expand(b, share, prim::shapeOf(*mixed)));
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
  rules.add<LinearOp>(linear);
  rules.add<DenseOp>(dense);
  rules.add<MatmulOp>(matmul);
  rules.add<EmbeddingOp>(embedding);
  rules.add<AttentionOp>(attention);
  rules.add<GradOp>(grad);
  rules.add<StopGradientOp>(stopGradient);
}

} // namespace smallnn::snn

#include "compiler/Conversion/SnnToPrim/Lowering.h"

#include "dialects/Snn/Limits.h"

using namespace mlir;

namespace smallnn::snn {

Rules::Rules() {
  addLayerRules(*this);
  addElementwiseRules(*this);
  addAxisRules(*this);
  addLossRules(*this);
}

const Rules::Rule *Rules::find(Operation *op) const {
  auto found = rules.find(op->getName().getTypeID());
  return found == rules.end() ? nullptr : &found->second;
}

static bool declaresF64(Operation &op) {
  auto type = op.getAttrOfType<TypeAttr>(kDeclaredTypeAttr);
  return type && getElementTypeOrSelf(type.getValue()).isF64();
}

LogicalResult Lowering::lower(ModelOp model, ArrayRef<Operation *> roots) {
  Block &body = *model.getBody();
  defaultFloat = llvm::any_of(body, declaresF64) ? Type(getF64Type()) : getF32Type();

  DenseSet<Operation *> needed(roots.begin(), roots.end());
  for (Operation &op : llvm::reverse(body))
    if (needed.contains(&op))
      for (Value operand : op.getOperands())
        needed.insert(operand.getDefiningOp());

  // Numbering streams by position makes an op's draws independent of which others are needed.
  constexpr int64_t kStreamsPerOp = 16;
  for (auto [position, op] : llvm::enumerate(body)) {
    nextStream = static_cast<int64_t>(position) * kStreamsPerOp;
    if (needed.contains(&op) && failed(lower(&op)))
      return failure();
  }
  return success();
}

LogicalResult Lowering::lower(Operation *op) {
  current = op;
  setLoc(op->getLoc());
  currentOperands.clear();
  for (OpFoldResult operand : writtenOperands(op)) {
    if (auto value = dyn_cast<Value>(operand)) {
      currentOperands.push_back(resultOf(value.getDefiningOp()));
      continue;
    }
    Literal literal = *readLiteral(cast<Attribute>(operand));
    currentOperands.push_back(
        *materialize(*this, op, literal, prim::tensorType(literal.shape, defaultFloat)));
    literals[currentOperands.back()] = std::move(literal);
  }

  const Rules::Rule *rule = rules.find(op);
  if (!rule)
    return error() << "has no decomposition into primitives";
  Lowered result = (*rule)(*this, op);
  if (failed(result))
    return failure();
  results[op] = *result;
  return checkLimits(getLoc(), prim::shapeOf(*result));
}

const Literal *Lowering::literalOf(Value value) const {
  auto found = literals.find(value);
  return found == literals.end() ? nullptr : &found->second;
}

Lowered Lowering::convertOperand(Value value, Type element) {
  if (const Literal *literal = literalOf(value))
    return materialize(*this, current, *literal, prim::tensorType(literal->shape, element));
  return convert(value, element);
}

/// Null if the domain holds the type.
static const char *whatIsNeeded(Domain domain, Type element) {
  switch (domain) {
  case Domain::Floats:
    return isa<FloatType>(element) ? nullptr : "f32 or f64";
  case Domain::Numbers:
    return element.isInteger(1) ? "f32, f64 or i64" : nullptr;
  case Domain::Bools:
    return element.isInteger(1) ? nullptr : "bool";
  case Domain::Any:
    return nullptr;
  }
  llvm_unreachable("every domain is handled above");
}

FailureOr<Values> Lowering::promote(ArrayRef<Value> values, Domain domain) {
  auto strength = [&](Value value) {
    return std::tuple(!literalOf(value), !prim::shapeOf(value).empty(),
                      getElementTypeOrSelf(value).getIntOrFloatBitWidth());
  };
  Value strongest = *std::ranges::max_element(values, {}, strength);
  Type element = literalOf(strongest) && domain == Domain::Bools ? getI1Type()
                                                                 : getElementTypeOrSelf(strongest);
  if (const char *needed = whatIsNeeded(domain, element))
    return error() << "needs " << needed << ", but got " << spellType(strongest)
                   << "; convert it with `cast`";

  Values promoted;
  for (Value value : values) {
    Type own = getElementTypeOrSelf(value);
    bool yields = literalOf(value) ||
                  (prim::shapeOf(value).empty() && isa<FloatType>(own) && isa<FloatType>(element));
    if (own != element && !yields)
      return error() << "cannot mix " << spellType(strongest) << " with " << spellType(value)
                     << "; convert one with `cast`";
    Lowered converted = convertOperand(value, element);
    if (failed(converted))
      return failure();
    promoted.push_back(*converted);
  }
  return promoted;
}

Lowered Lowering::require(Value value, Domain domain) {
  FailureOr<Values> promoted = promote(value, domain);
  if (failed(promoted))
    return failure();
  return promoted->front();
}

FailureOr<prim::Shape> Lowering::broadcastShapes(ArrayRef<prim::Extent> lhs,
                                                 ArrayRef<prim::Extent> rhs) {
  prim::Shape shape(std::max(lhs.size(), rhs.size()), 1);
  for (ArrayRef<prim::Extent> side : {lhs, rhs}) {
    for (auto [common, extent] : llvm::zip(llvm::reverse(shape), llvm::reverse(side))) {
      if (common == 1)
        common = extent;
      else if (extent != common && extent != 1)
        return error() << "cannot broadcast " << prim::toString(lhs) << " with "
                       << prim::toString(rhs) << ": " << prim::toString(common) << " is not "
                       << prim::toString(extent);
    }
  }
  if (failed(checkLimits(getLoc(), shape)))
    return failure();
  return shape;
}

FailureOr<Values> Lowering::broadcastTogether(ArrayRef<Value> values) {
  FailureOr<prim::Shape> shape = prim::Shape();
  for (Value value : values)
    if (shape = broadcastShapes(*shape, prim::shapeOf(value)); failed(shape))
      return failure();
  return llvm::map_to_vector<3>(values, [&](Value value) {
    return prim::shapeOf(value).empty() ? value : expand(*this, value, *shape);
  });
}

FailureOr<Values> Lowering::alignOperands(Domain domain) {
  FailureOr<Values> promoted = promote(operands(), domain);
  if (failed(promoted))
    return failure();
  return broadcastTogether(*promoted);
}

FailureOr<int64_t> Lowering::resolveAxis(Value x, int64_t axis) {
  int64_t rank = std::ssize(prim::shapeOf(x));
  if (axis < -rank || axis >= rank)
    return error() << "needs axis " << axis << ", but " << spellType(x) << " has " << rank
                   << (rank == 1 ? " axis" : " axes");
  return axis < 0 ? axis + rank : axis;
}

FailureOr<int64_t> Lowering::resolveStaticAxis(Value x, int64_t axis) {
  FailureOr<int64_t> resolved = resolveAxis(x, axis);
  if (succeeded(resolved) && !prim::shapeOf(x)[*resolved].isStatic())
    return error() << "needs axis " << axis << " to have a fixed size, but got " << spellType(x);
  return resolved;
}

Value Lowering::uniform(Type type) {
  Value seed = read(*this, declarations.seed);
  return prim::RandomOp::create(*this, type, seed, read(*this, declarations.step), nextStream++);
}

Lowered Lowering::parameter(StringRef label, RankedTensorType type, const Initializer &init,
                            bool frozen) {
  FailureOr<prim::SlotOp> slot = declarations.parameter(current, label, type, init);
  if (failed(slot))
    return failure();
  Value value = read(*this, *slot);
  if (!frozen)
    trainables[*slot] = value;
  return value;
}

} // namespace smallnn::snn

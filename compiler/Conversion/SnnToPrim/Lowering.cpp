#include "compiler/Conversion/SnnToPrim/Lowering.h"

#include "dialects/Snn/Limits.h"

using namespace mlir;

namespace smallnn::snn {

Rules::Rules() {
  addSurfaceRules(*this);
  addLayerRules(*this);
  addEinsumRules(*this);
  addScanRules(*this);
  addOdeRules(*this);
  addRecurrentRules(*this);
  addConvolutionRules(*this);
  addPoolingRules(*this);
  addNormRules(*this);
  addSamplingRules(*this);
  addElementwiseRules(*this);
  addAxisRules(*this);
  addIndexingRules(*this);
  addReductionRules(*this);
  addLossRules(*this);
}

FailureOr<Values> Rules::asResults(Lowered result) {
  if (failed(result))
    return failure();
  return Values{*result};
}

FailureOr<Values> Rules::asResults(LogicalResult status) {
  if (failed(status))
    return failure();
  return Values();
}

const Rules::Rule *Rules::find(Operation *op) const {
  auto found = rules.find(op->getName().getTypeID());
  return found == rules.end() ? nullptr : &found->second;
}

/// The ops that `op` cannot do without.
static SmallVector<Operation *> prerequisites(Operation *op) {
  SmallVector<Operation *> ops;
  for (Value operand : op->getOperands())
    if (Operation *source = operand.getDefiningOp())
      ops.push_back(source);
  for (Region &body : op->getRegions())
    for (Operation &inner : body.front())
      if (isa<YieldOp, CheckOp>(inner))
        ops.push_back(&inner);
  return ops;
}

LogicalResult Lowering::lower(ModelOp model, ArrayRef<Operation *> roots) {
  defaultFloat = getF32Type();
  model.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    places.try_emplace(op, places.size());
    auto type = op->getAttrOfType<TypeAttr>(kDeclaredTypeAttr);
    if (type && getElementTypeOrSelf(type.getValue()).isF64())
      defaultFloat = getF64Type();
  });
  for (SmallVector<Operation *> pending(roots); !pending.empty();)
    if (Operation *op = pending.pop_back_val(); needed.insert(op).second)
      llvm::append_range(pending, prerequisites(op));
  return lowerNeeded(*model.getBody());
}

LogicalResult Lowering::lowerNeeded(Block &block) {
  for (Operation &op : block)
    if (needed.contains(&op) && failed(lower(&op)))
      return failure();
  return success();
}

FailureOr<Values> Lowering::lowerBody(Block &body, ArrayRef<Value> arguments) {
  for (auto [argument, value] : llvm::zip_equal(body.getArguments(), arguments))
    lowered[argument] = value;
  Operation *owner = current;
  if (failed(lowerNeeded(body)))
    return failure();
  current = owner;
  setLoc(owner->getLoc());
  return currentOperands;
}

LogicalResult Lowering::lower(Operation *op) {
  current = op;
  draws = 0;
  setLoc(op->getLoc());
  currentOperands = llvm::map_to_vector<3>(writtenOperands(op),
                                           [&](OpFoldResult written) { return operand(written); });

  const Rules::Rule *rule = rules.find(op);
  if (!rule)
    return error() << "has no decomposition into primitives";
  FailureOr<Values> results = (*rule)(*this, op);
  if (failed(results))
    return failure();
  if (op->getNumResults() > results->size())
    return error() << "gives " << results->size() << " of the " << op->getNumResults()
                   << " results that are named here";
  for (auto [result, value] : llvm::zip(op->getResults(), *results)) {
    lowered[result] = value;
    if (failed(checkLimits(getLoc(), prim::shapeOf(value))))
      return failure();
  }
  return success();
}

Value Lowering::operand(OpFoldResult written) {
  if (auto value = dyn_cast<Value>(written))
    return lowered.at(value);
  Literal literal = *readLiteral(cast<Attribute>(written));
  Value value =
      *materialize(*this, current, literal, prim::tensorType(literal.shape, defaultFloat));
  literals[value] = std::move(literal);
  return value;
}

Value Lowering::setting(Attribute written) {
  if (!written || readFlag(written))
    return {};
  if (auto reference = dyn_cast<OperandAttr>(written))
    return operand(current->getOperand(reference.getIndex()));
  return operand(written);
}

Lowered Lowering::scalarSetting(StringRef key, Attribute written, Type element) {
  Value value = setting(written);
  if (prim::rankOf(value) != 0)
    return error() << "needs `" << key << "` to be a scalar, but got " << spellType(value);
  return convertOperand(value, element);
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

Lowered Lowering::fit(StringRef what, Value value, Value target, ArrayRef<prim::Extent> shape) {
  Lowered converted = convertOperand(value, getElementTypeOrSelf(target));
  if (failed(converted) || failed(promote({target, value}, Domain::Any)))
    return failure();
  prim::Shape own = prim::shapeOf(value);
  auto fits = [](auto pair) { return get<0>(pair) == 1 || get<0>(pair) == get<1>(pair); };
  if (own.size() > shape.size() ||
      !llvm::all_of(llvm::zip(llvm::reverse(own), llvm::reverse(shape)), fits))
    return error() << "cannot broadcast " << what << " of " << spellType(value) << " to "
                   << prim::toString(shape);
  return expand(*this, *converted, shape);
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

FailureOr<Axes> Lowering::resolveAxes(Value x, ArrayRef<int64_t> axes) {
  Axes resolved;
  for (int64_t written : axes) {
    FailureOr<int64_t> axis = resolveAxis(x, written);
    if (failed(axis))
      return failure();
    if (llvm::is_contained(resolved, *axis))
      return error() << "names axis " << *axis << " twice";
    resolved.push_back(*axis);
  }
  return resolved;
}

void Lowering::check(Value condition, Value value, const Twine &message) {
  prim::CheckOp::create(*this, condition, value, message.str());
}

Value Lowering::uniform(Type type) {
  // An op's streams are a run of its own in each of many ranges.
  constexpr int64_t kRun = 16;
  constexpr int64_t kRange = kRun * kMaxOps;
  int64_t stream = draws / kRun * kRange + places.at(current) * kRun + draws % kRun;
  ++draws;

  Value seed = read(*this, declarations.seed);
  Value counter = read(*this, declarations.step);
  // A prime above any length, so that steps and iterations do not meet.
  constexpr double kIterations = 0x1p32 + 15;
  for (InScan *scan : scans)
    counter = plus(*this, times(*this, counter, kIterations), scan->position());
  return prim::RandomOp::create(*this, type, seed, counter, stream);
}

Lowered Lowering::parameter(StringRef label, RankedTensorType type, const Initializer &init,
                            bool frozen) {
  FailureOr<prim::SlotOp> slot = declarations.parameter(current, label, type, init);
  if (failed(slot))
    return failure();
  // A solver decomposes its body once for each stage, and all must share one gradient.
  if (Value earlier = trainables.lookup(*slot))
    return earlier;
  // The gradient is taken outside every scan.
  Value value = read(isInScan() ? scans.front()->outside : *this, *slot);
  if (!frozen)
    trainables[*slot] = value;
  return value;
}

Lowering::InScan::InScan(Lowering &b, prim::Extent length)
    : draft(b.getLoc()), outside(b), b(b), length(length) {
  b.scans.push_back(this);
  b.setInsertionPointToEnd(draft.body());
}

Lowering::InScan::~InScan() {
  b.scans.pop_back();
  b.restoreInsertionPoint(outside.saveInsertionPoint());
}

Value Lowering::InScan::position() {
  if (!argument)
    argument = draft.addSequence(positions(outside, length, 0, b.getI64Type()));
  return argument;
}

} // namespace smallnn::snn

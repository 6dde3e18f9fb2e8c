#include "compiler/Analysis/Access.h"

using namespace mlir;

namespace smallnn {

Access::Access(kernel::LoadOp op)
    : op(op), buffer(op.getBuffer()), map(op.getMap()), indices(op.getIndices()) {}

Access::Access(kernel::StoreOp op)
    : op(op), buffer(op.getBuffer()), map(op.getMap()), indices(op.getIndices()) {}

Access Access::of(Operation *op) {
  auto load = dyn_cast<kernel::LoadOp>(op);
  return load ? Access(load) : Access(cast<kernel::StoreOp>(op));
}

static unsigned positionOf(OperandRange indices, Value variable) {
  return llvm::find(indices, variable) - indices.begin();
}

static bool isData(Value index) { return index.getDefiningOp<arith::IndexCastOp>(); }

/// Whether any index that data gives is computed from `variable`.
static bool dataDependsOn(OperandRange indices, Value variable) {
  SetVector<Value> sources;
  sources.insert_range(llvm::make_filter_range(indices, isData));
  for (size_t i = 0; i < sources.size(); ++i)
    if (Operation *op = sources[i].getDefiningOp())
      sources.insert_range(op->getOperands());
  return sources.contains(variable);
}

bool Access::isIndirect() const { return llvm::any_of(indices, isData); }

bool Access::dependsOn(Value variable) const {
  return map.isFunctionOfDim(positionOf(indices, variable)) || dataDependsOn(indices, variable);
}

std::optional<int64_t> Access::axisWalkedBy(Value variable) const {
  if (dataDependsOn(indices, variable))
    return std::nullopt;
  unsigned position = positionOf(indices, variable);
  AffineExpr step = getAffineDimExpr(position, op->getContext());
  std::optional<int64_t> walked;
  for (auto [axis, index] : llvm::enumerate(map.getResults())) {
    if (!index.isFunctionOfDim(position))
      continue;
    if (walked || (index != step &&
                   simplifyAffineExpr(index - step, map.getNumDims(), 0).isFunctionOfDim(position)))
      return std::nullopt;
    walked = axis;
  }
  return walked;
}

std::optional<int64_t> Access::offsetFrom(int64_t axis, Value variable) const {
  if (!llvm::is_contained(indices, variable))
    return std::nullopt;
  AffineExpr step = getAffineDimExpr(positionOf(indices, variable), op->getContext());
  auto offset = dyn_cast<AffineConstantExpr>(
      simplifyAffineExpr(map.getResult(axis) - step, map.getNumDims(), 0));
  return offset ? std::optional(offset.getValue()) : std::nullopt;
}

bool Access::isIndexedBy(int64_t axis, Value variable) const {
  auto index = dyn_cast<AffineDimExpr>(map.getResult(axis));
  return index && indices[index.getPosition()] == variable;
}

bool Access::isPointwise() const {
  auto parent = dyn_cast<kernel::NestOp>(op->getParentOp());
  return parent && ArrayRef(parent.getShape()) == buffer.getType().getShape() &&
         llvm::all_of(parent.getBody()->getArguments(), [&](BlockArgument variable) {
           return isIndexedBy(variable.getArgNumber(), variable);
         });
}

bool Access::isDisjointFrom(const Access &other) const {
  for (auto [own, others, extent] :
       llvm::zip(nest().getBody()->getArguments(), other.nest().getBody()->getArguments(),
                 nest().getShape())) {
    std::optional<int64_t> axis = axisWalkedBy(own);
    if (!axis || !extent.isStatic())
      continue;
    std::optional<int64_t> start = offsetFrom(*axis, own);
    std::optional<int64_t> otherStart = other.offsetFrom(*axis, others);
    if (start && otherStart && std::abs(*start - *otherStart) >= extent.size())
      return true;
  }
  return false;
}

SmallVector<Access> accessesIn(Operation *op) {
  SmallVector<Access> accesses;
  op->walk([&](Operation *nested) {
    if (isa<kernel::LoadOp, kernel::StoreOp>(nested))
      accesses.push_back(Access::of(nested));
  });
  return accesses;
}

Effects::Effects(Operation *op) {
  op->walk([&](Operation *nested) {
    for (Value operand : nested->getOperands())
      if (isa<kernel::BufferType>(operand.getType()))
        (isa<kernel::StoreOp>(nested) ? writes : reads).insert(operand);
    if (auto nest = dyn_cast<kernel::NestOp>(nested))
      commits |= nest.getCommits();
    checks |= isa<kernel::CheckOp>(nested);
  });
}

void Effects::add(const Effects &other) {
  reads.insert_range(other.reads);
  writes.insert_range(other.writes);
  checks |= other.checks;
  commits |= other.commits;
}

SmallVector<Value> Effects::conflictsWith(const Effects &later) const {
  SmallVector<Value> buffers;
  for (Value buffer : later.reads)
    if (writes.contains(buffer))
      buffers.push_back(buffer);
  for (Value buffer : later.writes)
    if (writes.contains(buffer) || reads.contains(buffer))
      buffers.push_back(buffer);
  return buffers;
}

bool Effects::mustPrecede(const Effects &later) const {
  return (checks && later.commits) || !conflictsWith(later).empty();
}

Operation *statementOf(Operation *user) {
  return isa<kernel::LoopOp>(user) ? user : user->getParentOfType<kernel::NestOp>();
}

kernel::Owner ownerOf(Operation *op) {
  if (auto nest = dyn_cast<kernel::NestOp>(op))
    return nest.getOwner().value_or(kernel::Owner::Each);
  auto isFirsts = [](kernel::NestOp nest) {
    return WalkResult(success(ownerOf(nest) == kernel::Owner::First));
  };
  return isa<kernel::LoopOp>(op) && !op->walk(isFirsts).wasInterrupted() ? kernel::Owner::First
                                                                         : kernel::Owner::Each;
}

bool stopsItself(kernel::LoopOp loop) {
  return loop.getLimit() && Effects(loop).writes.contains(loop.getLimit());
}

bool findsLimit(kernel::NestOp nest) {
  return llvm::any_of(nest.getOps<kernel::StoreOp>(), [](kernel::StoreOp store) {
    return llvm::any_of(store.getBuffer().getUsers(),
                        llvm::IsaPred<kernel::LoopOp, kernel::ReduceOp>);
  });
}

bool isWrittenInLoop(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation *user) {
    return isa<kernel::StoreOp>(user) && user->getParentOfType<kernel::LoopOp>();
  });
}

bool isTable(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation *user) {
    return isa<kernel::LoadOp, kernel::StoreOp>(user) && Access::of(user).isIndirect();
  });
}

bool hasScatteredRows(Value buffer) {
  auto slot = buffer.getDefiningOp<kernel::SlotOp>();
  return slot && rowsAxisOf(slot.getType().getShape());
}

bool isPartial(Value buffer) {
  return llvm::is_contained(cast<kernel::BufferType>(buffer.getType()).getShape(),
                            prim::Symbol::Workers);
}

std::optional<int64_t> rowsAxisOf(ArrayRef<prim::Extent> shape) {
  const auto *rows = llvm::find(shape, prim::Symbol::Rows);
  return rows == shape.end() ? std::nullopt : std::optional(rows - shape.begin());
}

} // namespace smallnn

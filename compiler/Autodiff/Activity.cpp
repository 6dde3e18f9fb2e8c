#include "compiler/Autodiff/Activity.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn::autodiff {

/// The values that flow straight into `value`. Following them through a scan's body makes the
/// dependences among its carried values a matter of reachability, with no fixed-point iteration.
static SmallVector<Value> sourcesOf(Value value, prim::GradOp grad) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto scan = dyn_cast<prim::ScanOp>(argument.getOwner()->getParentOp());
    if (!scan || scan->isAncestor(grad))
      return {};
    unsigned index = argument.getArgNumber();
    if (index < scan.getNumCarried())
      return {scan->getOperand(index), scan.getYielded()[index]};
    return {scan->getOperand(index)};
  }
  Operation *op = value.getDefiningOp();
  if (auto scan = dyn_cast<prim::ScanOp>(op))
    return {scan.getYielded()[cast<OpResult>(value).getResultNumber()]};
  if (isa<prim::StopGradientOp>(op))
    return {};
  return op->getOperands();
}

DenseSet<Value> findActiveValues(prim::GradOp grad) {
  // Backwards from the output, noting the edges.
  DenseMap<Value, SmallVector<Value, 2>> consumers = {{grad.getOutput(), {}}};
  SmallVector<Value> pending = {grad.getOutput()};
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    for (Value source : sourcesOf(value, grad)) {
      if (!isa<FloatType>(getElementTypeOrSelf(source)))
        continue;
      auto [entry, isNew] = consumers.try_emplace(source);
      entry->second.push_back(value);
      if (isNew)
        pending.push_back(source);
    }
  }

  // Forwards from the inputs, along those edges.
  DenseSet<Value> active;
  llvm::append_range(pending, grad.getInputs());
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    auto entry = consumers.find(value);
    if (entry != consumers.end() && active.insert(value).second)
      llvm::append_range(pending, entry->second);
  }
  return active;
}

} // namespace smallnn::autodiff

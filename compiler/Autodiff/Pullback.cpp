#include "compiler/Autodiff/Pullback.h"

#include "compiler/Autodiff/Rules.h"
#include "dialects/Prim/ScanDraft.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace smallnn::autodiff {

/// Whether an iteration's gradient should read this op's result back, and not compute it again.
static bool isWorthSaving(Operation &op) {
  // A slice is smaller than what it is taken from.
  if (auto slice = dyn_cast<prim::SliceOp>(op))
    return !isa<BlockArgument>(slice.getInput());
  return (isa<math::MathDialect>(op.getDialect()) && !isa<math::AbsFOp>(op)) ||
         isa<arith::DivFOp, prim::ContractOp, prim::ReduceOp, prim::OverlapAddOp, prim::ScanOp,
             prim::SigmoidOp, prim::SoftplusOp, prim::BinaryCrossEntropyOp>(op);
}

/// Moves the body of `scan` to a new scan that also outputs what its gradient may need. Gives the
/// sequence of each such value, and of each argument. Those that turn out unused are dropped later.
static prim::ScanOp saveIterations(prim::ScanOp scan, llvm::MapVector<Value, Value> &saved) {
  SmallVector<Value> wanted(scan.getBody()->getArguments().take_front(scan.getNumCarried()));
  for (Operation &op : *scan.getBody())
    if (isWorthSaving(op))
      llvm::append_range(wanted, op.getResults());

  SmallVector<Value> yielded = scan.getYielded();
  SmallVector<Type> types(scan.getResultTypes());
  SmallVector<size_t> positions;
  for (Value value : wanted) {
    // An earlier derivative may have saved it already.
    auto *output = std::find(yielded.begin() + scan.getNumCarried(), yielded.end(), value);
    positions.push_back(output - yielded.begin());
    if (output == yielded.end()) {
      yielded.push_back(value);
      types.push_back(prim::sequenceType(scan.getLength(), value.getType()));
    }
  }
  OpBuilder builder(scan);
  auto saving = prim::ScanOp::create(builder, scan.getLoc(), types, scan.getInitial(),
                                     scan.getSequences(), scan.getLengths(), scan.getReverse());
  saving.setEndsAttr(scan.getEndsAttr());
  saving.getBodyRegion().takeBody(scan.getBodyRegion());
  saving.getBody()->back().setOperands(yielded);
  for (auto [value, position] : llvm::zip_equal(wanted, positions))
    saved[value] = saving.getResult(position);
  for (auto [argument, sequence] : llvm::zip_equal(
           saving.getBody()->getArguments().drop_front(scan.getNumCarried()), scan.getSequences()))
    saved[argument] = sequence;
  return saving;
}

void Pullback::accumulate(Value value, Value gradient) {
  if (!active.contains(value))
    return;
  Value &sum = gradients[value];
  sum = sum ? b.add(sum, gradient) : gradient;
}

Value Pullback::gradientOrZeros(Value value) {
  Value gradient = gradientOf(value);
  return gradient ? gradient : b.splat(0, value.getType());
}

LogicalResult Pullback::propagate(Block *block, Block::iterator end) {
  // A list of their own, because the block grows.
  auto ops = llvm::to_vector(llvm::make_pointer_range(llvm::make_range(block->begin(), end)));
  for (Operation *op : llvm::reverse(ops)) {
    if (llvm::none_of(op->getResults(), [&](Value result) { return gradients.contains(result); }))
      continue;
    b.setLoc(op->getLoc());
    auto scan = dyn_cast<prim::ScanOp>(op);
    if (failed(scan ? reverseScan(scan) : applyRules(op)))
      return failure();
  }
  return success();
}

LogicalResult Pullback::applyRules(Operation *op) {
  if (isa<prim::StopGradientOp>(op))
    return success();
  for (OpOperand &use : op->getOpOperands()) {
    if (!active.contains(use.get()))
      continue;
    auto entry = derivativeRules().find(op->getName().getStringRef());
    if (entry == derivativeRules().end())
      return op->emitOpError("is on the path of a gradient, but has no derivative rule");
    ArrayRef<Rule> rules = entry->second;
    Vjp vjp(b, use, gradientOf(op->getResult(0)));
    accumulate(use.get(), rules[std::min<size_t>(vjp.index, rules.size() - 1)](vjp));
  }
  return success();
}

/// The gradient is a scan in the other direction. Each of its iterations pulls gradients back
/// through a copy of the body, whose costly values are then replaced by saved ones:
///
///     carried:   the gradients of the carried values; the sums so far for captured values
///     sequences: the saved values; the sequences; the gradients of the outputs
///     outputs:   the gradients of the sequences
LogicalResult Pullback::reverseScan(prim::ScanOp scan) {
  // An input of the `prim.grad` may be a result of a scan that nothing active enters.
  if (llvm::none_of(scan.getYielded(), [&](Value value) { return active.contains(value); }))
    return success();

  llvm::MapVector<Value, Value> saved;
  prim::ScanOp forward = saveIterations(scan, saved);
  replacedScans.emplace_back(scan, forward);
  Block *body = forward.getBody();
  size_t numCarried = forward.getNumCarried();

  prim::ScanDraft draft(scan.getLoc());
  prim::Builder inBody = draft.builder();
  IRMapping copy;
  for (Value argument : body->getArguments())
    copy.map(argument, draft.addSequence(saved[argument]));
  for (Operation &op : body->without_terminator())
    if (!isa<prim::CheckOp>(op))
      inBody.clone(op, copy);
  for (auto [original, clone] : copy.getValueMap())
    if (active.contains(original))
      active.insert(clone);

  // The gradients that enter an iteration.
  Pullback step(inBody, active);
  SmallVector<size_t> activeCarried;
  for (auto [index, result] : llvm::enumerate(scan.getResults())) {
    Value yielded = copy.lookupOrDefault(forward.getYielded()[index]);
    if (index >= numCarried) {
      if (Value gradient = gradientOf(result))
        step.accumulate(yielded, draft.addSequence(gradient));
    } else if (active.contains(yielded) || active.contains(body->getArgument(index))) {
      activeCarried.push_back(index);
      step.accumulate(yielded, draft.addCarried(gradientOrZeros(result)));
    }
  }
  if (failed(step.propagate(draft.body(), draft.body()->end())))
    return failure();

  // The gradients that leave it, and the values outside that each belongs to.
  SmallVector<Value> yielded;
  SmallVector<Value> owners;
  for (size_t index : activeCarried) {
    yielded.push_back(step.gradientOrZeros(copy.lookup(body->getArgument(index))));
    owners.push_back(forward.getInitial()[index]);
  }
  b.setLoc(scan.getLoc());
  for (auto [value, gradient] : step.gradients) {
    if (value.getParentBlock() == draft.body())
      continue;
    yielded.push_back(inBody.add(draft.addCarried(b.splat(0, value.getType())), gradient));
    owners.push_back(value);
  }
  for (auto [argument, sequence] :
       llvm::zip_equal(body->getArguments().drop_front(numCarried), forward.getSequences())) {
    if (Value gradient = step.gradientOf(copy.lookup(argument))) {
      yielded.push_back(gradient);
      owners.push_back(sequence);
    }
  }
  for (auto [value, sequence] : saved)
    if (!isa<BlockArgument>(value))
      copy.lookup(value).replaceAllUsesWith(draft.addSequence(sequence));
  prim::ScanOp backward = draft.create(b, yielded, !forward.getReverse(), forward.getLengths());
  for (auto [owner, gradient] : llvm::zip_equal(owners, backward.getResults()))
    accumulate(owner, gradient);
  llvm::append_range(replacedScans, step.replacedScans);
  return success();
}

void Pullback::replaceScans() {
  for (auto [scan, saving] : replacedScans) {
    scan->replaceAllUsesWith(saving.getResults().take_front(scan.getNumResults()));
    scan.erase();
  }
  replacedScans.clear();
}

} // namespace smallnn::autodiff

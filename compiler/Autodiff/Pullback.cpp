#include "compiler/Autodiff/Pullback.h"

#include "compiler/Autodiff/Rules.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace smallnn::autodiff {
namespace {

/// A scan whose body is built before its operands are known.
class ScanDraft {
public:
  explicit ScanDraft(Location location) : location(location) { region.emplaceBlock(); }

  Block *body() { return &region.front(); }

  /// These return the body's argument.
  Value addCarried(Value start) {
    initial.push_back(start);
    return body()->insertArgument(initial.size() - 1, start.getType(), location);
  }
  Value addSequence(Value sequence) {
    sequences.push_back(sequence);
    return body()->addArgument(prim::stepType(sequence.getType()), location);
  }

  /// `yielded` holds the next carried values, then the outputs.
  prim::ScanOp create(OpBuilder &builder, ValueRange yielded, bool reverse) {
    OpBuilder inBody(builder.getContext());
    inBody.setInsertionPointToEnd(body());
    prim::YieldOp::create(inBody, location, yielded);
    SmallVector<Type> types(ValueRange(initial).getTypes());
    for (Value output : yielded.drop_front(initial.size()))
      types.push_back(prim::sequenceType(prim::shapeOf(sequences[0])[0], output.getType()));
    auto scan = prim::ScanOp::create(builder, location, types, initial, sequences, reverse);
    scan.getBodyRegion().takeBody(region);
    return scan;
  }

private:
  Location location;
  Region region;
  SmallVector<Value> initial;
  SmallVector<Value> sequences;
};

} // namespace

/// Moves the body of `scan` to a new scan that also outputs the carried values as each iteration
/// finds them. Appends those sequences to `saved`.
static prim::ScanOp saveCarried(prim::ScanOp scan, SmallVectorImpl<Value> &saved) {
  SmallVector<Value> yielded = scan.getYielded();
  SmallVector<Type> types(scan.getResultTypes());
  SmallVector<size_t> positions;
  for (Value carried : scan.getBody()->getArguments().take_front(scan.getNumCarried())) {
    // An earlier derivative may have saved it already.
    auto *output = std::find(yielded.begin() + scan.getNumCarried(), yielded.end(), carried);
    positions.push_back(output - yielded.begin());
    if (output == yielded.end()) {
      yielded.push_back(carried);
      types.push_back(prim::sequenceType(scan.getLength(), carried.getType()));
    }
  }
  OpBuilder builder(scan);
  auto saving = prim::ScanOp::create(builder, scan.getLoc(), types, scan.getInitial(),
                                     scan.getSequences(), scan.getReverse());
  saving.getBodyRegion().takeBody(scan.getBodyRegion());
  saving.getBody()->back().setOperands(yielded);
  for (size_t position : positions)
    saved.push_back(saving.getResult(position));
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

/// The gradient is a scan in the other direction. Each of its iterations recomputes the body from
/// the saved carried values, and pulls gradients back through that copy:
///
///     carried:   the gradients of the carried values; the sums so far for captured values
///     sequences: the saved carried values; the sequences; the gradients of the outputs
///     outputs:   the gradients of the sequences
LogicalResult Pullback::reverseScan(prim::ScanOp scan) {
  // An input of the `prim.grad` may be a result of a scan that nothing active enters.
  if (llvm::none_of(scan.getYielded(), [&](Value value) { return active.contains(value); }))
    return success();

  SmallVector<Value> saved;
  prim::ScanOp forward = saveCarried(scan, saved);
  replacedScans.emplace_back(scan, forward);
  Block *body = forward.getBody();
  size_t numCarried = forward.getNumCarried();

  ScanDraft draft(scan.getLoc());
  prim::Builder inBody(scan.getLoc(), b.getContext());
  inBody.setInsertionPointToEnd(draft.body());
  IRMapping copy;
  llvm::append_range(saved, forward.getSequences());
  for (auto [argument, sequence] : llvm::zip_equal(body->getArguments(), saved))
    copy.map(argument, draft.addSequence(sequence));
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
  prim::ScanOp backward = draft.create(b, yielded, !forward.getReverse());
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

#include "compiler/Passes.h"
#include "compiler/Transforms/Stacking.h"
#include "dialects/Prim/ScanDraft.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_OPTIMIZESCANS
#include "compiler/Passes.h.inc"

namespace {

bool hasRows(Value value) { return llvm::is_contained(prim::shapeOf(value), prim::Symbol::Rows); }

/// Tiles of rows cannot run a scan on their own while it holds such an op.
bool combinesRows(Operation *op) {
  return op->getNumResults() == 1 && !hasRows(op->getResult(0)) &&
         llvm::any_of(op->getOperands(), hasRows);
}

/// Divides a scan's body into the work before it, in it and after it, and builds the three.
class ScanSplitter {
public:
  explicit ScanSplitter(prim::ScanOp scan)
      : scan(scan), body(scan.getBody()), numCarried(scan.getNumCarried()) {}

  void run() {
    findEarlyValues();
    findLateOps();
    for (Operation &op : *body)
      if (!isa<prim::YieldOp>(op) && !isMemoryEffectFree(&op))
        keep(&op);
    if (std::optional<int64_t> ends = scan.getEnds())
      needInside(body->getArgument(*ends));
    for (OpResult result : scan.getResults()) {
      if (result.use_empty())
        continue;
      unsigned index = result.getResultNumber();
      if (Value addend = deferredAddend(index))
        needAfterwards(addend);
      else if (index < numCarried)
        needInside(body->getArgument(index));
      else
        needAfterwards(scan.getYielded()[index]);
    }
    rebuild();
  }

private:
  bool isInside(Value value) const { return value.getParentBlock() == body; }

  /// Padding may be skipped only in a scan, so a scan with lengths keeps what it can.
  bool paysToMove(Operation *op) {
    return combinesRows(op) || isa<prim::ScatterAddOp>(op) ||
           (isa<prim::ContractOp>(op) && !scan.skipsIterations());
  }

  void findEarlyValues() {
    early.insert_range(body->getArguments().drop_front(numCarried));
    for (Operation &op : *body) {
      if (!Stacker::canStack(&op) || !llvm::all_of(op.getOperands(), [&](Value operand) {
            return !isInside(operand) || early.contains(operand);
          }))
        continue;
      early.insert(op.getResult(0));
      if (paysToMove(&op) ||
          (!prim::isView(&op) && llvm::any_of(op.getOperands(), [&](Value operand) {
            return hoisted.contains(operand);
          })))
        hoisted.insert(op.getResult(0));
    }
  }

  /// What each iteration adds to a carried value that does nothing else, or null.
  Value addendOf(unsigned index) {
    if (index >= numCarried)
      return {};
    Value total = body->getArgument(index);
    auto sum = scan.getYielded()[index].getDefiningOp<arith::AddFOp>();
    if (!sum || !sum->hasOneUse() || !total.hasOneUse() || *total.user_begin() != sum)
      return {};
    return sum.getLhs() == total ? sum.getRhs() : sum.getLhs();
  }

  Value deferredAddend(unsigned index) {
    Value addend = addendOf(index);
    return addend && deferred.contains(addend.getDefiningOp()) ? addend : Value();
  }

  /// An op is late if only outputs and sums over the iterations depend on it. One that cannot be
  /// stacked must reach those sums through additions alone.
  void findLateOps() {
    DenseSet<Operation *> late;
    DenseSet<Operation *> onlySummed;
    for (unsigned index : llvm::seq(numCarried))
      if (addendOf(index))
        totals.insert(scan.getYielded()[index].getDefiningOp());
    for (Operation &op : llvm::reverse(body->without_terminator())) {
      if (totals.contains(&op) || !Stacker::canSum(&op))
        continue;
      bool isSummed = llvm::all_of(op.getUsers(), [&](Operation *user) {
        return totals.contains(user) || (isa<arith::AddFOp>(user) && onlySummed.contains(user));
      });
      if (isSummed)
        onlySummed.insert(&op);
      if (isSummed ||
          (Stacker::canStack(&op) && llvm::all_of(op.getUses(), [&](OpOperand &use) {
             Operation *user = use.getOwner();
             return late.contains(user) || totals.contains(user) ||
                    (user == body->getTerminator() && use.getOperandNumber() >= numCarried);
           })))
        late.insert(&op);
    }
    for (Operation &op : *body)
      if (late.contains(&op) && (paysToMove(&op) || llvm::any_of(op.getOperands(), [&](Value x) {
                                   return deferred.contains(x.getDefiningOp());
                                 })))
        deferred.insert(&op);
  }

  void keep(Operation *op) {
    if (!kept.insert(op).second)
      return;
    llvm::append_range(pending, op->getOperands());
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { pending.push_back(use->get()); });
  }

  void needInside(Value value) { pending.push_back(value); }

  void followPending() {
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      if (!isInside(value))
        continue;
      auto argument = dyn_cast<BlockArgument>(value);
      if (argument && argument.getArgNumber() < numCarried) {
        if (carried.insert(argument))
          needInside(scan.getYielded()[argument.getArgNumber()]);
      } else if (argument || hoisted.contains(value)) {
        sequences.insert(value);
      } else {
        keep(value.getDefiningOp());
      }
    }
  }

  void needAfterwards(Value value) {
    bool isStacked =
        early.contains(value) && (isa<BlockArgument>(value) || !scan.skipsIterations());
    if (!isInside(value) || isStacked || !seenAfterwards.insert(value).second)
      return;
    Operation *op = value.getDefiningOp();
    if (op && (deferred.contains(op) || prim::isView(op))) {
      for (Value operand : op->getOperands())
        needAfterwards(operand);
      return;
    }
    outputs.push_back(value);
    needInside(value);
  }

  void rebuild() {
    followPending();
    prim::Builder b(scan.getLoc(), scan);
    Stacker stacker(b, scan);
    prim::ScanDraft draft(scan.getLoc());
    IRMapping copy;
    SmallVector<Value> yielded;
    for (BlockArgument argument : carried) {
      copy.map(argument, draft.addCarried(scan.getInitial()[argument.getArgNumber()]));
      yielded.push_back(scan.getYielded()[argument.getArgNumber()]);
    }
    for (Value value : sequences)
      copy.map(value, draft.addSequence(stacker.stack(value)));
    if (sequences.empty())
      draft.addSequence(
          prim::IotaOp::create(b, prim::tensorType(scan.getLength(), b.getI32Type())));
    prim::Builder inBody = draft.builder();
    for (Operation &op : *body)
      if (kept.contains(&op))
        inBody.clone(op, copy);

    llvm::append_range(yielded, outputs);
    for (Value &value : yielded)
      value = copy.lookupOrDefault(value);
    prim::ScanOp smaller = draft.create(b, yielded, scan.getReverse(), scan.getLengths());
    if (std::optional<int64_t> ends = scan.getEnds())
      smaller.setEnds(llvm::find(carried, body->getArgument(*ends)) - carried.begin());
    ResultRange results = smaller.getResults();
    for (auto [argument, result] : llvm::zip(carried, results))
      scan.getResult(argument.getArgNumber()).replaceAllUsesWith(result);
    for (auto [value, result] : llvm::zip_equal(outputs, results.drop_front(carried.size())))
      stacker.define(value, result);
    for (OpResult result : scan.getResults()) {
      if (result.use_empty())
        continue;
      unsigned index = result.getResultNumber();
      result.replaceAllUsesWith(index < numCarried
                                    ? b.add(scan.getInitial()[index], stacker.sum(addendOf(index)))
                                    : stacker.stack(scan.getYielded()[index]));
    }
    scan.erase();
  }

  prim::ScanOp scan;
  Block *body;
  unsigned numCarried;
  /// The values that depend on no carried one, and those among them that are computed beforehand.
  DenseSet<Value> early;
  DenseSet<Value> hoisted;
  /// The additions that `addendOf` finds.
  DenseSet<Operation *> totals;
  DenseSet<Operation *> deferred;

  // What the new scan is made of.
  DenseSet<Operation *> kept;
  SetVector<BlockArgument> carried;
  SetVector<Value> sequences;
  SmallVector<Value> outputs;
  SmallVector<Value> pending;
  DenseSet<Value> seenAfterwards;
};

/// Last first, so that a scan knows which of its results the later ones still need.
void optimizeScansIn(Block &block) {
  for (Operation *op = block.empty() ? nullptr : &block.back(); op;) {
    Operation *previous = op->getPrevNode();
    if (isOpTriviallyDead(op)) {
      op->erase();
    } else if (auto scan = dyn_cast<prim::ScanOp>(op)) {
      optimizeScansIn(*scan.getBody());
      scan.hoistInvariants();
      previous = scan->getPrevNode();
      ScanSplitter(scan).run();
    }
    op = previous;
  }
}

struct OptimizeScansPass : impl::OptimizeScansBase<OptimizeScansPass> {
  void runOnOperation() override {
    for (auto entry : getOperation().getOps<prim::EntryOp>())
      optimizeScansIn(*entry.getBody());
  }
};

} // namespace
} // namespace smallnn

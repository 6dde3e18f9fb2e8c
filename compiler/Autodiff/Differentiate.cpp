#include "compiler/Autodiff/Activity.h"
#include "compiler/Autodiff/Pullback.h"
#include "compiler/Passes.h"

#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_DIFFERENTIATE
#include "compiler/Passes.h.inc"

static LogicalResult expand(prim::GradOp grad) {
  DenseSet<Value> active = autodiff::findActiveValues(grad);
  prim::Builder b(grad.getLoc(), grad);
  autodiff::Pullback pullback(b, active);
  pullback.accumulate(grad.getOutput(), b.splat(1, grad.getOutput().getType()));

  // From inside a scan, the path goes on through what the body captures.
  for (Operation *op = grad; isa<prim::GradOp, prim::ScanOp>(op); op = op->getParentOp())
    if (failed(pullback.propagate(op->getBlock(), op->getIterator())))
      return failure();

  for (auto [input, result] : llvm::zip_equal(grad.getInputs(), grad.getResults())) {
    Value gradient = pullback.gradientOf(input);
    result.replaceAllUsesWith(gradient ? gradient : prim::UnreachedOp::create(b, input.getType()));
  }
  grad.erase();
  pullback.replaceScans();
  return success();
}

/// Lets one sweep give all gradients of a value, so that later derivatives pass through it once.
static void mergeIntoEarlier(prim::GradOp grad, const DominanceInfo &dominance) {
  for (Operation *user : grad.getOutput().getUsers()) {
    auto earlier = dyn_cast<prim::GradOp>(user);
    if (!earlier || earlier.getOutput() != grad.getOutput() ||
        earlier->getBlock() != grad->getBlock() || !earlier->isBeforeInBlock(grad) ||
        !llvm::all_of(grad.getInputs(),
                      [&](Value input) { return dominance.properlyDominates(input, earlier); }))
      continue;
    OpBuilder b(earlier);
    auto inputs = llvm::to_vector(llvm::concat<Value>(earlier.getInputs(), grad.getInputs()));
    auto both = prim::GradOp::create(b, earlier.getLoc(), grad.getOutput(), inputs);
    earlier.replaceAllUsesWith(both.getResults().take_front(earlier.getNumResults()));
    grad.replaceAllUsesWith(both.getResults().take_back(grad.getNumResults()));
    earlier.erase();
    grad.erase();
    return;
  }
}

namespace {

struct DifferentiatePass : impl::DifferentiateBase<DifferentiatePass> {
  void runOnOperation() override {
    // Otherwise they would be saved, and their gradients computed, in every iteration.
    getOperation().walk([](prim::ScanOp scan) { scan.hoistInvariants(); });

    const DominanceInfo dominance;
    getOperation().walk([&](prim::GradOp grad) { mergeIntoEarlier(grad, dominance); });

    // In program order, each finds only primitives on its path.
    SmallVector<prim::GradOp> grads;
    getOperation().walk([&](prim::GradOp grad) { grads.push_back(grad); });
    for (prim::GradOp grad : grads)
      if (failed(expand(grad)))
        return signalPassFailure();

    getOperation().walk([](prim::StopGradientOp stop) {
      stop.replaceAllUsesWith(stop.getInput());
      stop.erase();
    });
  }
};

} // namespace
} // namespace smallnn

#include "compiler/Passes.h"
#include "dialects/Prim/Builder.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_EXPANDCOMPOSITES
#include "compiler/Passes.h.inc"

/// PyTorch's floor under each logarithm in binary cross-entropy.
constexpr double kLogFloor = -100;

/// Neither tail cancels, and where `exp` overflows the quotient is the right zero.
static Value expand(prim::SigmoidOp op, prim::Builder &b) {
  return b.div(1.0, b.add(b.apply<math::ExpOp>(b.neg(op.getInput())), 1.0));
}

static Value expand(prim::SoftplusOp op, prim::Builder &b) {
  Value x = op.getInput();
  Value excess = b.apply<math::Log1pOp>(b.apply<math::ExpOp>(b.neg(b.apply<math::AbsFOp>(x))));
  return b.add(b.apply<arith::MaximumFOp>(x, 0.0), excess);
}

static Value expand(prim::BinaryCrossEntropyOp op, prim::Builder &b) {
  Value p = op.getProbability();
  Value t = op.getTarget();
  Value logP = b.apply<arith::MaximumFOp>(b.apply<math::LogOp>(p), kLogFloor);
  Value logNotP = b.apply<arith::MaximumFOp>(b.apply<math::Log1pOp>(b.neg(p)), kLogFloor);
  Value ifFalse = b.mul(b.sub(t, 1.0), logNotP);
  return b.sub(ifFalse, b.mul(t, logP));
}

static Value expand(prim::UnreachedOp op, prim::Builder &b) { return b.splat(0, op.getType()); }

namespace {

struct ExpandCompositesPass : impl::ExpandCompositesBase<ExpandCompositesPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<prim::SigmoidOp, prim::SoftplusOp, prim::BinaryCrossEntropyOp, prim::UnreachedOp>(
              [](auto composite) {
                prim::Builder b(composite.getLoc(), composite);
                composite.replaceAllUsesWith(expand(composite, b));
                composite.erase();
              });
    });
  }
};

} // namespace
} // namespace smallnn

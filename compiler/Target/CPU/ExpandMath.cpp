#include "compiler/Passes.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_EXPANDMATH
#include "compiler/Passes.h.inc"

namespace {

/// x86 has no instruction that also orders signed zeros, and its substitute is twice as long.
template <typename Op, arith::CmpFPredicate Wins>
LogicalResult expandExtreme(Op op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Value a = op.getLhs();
  Value b = op.getRhs();
  Value extreme =
      arith::SelectOp::create(builder, arith::CmpFOp::create(builder, Wins, a, b), a, b);
  Value isNan = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, a, a);
  rewriter.replaceOpWithNewOp<arith::SelectOp>(op, isNan, a, extreme);
  return success();
}

struct ExpandMathPass : impl::ExpandMathBase<ExpandMathPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(expandExtreme<arith::MaximumFOp, arith::CmpFPredicate::OGT>);
    patterns.add(expandExtreme<arith::MinimumFOp, arith::CmpFPredicate::OLT>);
    // Upstream's sine and cosine lose their accuracy on large arguments.
    populateMathPolynomialApproximationPatterns(
        patterns,
        [](StringRef name) {
          return llvm::is_contained(
              {"math.exp", "math.expm1", "math.log", "math.log1p", "math.tanh", "math.erf"}, name);
        },
        /*benefit=*/2);
    populateMathToLibmConversionPatterns(patterns);

    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    target.addIllegalDialect<math::MathDialect>();
    target.addLegalOp<math::AbsFOp, math::SqrtOp, math::FmaOp, math::FloorOp, math::CopySignOp>();
    target.addIllegalOp<arith::MaximumFOp, arith::MinimumFOp>();
    if (failed(applyPartialConversion(getOperation(), target, std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace smallnn

// What the rules of snn-simplify share.
#ifndef SMALLNN_COMPILER_TRANSFORMS_SIMPLIFY_H
#define SMALLNN_COMPILER_TRANSFORMS_SIMPLIFY_H

#include "dialects/Prim/Builder.h"
#include "mlir/IR/PatternMatch.h"

namespace smallnn::simplify {

/// A rule returns what replaces the op's result. If it does not apply, it builds nothing and
/// returns null. `Op` is an op class, or `Operation *` for a rule that sees every op.
template <typename Op>
using Rule = mlir::Value (*)(Op, prim::Builder &);

template <typename Op>
class RulePattern : public mlir::RewritePattern {
public:
  RulePattern(mlir::MLIRContext *context, Rule<Op> rule)
      : RewritePattern(root(), /*benefit=*/1, context), rule(rule) {}

  mlir::LogicalResult matchAndRewrite(mlir::Operation *op,
                                      mlir::PatternRewriter &rewriter) const override {
    prim::Builder builder(op->getLoc(), rewriter);
    mlir::Value replacement = rule(Op(op), builder);
    if (!replacement)
      return mlir::failure();
    rewriter.replaceOp(op, replacement);
    return mlir::success();
  }

private:
  static auto root() {
    if constexpr (std::is_pointer_v<Op>)
      return MatchAnyOpTypeTag();
    else
      return Op::getOperationName();
  }

  Rule<Op> rule;
};

template <typename... Ops>
void addRules(mlir::RewritePatternSet &patterns, Rule<Ops>... rules) {
  (patterns.add<RulePattern<Ops>>(patterns.getContext(), rules), ...);
}

void addElementwiseRules(mlir::RewritePatternSet &patterns);
void addProductRules(mlir::RewritePatternSet &patterns);
void addViewRules(mlir::RewritePatternSet &patterns);

/// The number that a tensor holds throughout, if that is known. `true` is 1.
std::optional<double> splatValue(mlir::Value tensor);

/// The axes along which any of `values` may vary, ascending: all but those that broadcasts added.
llvm::SmallVector<int64_t> varyingAxes(mlir::ValueRange values);
/// Whether there is an axis along which none of `values` varies.
bool isLowRank(mlir::ValueRange values);

/// Applies `compute` to `broadcasts` with only their varying axes, and broadcasts its result.
mlir::Value atLowestRank(prim::Builder &b, mlir::ValueRange broadcasts,
                         llvm::function_ref<mlir::Value(mlir::ValueRange)> compute);

} // namespace smallnn::simplify

#endif

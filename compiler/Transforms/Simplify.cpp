#include "compiler/Transforms/Simplify.h"

#include "compiler/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_SIMPLIFY
#include "compiler/Passes.h.inc"

std::optional<double> simplify::splatValue(Value tensor) {
  while (auto broadcast = tensor.getDefiningOp<prim::BroadcastOp>())
    tensor = broadcast.getInput();
  if (APFloat number(0.0); matchPattern(tensor, m_ConstantFloat(&number)))
    return number.convertToDouble();
  if (APInt number; matchPattern(tensor, m_ConstantInt(&number)))
    return number.roundToDouble(/*isSigned=*/number.getBitWidth() > 1);
  return std::nullopt;
}

SmallVector<int64_t> simplify::varyingAxes(ValueRange values) {
  return llvm::filter_to_vector(llvm::seq(prim::rankOf(values.front())), [&](int64_t axis) {
    return llvm::any_of(values, [&](Value value) {
      auto broadcast = value.getDefiningOp<prim::BroadcastOp>();
      return !broadcast || llvm::is_contained(broadcast.getAxes(), axis);
    });
  });
}

bool simplify::isLowRank(ValueRange values) {
  return std::ssize(varyingAxes(values)) < prim::rankOf(values.front());
}

Value simplify::atLowestRank(prim::Builder &b, ValueRange broadcasts,
                             function_ref<Value(ValueRange)> compute) {
  prim::Shape shape = prim::shapeOf(broadcasts.front());
  SmallVector<int64_t> axes = varyingAxes(broadcasts);
  auto narrowed = llvm::map_to_vector(broadcasts, [&](Value value) {
    auto broadcast = value.getDefiningOp<prim::BroadcastOp>();
    auto positions = llvm::map_to_vector(broadcast.getAxes(), [&](int64_t axis) -> int64_t {
      return llvm::find(axes, axis) - axes.begin();
    });
    return b.broadcast(broadcast.getInput(), positions, prim::extentsAt(shape, axes));
  });
  return b.broadcast(compute(narrowed), axes, shape);
}

namespace {

/// Rules and CSE expose work for each other. Models settle in two or three rounds; the limit keeps
/// the cost linear on any program.
constexpr int kMaxRounds = 8;

struct SimplifyPass : impl::SimplifyBase<SimplifyPass> {
  void runOnOperation() override {
    RewritePatternSet rules(&getContext());
    simplify::addElementwiseRules(rules);
    simplify::addProductRules(rules);
    simplify::addViewRules(rules);
    FrozenRewritePatternSet patterns(std::move(rules));

    // Upstream's folders would make constants of dynamic shape, as from `x - x`.
    GreedyRewriteConfig config;
    config.enableFolding(false)
        .setUseTopDownTraversal()
        .setMaxIterations(1)
        .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);

    IRRewriter rewriter(&getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, getOperation());
    for (int round = 0; round < kMaxRounds; ++round) {
      // Failure means only that the driver changed something in its one iteration.
      bool rewritten = failed(applyPatternsGreedily(getOperation(), patterns, config));
      if (!rewritten)
        break;
      eliminateCommonSubExpressions(rewriter, dominance, getOperation());
    }
  }
};

} // namespace
} // namespace smallnn

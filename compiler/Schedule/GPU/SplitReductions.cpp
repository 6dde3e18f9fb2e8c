#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/NestLoops.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/NestBuilder.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "compiler/Passes.h.inc"

namespace {

/// A thread sums fewer terms than this faster than it passes a barrier.
constexpr int64_t kLeastTerms = 8;

/// Gives the reduction's axis `kept` to a new nest, which leaves only that axis to `nest`.
void split(kernel::NestOp nest, int64_t kept) {
  kernel::ReduceOp reduction = nest.getReduction();
  prim::Shape others = reduction.getShape();
  prim::Extent extent = others[kept];
  others.erase(others.begin() + kept);
  prim::Shape shape = nest.getShape();
  shape.push_back(extent);

  NestBuilder builder(nest.getLoc(), nest);
  Type type = reduction.getType();
  Value partial = builder.temporary(nest, kernel::BufferType::get(nest.getContext(), type, shape));
  builder.nest(shape, [&](ValueRange point) {
    Value total = builder.reduce(type, reduction.getCombiner(), others, [&](ValueRange inner) {
      SmallVector<Value> variables(inner);
      variables.insert(variables.begin() + kept, point.back());
      IRMapping mapping;
      mapping.map(nest.getBody()->getArguments(), point.drop_back());
      mapping.map(reduction.getBody()->getArguments(), variables);
      for (Operation &op : reduction.getBody()->without_terminator())
        builder.clone(op, mapping);
      return mapping.lookup(reduction.getYielded());
    });
    builder.store(total, partial, point);
  });

  builder.setInsertionPoint(reduction);
  reduction.replaceAllUsesWith(
      builder.reduce(type, reduction.getCombiner(), extent, [&](ValueRange inner) {
        SmallVector<Value> point(nest.getBody()->getArguments());
        point.push_back(inner.front());
        return builder.load(partial, point);
      }));
  reduction.erase();
}

struct SplitReductionsPass : impl::SplitReductionsBase<SplitReductionsPass> {
  void runOnOperation() override {
    int64_t threads = kernel::TargetAttr::of(getOperation()).getThreads();
    for (auto nest : llvm::to_vector(getOperation().getSteps().getOps<kernel::NestOp>())) {
      kernel::ReduceOp reduction = nest.getReduction();
      if (!reduction || reduction.getLimit() || assumedPoints(nest.getShape(), threads) >= threads)
        continue;
      prim::Shape shape = reduction.getShape();
      int64_t kept = rowsAxisOf(shape).value_or(0);
      shape.erase(shape.begin() + kept);
      if (assumedPoints(shape, threads) >= kLeastTerms)
        split(nest, kept);
    }
  }
};

} // namespace
} // namespace smallnn

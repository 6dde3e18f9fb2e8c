#include "compiler/Analysis/ThreadPlan.h"

#include "compiler/Analysis/Layout.h"

using namespace mlir;

namespace smallnn {

ThreadPlan ThreadPlan::of(kernel::NestOp nest) {
  ThreadPlan plan;
  plan.block.assign(nest.getExtents().size(), 1);
  kernel::ThreadsAttr threads = nest.getThreadsAttr();
  if (!threads) {
    plan.runs.assign(NestLoops(nest).extents.size(), 1);
    plan.fastestAxis = std::max<int64_t>(std::ssize(plan.block) - 1, 0);
    plan.sharedAxis = std::ssize(plan.block);
    return plan;
  }
  plan.block.assign(nest.getBlock().value_or(plan.block));
  plan.runs.assign(threads.getRuns().asArrayRef());
  plan.fastestAxis = threads.getFastest();
  plan.sharers = threads.getSharers();
  plan.sharedAxis = std::ssize(plan.block) + threads.getAlong();
  plan.unroll = threads.getUnroll();
  plan.firstWarp = threads.getFirstWarp();
  plan.scattersWarps = threads.getScattered();
  plan.usesTensorCores = threads.getTensorCores();
  return plan;
}

void ThreadPlan::applyTo(kernel::NestOp nest) const {
  MLIRContext *context = nest.getContext();
  nest.setBlock(block);
  nest.setThreadsAttr(kernel::ThreadsAttr::get(context, DenseI64ArrayAttr::get(context, runs),
                                               fastestAxis, sharers, sharedAxis - std::ssize(block),
                                               unroll, firstWarp, scattersWarps, usesTensorCores));
}

SmallVector<int64_t> ThreadPlan::order() const {
  auto axes = llvm::to_vector(llvm::reverse(llvm::seq(std::ssize(block))));
  std::ranges::stable_partition(axes, [&](int64_t axis) { return axis == fastestAxis; });
  return axes;
}

int64_t ThreadPlan::groupPoints(int64_t axis) const {
  // A warp holds a tile of results as 8 x 4 threads.
  return block[axis] * (!usesTensorCores ? 1 : axis == 0 ? 8 : 4);
}

std::optional<Run> longestRun(const Access &access, const NestLoops &loops) {
  Layout layout(access.buffer);
  std::optional<int64_t> inner = layout.contiguousAxis();
  auto slot = access.buffer.getDefiningOp<kernel::SlotOp>();
  if (!inner || !layout.sizes[*inner].isStatic() || (slot && !slot.getAligned()))
    return std::nullopt;
  const Value *variable = llvm::find_if(
      loops.variables, [&](Value candidate) { return access.axisWalkedBy(candidate) == inner; });
  if (variable == loops.variables.end())
    return std::nullopt;
  std::optional<int64_t> start = access.offsetFrom(*inner, *variable);
  if (!start)
    return std::nullopt;

  int64_t axis = loops.axisOf(*variable);
  prim::Extent extent = loops.extents[axis];
  int64_t room = layout.sizes[*inner].size();
  // A result may run on into its buffer's padding, but padding must not enter a reduction.
  bool mayOverrun = axis < loops.rank && access.buffer.getType().getShape()[*inner] == extent;
  int64_t longest = kernel::TargetAttr::of(access.op).getLanes(layout.storedType);
  for (int64_t length = longest; length > 1; length /= 2) {
    bool divides = extent.isStatic() && extent.size() % length == 0;
    if (*start % length == 0 && room % length == 0 && (divides || mayOverrun))
      return Run{axis, length};
  }
  return std::nullopt;
}

std::optional<std::pair<Value, Value>> matrixFactors(const NestLoops &loops) {
  kernel::ReduceOp reduction = loops.reduction;
  if (loops.rank != 2 || loops.extents.size() != 3 || !reduction.isContraction())
    return std::nullopt;
  auto product = reduction.getYielded().getDefiningOp<arith::MulFOp>();
  for (auto [a, b] : {std::pair(product.getLhs(), product.getRhs()),
                      std::pair(product.getRhs(), product.getLhs())})
    if (!loops.variesWith(a, 1) && !loops.variesWith(b, 0))
      return std::pair<Value, Value>(a, b);
  return std::nullopt;
}

bool isSingleThreaded(Operation *op) {
  auto nest = dyn_cast<kernel::NestOp>(op);
  return nest && nest.getExtents().empty() && !nest.getReduction();
}

} // namespace smallnn

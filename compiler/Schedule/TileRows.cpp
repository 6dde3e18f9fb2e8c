#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/NestLoops.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/NestBuilder.h"
#include "compiler/Schedule/Phases.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_TILEROWS
#include "compiler/Passes.h.inc"

namespace {

using prim::Symbol;

/// Makes `nest` accumulate each tile into its worker's partial result, and adds a nest that
/// combines the workers' results in order.
void splitAcrossWorkers(kernel::NestOp nest) {
  kernel::ReduceOp reduction = nest.getReduction();
  prim::Combiner combiner = reduction.getCombiner();
  NestBuilder builder(nest.getLoc(), nest.getContext());
  prim::Shape shape = nest.getShape();
  shape.insert(shape.begin(), Symbol::Workers);
  Value partial = builder.temporary(
      nest, kernel::BufferType::get(nest.getContext(), reduction.getType(), shape));
  auto prepend = [](Value worker, ValueRange point) {
    SmallVector<Value> indices = {worker};
    llvm::append_range(indices, point);
    return indices;
  };

  builder.setInsertionPointAfter(nest);
  builder.nest(nest.getShape(), [&](ValueRange point) {
    IRMapping mapping;
    mapping.map(nest.getBody()->getArguments(), point);
    mapping.map(reduction.getResult(),
                builder.reduce(reduction.getType(), combiner, {Symbol::Workers}, [&](ValueRange w) {
                  return builder.load(partial, prepend(w.front(), point));
                }));
    builder.clone(nest.getBody()->back(), mapping);
  });

  nest.getBody()->back().erase();
  builder.setInsertionPointToEnd(nest.getBody());
  SmallVector<Value> own = prepend(kernel::WorkerOp::create(builder, builder.getIndexType()),
                                   nest.getBody()->getArguments());
  Value isFirst = kernel::FirstTileOp::create(builder, builder.getI1Type());
  Value nothing = arith::ConstantOp::create(builder, identityOf(combiner, reduction.getType()));
  Value earlier = arith::SelectOp::create(builder, isFirst, nothing, builder.load(partial, own));
  builder.store(combine(builder, combiner, earlier, reduction), partial, own);
}

/// Counts phases back from the end of the step, placing each nest or loop as late as its readers
/// allow: the forward pass then shares a tile with the backward pass even if something else must
/// precede both. Odd phases run on tiles.
SmallVector<SmallVector<Operation *>> assignPhases(kernel::StepsOp steps) {
  SmallVector<SmallVector<Operation *>> phases;
  DenseMap<Value, size_t> neededBy;
  // What a loop carries must start anew in each tile, even if it has no rows.
  DenseSet<Value> carriedInTiles;
  for (Operation &op : llvm::reverse(*steps.getBody())) {
    Effects effects(&op);
    size_t phase = effects.checks ? 1 : 0;
    bool runsOnTiles = worksOnRows(&op);
    for (Value buffer : effects.writes) {
      phase = std::max(phase, neededBy.lookup(buffer));
      runsOnTiles |= carriedInTiles.contains(buffer);
    }
    if (phase % 2 != runsOnTiles)
      ++phase;
    for (Value buffer : effects.reads)
      neededBy[buffer] = std::max(neededBy[buffer], phase);
    if (runsOnTiles && isa<kernel::LoopOp>(op))
      carriedInTiles.insert_range(llvm::make_filter_range(effects.writes, std::not_fn(isPartial)));
    phases.resize(std::max(phases.size(), phase + 1));
    phases[phase].push_back(&op);
  }
  return phases;
}

/// The caller's array that some loop takes its limit from, or null.
kernel::SlotOp lengthsOf(kernel::StepsOp steps) {
  for (auto nest : steps.getOps<kernel::NestOp>())
    if (nest.getReduction() && findsLimit(nest))
      for (Value buffer : Effects(nest).reads)
        if (hasScatteredRows(buffer) &&
            cast<kernel::BufferType>(buffer.getType()).getShape().size() == 1)
          return buffer.getDefiningOp<kernel::SlotOp>();
  return {};
}

struct TileRowsPass : impl::TileRowsBase<TileRowsPass> {
  void runOnOperation() override {
    kernel::ScheduleOp schedule = getOperation();
    if (!schedule.getRowCapacity() || schedule.getMaxRows() == schedule.getRowCapacity())
      return;
    kernel::StepsOp steps = schedule.getSteps();
    if (kernel::SlotOp lengths = lengthsOf(steps);
        lengths && !kernel::TargetAttr::of(schedule).hasThreads())
      schedule.setSortedByAttr(lengths.getSlotAttr());
    for (auto nest : llvm::to_vector(steps.getOps<kernel::NestOp>()))
      if (nest.getReduction() && rowsAxisOf(nest.getReduction().getShape()) && !findsLimit(nest))
        splitAcrossWorkers(nest);

    for (auto [phase, ops] : llvm::enumerate(assignPhases(steps))) {
      Block *block = steps.getBody();
      if (phase % 2 == 1 && !ops.empty()) {
        auto builder = OpBuilder::atBlockBegin(block);
        block = &kernel::TilesOp::create(builder, steps.getLoc()).getBodyRegion().emplaceBlock();
      }
      for (Operation *op : ops)
        op->moveBefore(block, block->begin());
    }
    for (auto tiles : steps.getOps<kernel::TilesOp>())
      tiles.walk([](kernel::NestOp nest) { nest.setOwner(std::nullopt); });
    keepTilesBetweenPhases(schedule);
  }
};

} // namespace
} // namespace smallnn

#include "compiler/Schedule/Phases.h"

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/NestLoops.h"

using namespace mlir;

namespace smallnn {

SmallVector<Phase> sortIntoPhases(Block &block, Block::iterator begin, Block::iterator end,
                                  NeedsBarrier needsBarrier) {
  SmallVector<Phase> phases;
  DenseMap<Operation *, size_t> phaseOf;
  DenseMap<Value, SmallVector<Operation *>> readers;
  DenseMap<Value, SmallVector<Operation *>> writers;
  size_t afterChecks = 0;
  for (Operation &op : llvm::make_range(begin, end)) {
    if (!isa<kernel::NestOp, kernel::LoopOp, kernel::TilesOp, kernel::StepsOp>(op))
      continue;
    Effects effects(&op);
    size_t phase = effects.commits ? afterChecks : 0;
    auto follow = [&](Value buffer, ArrayRef<Operation *> earlier) {
      for (Operation *other : earlier)
        phase = std::max(phase, phaseOf[other] + needsBarrier(other, &op, buffer));
    };
    for (Value buffer : effects.reads)
      follow(buffer, writers[buffer]);
    for (Value buffer : effects.writes) {
      follow(buffer, writers[buffer]);
      follow(buffer, readers[buffer]);
    }

    for (Value buffer : effects.reads)
      readers[buffer].push_back(&op);
    for (Value buffer : effects.writes)
      writers[buffer].push_back(&op);
    if (effects.checks)
      afterChecks = std::max(afterChecks, phase + 1);
    phaseOf[&op] = phase;
    phases.resize(std::max(phases.size(), phase + 1));
    phases[phase].push_back(&op);
  }

  for (const Phase &phase : phases)
    for (Operation *op : phase)
      op->moveBefore(&block, end);
  return phases;
}

bool worksOnRows(Operation *op) {
  bool found = false;
  op->walk([&](kernel::NestOp nest) { found |= rowsAxisOf(NestLoops(nest).extents).has_value(); });
  op->walk([&](kernel::LoopOp loop) {
    found |= loop.getExtent() == prim::Symbol::Rows || loop.getLimit();
  });
  return found;
}

void keepTilesBetweenPhases(kernel::ScheduleOp schedule) {
  for (auto buffer : schedule.getOps<kernel::BufferOp>()) {
    auto phases = llvm::map_range(buffer->getUsers(), [](Operation *user) {
      return user->getParentOfType<kernel::TilesOp>();
    });
    // A value without rows, such as a loop's limit, is a tile's own too if only tiles touch it.
    bool isTilesOwn = rowsAxisOf(buffer.getType().getShape()) ||
                      (!isPartial(buffer) && llvm::all_of(buffer->getUsers(), isInTiles));
    buffer.setPerTile(isTilesOwn && !buffer.getWholeBatch() && !llvm::all_equal(phases));
  }
}

} // namespace smallnn

#ifndef SMALLNN_COMPILER_SCHEDULE_PHASES_H
#define SMALLNN_COMPILER_SCHEDULE_PHASES_H

#include "compiler/Analysis/Access.h"

namespace smallnn {

using Phase = llvm::SmallVector<mlir::Operation *>;

/// Whether two ops that conflict over a buffer need a barrier between them.
using NeedsBarrier = llvm::function_ref<bool(mlir::Operation *, mlir::Operation *, mlir::Value)>;

/// Reorders the nests and loops of `[begin, end)` into as few phases as their dependences allow.
/// An op that commits comes in a later phase than every check.
llvm::SmallVector<Phase> sortIntoPhases(mlir::Block &block, mlir::Block::iterator begin,
                                        mlir::Block::iterator end, NeedsBarrier needsBarrier);

/// Whether a nest or a loop belongs on the tiles.
bool worksOnRows(mlir::Operation *op);

/// Marks the rows that one pass over the tiles leaves for a later one.
void keepTilesBetweenPhases(kernel::ScheduleOp schedule);

/// Ends `phase` with a barrier of this kind.
template <typename BarrierOp>
void endWith(const Phase &phase) {
  mlir::OpBuilder builder(phase.back()->getContext());
  builder.setInsertionPointAfter(phase.back());
  BarrierOp::create(builder, phase.front()->getLoc());
}

/// Keeps a loop from writing its limit while a slower worker or thread still reads it.
template <typename BarrierOp>
void guardLimit(kernel::LoopOp loop) {
  if (!stopsItself(loop) || llvm::isa<kernel::BarrierOp>(loop.getBody()->front()))
    return;
  auto builder = mlir::OpBuilder::atBlockBegin(loop.getBody());
  BarrierOp::create(builder, loop.getLoc());
}

} // namespace smallnn

#endif

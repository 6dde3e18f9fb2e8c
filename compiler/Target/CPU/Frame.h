#ifndef SMALLNN_COMPILER_TARGET_CPU_FRAME_H
#define SMALLNN_COMPILER_TARGET_CPU_FRAME_H

#include "compiler/Target/CPU/CodeBuilder.h"
#include "dialects/Prim/Shape.h"

namespace smallnn::cpu {

/// The run-time values that code at some point of a schedule can refer to.
struct Frame {
  Index worker;
  Index workers = 1;
  Index time;
  Index tape;
  /// Of the whole step.
  Index batchRows;
  /// Of the current tile, or of the whole step outside tiles.
  Index rows;
  Index tile;
  /// The tile's first position in the batch.
  Index tileStart;
  /// An i64 for each of `rows`: its row in the caller's arrays. Padding repeats the last row.
  mlir::Value rowTable;
  /// If rows are sorted: an i64 for each place in the batch, which is the position of its row.
  mlir::Value positions;
  /// This worker's `snn_fault`.
  mlir::Value fault;
  /// Of the `kernel.loop`s around this point, by their variables.
  llvm::SmallDenseMap<mlir::Value, Index> iterations{0};

  /// The value of an extent in which `rows` stands for `rowCount`.
  Index sizeOf(prim::Extent extent, Index rowCount) const {
    if (extent.isStatic())
      return extent.size();
    if (extent == prim::Symbol::Rows)
      return rowCount;
    if (extent == prim::Symbol::Workers)
      return workers;
    return extent == prim::Symbol::Time ? time : tape;
  }
};

/// A buffer as a nest sees it.
struct View {
  mlir::Value pointer;
  /// In bytes.
  llvm::SmallVector<Index> strides;
};

using Views = llvm::DenseMap<mlir::Value, View>;

} // namespace smallnn::cpu

#endif

#ifndef SMALLNN_COMPILER_REFERENCE_INTERPRETER_H
#define SMALLNN_COMPILER_REFERENCE_INTERPRETER_H

#include "compiler/Reference/Evaluator.h"
#include "dialects/Prim/PrimOps.h"

namespace smallnn::reference {

/// What an entry sees of the world.
struct Step {
  /// The size of each symbol. One that is absent has size 1.
  std::map<prim::Symbol, int64_t> sizes;
  /// The values of slots, by symbol name.
  llvm::DenseMap<mlir::StringAttr, const Array *> reads;
  llvm::DenseMap<mlir::StringAttr, Array> writes;
};

/// Runs `entry`, all of whose slots must be in `step.reads`, and fills `step.writes`.
std::optional<Fault> interpret(prim::EntryOp entry, Step &step);

} // namespace smallnn::reference

#endif

#ifndef SMALLNN_COMPILER_DRIVER_PIPELINE_H
#define SMALLNN_COMPILER_DRIVER_PIPELINE_H

#include "compiler/Driver/Compile.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace smallnn {

/// The dialects that a model may be written in.
void registerDialects(mlir::DialectRegistry &registry);

/// From a model to differentiated primitives with the optimizer's arithmetic: what the reference
/// evaluator runs.
void addFrontEndPasses(mlir::OpPassManager &pm);

/// From the front end's output to the lean primitives that every back end starts from.
void addPrimitiveCleanupPasses(mlir::OpPassManager &pm);

/// Passes whose result `--emit` can show.
struct Stage {
  llvm::StringLiteral name;
  void (*addPasses)(mlir::OpPassManager &pm);
};

/// From a model to finished schedules.
llvm::SmallVector<Stage> schedulingStages(Target target, bool ensemble = false);

/// From schedules to the LLVM dialect.
llvm::ArrayRef<Stage> cpuStages();

} // namespace smallnn

#endif

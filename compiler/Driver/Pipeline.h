#ifndef SMALLNN_COMPILER_DRIVER_PIPELINE_H
#define SMALLNN_COMPILER_DRIVER_PIPELINE_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace smallnn {

void registerDialects(mlir::DialectRegistry &registry);

/// From a model to differentiated primitives with the optimizer's arithmetic: what the reference
/// evaluator runs.
void addFrontEndPasses(mlir::OpPassManager &pm);

/// From the front end's output to the lean primitives that every back end starts from.
void addPrimitiveCleanupPasses(mlir::OpPassManager &pm);

} // namespace smallnn

#endif

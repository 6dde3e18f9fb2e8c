#include "compiler/Driver/Pipeline.h"

#include "compiler/Passes.h"
#include "dialects/Prim/PrimOps.h"
#include "dialects/Snn/SnnOps.h"

using namespace mlir;

namespace smallnn {

void registerDialects(DialectRegistry &registry) {
  registry.insert<snn::SnnDialect, prim::PrimDialect>();
}

void addFrontEndPasses(OpPassManager &pm) {
  pm.addPass(createSnnToPrim());
  pm.addPass(createDifferentiate());
  // After differentiation, which finds the parameters that the loss does not reach.
  pm.addPass(createExpandOptimizer());
  pm.addPass(createExpandRandom());
}

void addPrimitiveCleanupPasses(OpPassManager &pm) {
  pm.addPass(createExpandComposites());
  pm.addPass(createSimplify());
}

} // namespace smallnn

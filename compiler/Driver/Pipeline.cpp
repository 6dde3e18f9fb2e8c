#include "compiler/Driver/Pipeline.h"

#include "compiler/Passes.h"
#include "dialects/Prim/PrimOps.h"

using namespace mlir;

namespace smallnn {

void registerDialects(DialectRegistry &registry) { registry.insert<prim::PrimDialect>(); }

void addFrontEndPasses(OpPassManager &pm) {}

} // namespace smallnn

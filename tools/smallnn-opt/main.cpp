#include "compiler/Driver/Pipeline.h"
#include "compiler/Passes.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

namespace smallnn {
#define GEN_PASS_REGISTRATION
#include "compiler/Passes.h.inc"
} // namespace smallnn

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  smallnn::registerDialects(registry);
  smallnn::registerSmallnnPasses();
  mlir::registerCSE();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs smallnn's passes one by one\n", registry));
}

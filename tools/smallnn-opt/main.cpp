#include "compiler/Driver/Pipeline.h"
#include "compiler/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

namespace smallnn {
#define GEN_PASS_REGISTRATION
#include "compiler/Passes.h.inc"
} // namespace smallnn

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  smallnn::registerDialects(registry);
  registry.insert<smallnn::kernel::KernelDialect, mlir::arith::ArithDialect,
                  mlir::math::MathDialect, mlir::func::FuncDialect, mlir::scf::SCFDialect,
                  mlir::vector::VectorDialect, mlir::LLVM::LLVMDialect>();
  smallnn::registerSmallnnPasses();
  mlir::registerCSE();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs smallnn's passes one by one\n", registry));
}

#include "smallnn/jit.hpp"
#include "test/runtime/Emulated.h"

namespace smallnn {
namespace {

using CudaJit = EmulatedTest;

TEST_F(CudaJit, CompilesForTheDeviceAndChecksGradientsOfHostInputs) {
  set("ARCHITECTURE", 89);
  Model model =
      must(compileModel(readFile(SOURCE_INPUTS "classifier.mlir"), {.target = SNN_TARGET_CUDA}));
  EXPECT_EQ(model.describe().cuda->architecture, 89);

  const Points points(9);
  const GradientVerdict verdict = must(checkGradients(model, points.all()));
  EXPECT_TRUE(verdict.passed) << verdict.table;
  EXPECT_THAT(checkGradients(model, toDevice(points.all())),
              FailsWith(SNN_BAD_ARGUMENT, "input 'x' is on the GPU"));
}

} // namespace
} // namespace smallnn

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

TEST_F(CudaJit, AutoTriesBothDevicesAndModelsOfOneTextShareTheChoice) {
  const std::string text = readFile(SOURCE_INPUTS "classifier.mlir");
  const Points points(4000);
  const snn_compile_options options{.target = SNN_TARGET_AUTO, .model = {.threads = 1}};
  Model first = must(compileModel(text, options));
  EXPECT_NEAR(must(first.step(points.all())), must(loadClassifier().step(points.all())), 1e-5);
  const std::string explanation = first.choice()->explanation;
  EXPECT_THAT(explanation, testing::ContainsRegex("CUDA: [0-9.]+ .?s a step"));
  EXPECT_THAT(checkGradients(first, toDevice(Points(9).all())),
              FailsWith(SNN_BAD_ARGUMENT, "input 'x' is on the GPU"));

  Model second = must(compileModel(text, options));
  must(second.choose(SNN_ENTRY_TRAIN, points.all()));
  EXPECT_THAT(second.choice()->explanation, testing::StartsWith(explanation + "  remembered"));
}

} // namespace
} // namespace smallnn

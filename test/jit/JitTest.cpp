#include "smallnn/jit.hpp"
#include "test/runtime/Fixtures.h"

namespace smallnn {
namespace {

using testing::HasSubstr;

TEST(Jit, AnErrorIsLocated) {
  EXPECT_THAT(compileModel("\n  nonsense", {.file_name = "mine.mlir"}),
              FailsWith(SNN_BAD_MODEL, "mine.mlir:2:3: error: "));
}

TEST(Jit, LongMessagesAreCutBetweenLinesAndAreAlsoGivenWhole) {
  const std::string text = "nonsense" + std::string(100, ' ') + "here";
  const std::string name(SNN_MESSAGE_BYTES - 150, 'n');
  const snn_compile_options options{.file_name = name.c_str()};
  snn_model *model = nullptr;
  snn_error error;
  ASSERT_EQ(snn_model_compile(text.data(), text.size(), &options, &model, nullptr, &error),
            SNN_BAD_MODEL);
  const std::string all = compileModel(text, options).error().message;
  EXPECT_GT(all.size(), size_t{SNN_MESSAGE_BYTES});
  EXPECT_THAT(error.message, HasSubstr("error: "));
  EXPECT_THAT(all, testing::StartsWith(std::string(error.message) + "\n"));
}

TEST(Jit, GivesTheSameBitsAsTheCompiledFile) {
  Model compiled =
      must(compileModel(readFile(SOURCE_INPUTS "classifier.mlir"), {.model = {.seed = 3}}));
  Model loaded = loadClassifier({.seed = 3});
  for (Model *model : {&compiled, &loaded})
    must(model->fit(Points(50).all(), {.epochs = 3, .batch_rows = 8, .shuffle = true}));
  EXPECT_EQ(snapshot(compiled), snapshot(loaded));
}

TEST(Jit, AWorkspaceOverTheLimitIsRefusedEvenIfItsSizeOverflows) {
  Model model = must(compileModel(R"(snn.model @m {
    %x = input "x" : f32[time]
    %all = einsum "a,b,c,d->abcd" %x, %x, %x, %x
    %shares = softmax %all, axis = 0
    %turned = transpose %shares, axes = [3, 2, 1, 0]
    %both = mul %shares, %turned
    %total = sum %both
    output "total" %total
  })"));
  const std::vector<float> x(1 << 16, 1);
  for (const size_t time : {size_t{1000}, x.size()})
    EXPECT_THAT(model.predict({tensor("x", x.data(), time)}),
                FailsWith(SNN_NO_MEMORY, "needs a workspace over the limit of 256 GiB"));
  must(model.predict({tensor("x", x.data(), 3)}));
  EXPECT_NEAR(values<float>(model, SNN_ROLE_OUTPUT, "total")[0], 9, 1e-4);
}

TEST(Jit, ChecksALoadedModelsGradients) {
  Model model = loadClassifier();
  const GradientVerdict verdict = must(checkGradients(model, Points(9).all()));
  EXPECT_TRUE(verdict.passed) << verdict.table;
  EXPECT_THAT(verdict.table, HasSubstr("out.weight"));
}

} // namespace
} // namespace smallnn

#include "test/runtime/Fixtures.h"

namespace smallnn {
namespace {

TEST(Model, TheSeedDecidesTheInitialState) {
  Model model = loadClassifier({.seed = 1});
  EXPECT_NE(snapshot(model), snapshot(loadClassifier({.seed = 2})));
  must(model.step(Points(5).all()));
  must(model.setHyperparameter("lr", 1));
  must(model.initialize(2));
  EXPECT_EQ(snapshot(model), snapshot(loadClassifier({.seed = 2})));
  EXPECT_EQ(model.progress().steps, 0);
}

TEST(Model, ChecksInputsAndChangesNothing) {
  Model model = loadClassifier();
  const auto before = snapshot(model);
  const Points data(6);
  const auto [x, y] = data.all();
  const auto refuses = [&](Tensors inputs, const char *message) {
    EXPECT_THAT(model.step(inputs), FailsWith(SNN_BAD_ARGUMENT, message));
  };
  refuses({x}, "input 'y' is missing; the model takes i64[rows]");
  refuses({x, y, x}, "input 'x' is given twice");
  refuses({x, y, tensor("z", data.x.data(), 6)}, "the model has no input 'z'; it has 'x', 'y'");
  refuses({tensor("x", data.x.data(), 6, 3), y},
          "input 'x' is f32[6, 3], but the model takes f32[rows, 4]");
  refuses({x, tensor("y", data.y.data(), 6, 1)}, "is i64[6, 1], but the model takes i64[rows]");
  refuses({x, tensor("y", data.x.data(), 6)}, "is f32[6], but the model takes i64[rows]");
  refuses({x, tensor("y", data.y.data(), 5)}, "input 'y' has 5 rows, but input 'x' has 6");
  refuses(data.rows(0, 0), "input 'x' has 0 rows; it needs at least 1");
  refuses({x, tensor<int64_t>("y", nullptr, 6)}, "the data of input 'y' is NULL");
  refuses({x, {"y", &data.x[1], SNN_I64, 1, {6}}}, "not aligned to 8 bytes");
  refuses({x, {"y", y.data, SNN_I64, 99}}, "has rank 99");
  EXPECT_EQ(snapshot(model), before);
  EXPECT_TRUE(model.step({y, x}));
}

TEST(Model, AFaultNamesRowAndValueAndChangesNothing) {
  Model model = loadClassifier();
  const auto before = snapshot(model);
  Points data(6);
  data.y[4] = -7;
  const Result<double> loss = model.step(data.all());
  ASSERT_THAT(loss, FailsWith(SNN_BAD_DATA, "found -7 in row 4"));
  EXPECT_EQ(loss.error().row, 4);
  EXPECT_EQ(loss.error().value, -7);
  EXPECT_EQ(snapshot(model), before);
  EXPECT_EQ(model.progress().steps, 0);
}

TEST(Model, GradientsAreTheSlopeOfTheLossAndUpdateNothing) {
  Model model = loadClassifier();
  const auto before = snapshot(model);
  const Points data(9);
  EXPECT_THAT(model.get(SNN_ROLE_GRADIENT, "out.bias"),
              FailsWith(SNN_BAD_ARGUMENT, "gradients first"));
  const double loss = must(model.gradients(data.all()));
  EXPECT_EQ(snapshot(model), before);
  const float slope = values<float>(model, SNN_ROLE_GRADIENT, "out.bias")[1];

  std::vector bias = values<float>(model, SNN_ROLE_PARAMETER, "out.bias");
  bias[1] += 0.01F;
  must(model.set(SNN_ROLE_PARAMETER, tensor("out.bias", bias.data(), 3)));
  EXPECT_NEAR((must(model.evaluate(data.all())) - loss) / 0.01, slope, 0.005);
}

TEST(Model, BatchingChangesNeitherLossNorPredictions) {
  Model model = loadClassifier();
  const Points data(11);
  EXPECT_NEAR(must(model.evaluate(data.all(), 4)), must(model.evaluate(data.all())), 1e-6);
  must(model.predict(data.all(), 1000));
  const std::vector whole = values<float>(model, SNN_ROLE_OUTPUT, "logits");
  EXPECT_EQ(whole.size(), 33U);
  must(model.predict(Points(2).all()));
  must(model.predict({data.all()[0]}, 4));
  EXPECT_THAT(values<float>(model, SNN_ROLE_OUTPUT, "logits"),
              testing::Pointwise(testing::FloatNear(1e-6), whole));
}

TEST(Model, AFailedPredictLeavesNoOutput) {
  Model model = loadClassifier();
  must(model.predict(Points(3).all()));
  EXPECT_THAT(model.predict(Points(3).all(), -1), FailsWith(SNN_BAD_ARGUMENT, "-1 rows"));
  EXPECT_THAT(model.get(SNN_ROLE_OUTPUT, "logits"), FailsWith(SNN_BAD_ARGUMENT, "predict first"));
}

TEST(Model, SaysWhatAMissingEntryWouldTake) {
  EXPECT_THAT(loadProbe().predict(Ramp(3).all()),
              FailsWith(SNN_BAD_ARGUMENT, "model 'probe' cannot predict: that takes an output"));
}

TEST(Model, OneThatHasRunNothingHasAnEmptyRunInfo) {
  const snn_run_info info = must(Model::load(BUILT_INPUTS "no-initialize.so")).runInfo();
  EXPECT_EQ(info.schedule, 0);
  EXPECT_EQ(info.workers, 0);
}

TEST(Model, ANewLearningRateIsUsedAtOnce) {
  Model model = loadClassifier();
  EXPECT_EQ(must(model.hyperparameter("lr")), 0.05);
  const std::vector before = values<float>(model, SNN_ROLE_PARAMETER, "out.weight");
  must(model.setHyperparameter("lr", 0));
  must(model.step(Points(5).all()));
  EXPECT_EQ(values<float>(model, SNN_ROLE_PARAMETER, "out.weight"), before);
}

TEST(Model, RefusesNonsenseValues) {
  Model model = loadClassifier();
  const auto before = snapshot(model);
  const auto refusal = [](const char *text) { return FailsWith(SNN_BAD_ARGUMENT, text); };
  EXPECT_THAT(model.setHyperparameter("lr", -1), refusal("'lr' must be at least 0, but is -1"));
  EXPECT_THAT(model.setHyperparameter("lr", NAN), refusal("'lr' must be finite"));
  EXPECT_THAT(model.setHyperparameter("beta2", 1), refusal("'beta2' must be below 1"));
  EXPECT_THAT(model.setHyperparameter("rate", 1), refusal("no hyperparameter 'rate'; it has 'lr'"));
  const std::array<float, 3> bias = {1, NAN, 3};
  EXPECT_THAT(model.set(SNN_ROLE_PARAMETER, tensor("out.bias", bias.data(), 3)),
              refusal("must be finite, but its element 1 is nan"));
  EXPECT_THAT(model.set(SNN_ROLE_PARAMETER, tensor("out.bias", bias.data(), 1)),
              refusal("is f32[1], but the model takes f32[3]"));
  EXPECT_THAT(model.set(SNN_ROLE_GRADIENT, tensor("out.bias", bias.data(), 3)),
              refusal("can be set"));
  const int64_t step = -1;
  EXPECT_THAT(model.set(SNN_ROLE_STATE, tensor("step", &step)), refusal("must be at least 0"));
  EXPECT_EQ(snapshot(model), before);
}

TEST(Model, AWeightAndItsMomentAreAlignedButShareNoCacheSet) {
  const Model model = loadProbe();
  const auto weight = reinterpret_cast<uintptr_t>(must(model.get(SNN_ROLE_PARAMETER, "big")).data);
  const auto moment =
      reinterpret_cast<uintptr_t>(must(model.get(SNN_ROLE_STATE, "big.moment")).data);
  EXPECT_EQ(weight % 64, 0U);
  EXPECT_EQ(moment % 64, 0U);
  EXPECT_NE(weight % 4096, moment % 4096);
}

} // namespace
} // namespace smallnn

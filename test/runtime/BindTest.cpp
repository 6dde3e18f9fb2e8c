// Models that work on the caller's arrays.
#include "test/runtime/Emulated.h"

namespace smallnn {
namespace {

using BindOnCuda = EmulatedTest;

snn_tensor asWeight(const std::vector<float> &weight) {
  return tensor("out.weight", weight.data(), 3, 4);
}

/// Trains a model on its own weight and another on the caller's, with an edit in between.
void expectTrainsTheCallersArray(Model own, Model lent) {
  const Points data(9);
  std::vector<float> weight = weights(own);
  must(lent.bind(SNN_ROLE_PARAMETER, asWeight(weight)));
  for (Model *model : {&own, &lent})
    must(model->step(data.all()));
  EXPECT_EQ(weight, weights(own));

  weight[5] = 2;
  EXPECT_EQ(weights(lent), weight);
  must(own.set(SNN_ROLE_PARAMETER, asWeight(weight)));
  for (Model *model : {&own, &lent})
    must(model->fit(data.all(), {.epochs = 3, .batch_rows = 4}));
  EXPECT_EQ(weight, weights(own));

  std::vector<float> gradient(12);
  std::vector<float> logits(27);
  must(lent.bind(SNN_ROLE_GRADIENT, asWeight(gradient)));
  must(lent.bind(SNN_ROLE_OUTPUT, tensor("logits", logits.data(), 9, 3)));
  for (Model *model : {&own, &lent}) {
    must(model->gradients(data.all()));
    must(model->predict(data.all(), 4));
  }
  EXPECT_EQ(gradient, values<float>(own, SNN_ROLE_GRADIENT, "out.weight"));
  EXPECT_EQ(logits, values<float>(own, SNN_ROLE_OUTPUT, "logits"));

  const std::vector<float> last = weight;
  must(lent.bind(SNN_ROLE_PARAMETER, {"out.weight"}));
  must(lent.step(data.all()));
  EXPECT_EQ(weight, last);
}

TEST(Bind, TheModelReadsAndWritesTheCallersArrays) {
  expectTrainsTheCallersArray(loadClassifier(), loadClassifier());
}

TEST(Bind, RefusesWhatDoesNotFit) {
  Model model = loadClassifier();
  const std::vector<float> room(27);
  EXPECT_THAT(model.bind(SNN_ROLE_PARAMETER, tensor("out.weight", room.data(), 4, 3)),
              FailsWith(SNN_BAD_ARGUMENT, "is f32[4, 3], but the model takes f32[3, 4]"));
  EXPECT_THAT(model.bind(SNN_ROLE_INPUT, tensor("x", room.data(), 2, 4)),
              FailsWith(SNN_BAD_ARGUMENT, "can be bound, but the role is input"));
  must(model.bind(SNN_ROLE_OUTPUT, tensor("logits", room.data(), 9, 3)));
  EXPECT_THAT(model.predict(Points(10).all()),
              FailsWith(SNN_BAD_ARGUMENT, "is bound to [9, 3], but this call gives [10, 3]"));
  EXPECT_TRUE(model.step(Points(10).all()));
}

TEST(Progress, SettingItChoosesTheShuffle) {
  const Ramp data(50);
  const auto digestAfter = [&](snn_progress progress) {
    Model probe = loadProbe();
    must(probe.setProgress(progress));
    must(probe.fit(data.all(), {.epochs = 1, .batch_rows = 8, .shuffle = true}));
    EXPECT_EQ(probe.progress().epochs, progress.epochs + 1);
    return digest(probe);
  };
  EXPECT_EQ(digestAfter({.seed = 3}), digestAfter({.seed = 3}));
  EXPECT_NE(digestAfter({.seed = 3}), digestAfter({.seed = 4}));
  EXPECT_NE(digestAfter({.seed = 3}), digestAfter({.seed = 3, .epochs = 1}));
  EXPECT_THAT(loadProbe().setProgress({.rows_done = 5, .rows = 5}),
              FailsWith(SNN_BAD_ARGUMENT, "is impossible"));
}

TEST_F(BindOnCuda, TheHostsArraysAreCopiedInAndOut) {
  const auto load = [] { return must(Model::load(BUILT_INPUTS "classifier-sm_90.so")); };
  expectTrainsTheCallersArray(load(), load());
}

TEST_F(BindOnCuda, TheDevicesArraysAreUsedInPlaceWithNoWaiting) {
  set("ARCHITECTURE", 86);
  const auto load = [] { return must(Model::load(BUILT_INPUTS "regressor-sm_86.so")); };
  Model own = load();
  Model lent = load();
  const Points points(40);
  const std::vector<float> first = weights(own);
  const auto [x, y, weight, prediction] = toDevice<4>(
      {tensor("x", points.x.data(), 40, 4), tensor("y", points.x.data(), 40, 1),
       tensor("out.weight", first.data(), 1, 4), tensor("prediction", points.x.data(), 40, 1)});
  must(lent.bind(SNN_ROLE_PARAMETER, weight));
  must(lent.bind(SNN_ROLE_OUTPUT, prediction));
  for (Model *model : {&own, &lent}) {
    const Calls waits("cuStreamSynchronize");
    must(model->queueStep({x, y}));
    must(model->predict({x}));
    EXPECT_TRUE(model == &own || waits.count() == 0);
  }
  EXPECT_EQ(fromDevice(weight), weights(own));
  EXPECT_EQ(weights(lent), weights(own));
  EXPECT_EQ(fromDevice(prediction), values<float>(own, SNN_ROLE_OUTPUT, "prediction"));

  EXPECT_THAT(lent.bind(SNN_ROLE_PARAMETER,
                        tensor("out.weight", static_cast<const float *>(x.data) + 1, 1, 4)),
              FailsWith(SNN_BAD_ARGUMENT, "not aligned to 16 bytes"));
}

} // namespace
} // namespace smallnn

#include "test/runtime/Fixtures.h"

namespace smallnn {
namespace {

using testing::ElementsAre;

std::vector<int64_t> shuffleNext(Model &probe, const Ramp &data) {
  must(probe.fit(data.all(), {.epochs = 1, .batch_rows = 3, .shuffle = true}));
  return values<int64_t>(probe, SNN_ROLE_STATE, "trail");
}

TEST(Fit, IsItsStepsWithAShortLastBatch) {
  const Points data(10);
  Model fitted = loadClassifier();
  std::array<double, 2> losses{};
  must(fitted.fit(data.all(), {.epochs = 2, .batch_rows = 4, .epoch_losses = losses.data()}));

  Model stepped = loadClassifier();
  for (const double loss : losses) {
    double sum = 4 * must(stepped.step(data.rows(0, 4)));
    sum += 4 * must(stepped.step(data.rows(4, 4)));
    sum += 2 * must(stepped.step(data.rows(8, 2)));
    EXPECT_NEAR(loss, sum / 10, 1e-5);
  }
  EXPECT_THAT(values<float>(fitted, SNN_ROLE_PARAMETER, "out.weight"),
              testing::Pointwise(testing::FloatNear(1e-5),
                                 values<float>(stepped, SNN_ROLE_PARAMETER, "out.weight")));
  EXPECT_EQ(fitted.progress().steps, 6);
  EXPECT_EQ(fitted.progress().epochs, 2);
}

TEST(Fit, AShuffledEpochSeesEveryRowOnce) {
  for (const size_t rows : {1, 2, 7, 1023, 1024, 1025, 5000}) {
    double loss = 0;
    must(loadProbe().fit(Ramp(rows).all(),
                         {.epochs = 1, .batch_rows = 3, .shuffle = true, .epoch_losses = &loss}));
    EXPECT_EQ(loss, static_cast<double>(rows + 1) / 2);
  }
}

TEST(Fit, ShufflesAreUniform) {
  Model probe = loadProbe();
  const Ramp data(5);
  std::map<std::vector<int64_t>, int> counts;
  for (int epoch = 0; epoch < 120 * 400; ++epoch)
    ++counts[shuffleNext(probe, data)];
  EXPECT_EQ(counts.size(), 120U);
  for (const auto &[order, count] : counts)
    EXPECT_NEAR(count, 400, 90);
}

// Stored checkpoints resume in mid-epoch, so these orders are part of their format.
TEST(Fit, ShufflesAreFixedBySeedAndEpoch) {
  Model probe = loadProbe({.seed = 7});
  EXPECT_THAT(shuffleNext(probe, Ramp(10)), ElementsAre(5, 9, 4, 0, 3, 2, 1, 7));
  EXPECT_THAT(shuffleNext(probe, Ramp(2000)),
              ElementsAre(1312, 1750, 928, 189, 1038, 484, 815, 1469));
}

TEST(Fit, StoppingAndGoingOnGivesTheSameBits) {
  constexpr int64_t kEpochs = 70;
  const Ramp data(1000);
  std::vector<double> expected(kEpochs);
  snn_fit_options options{
      .epochs = kEpochs, .batch_rows = 32, .shuffle = true, .epoch_losses = expected.data()};
  Model straight = loadProbe({.threads = 2});
  must(straight.fit(data.all(), options));

  Model stopped = loadProbe({.threads = 2});
  std::vector<double> losses(kEpochs);
  int stopsInMidEpoch = 0;
  while (stopped.progress().epochs < kEpochs) {
    options.epochs = kEpochs - stopped.progress().epochs;
    options.epoch_losses = &losses[stopped.progress().epochs];
    must(stopped.fit(data.all(), options, [](const snn_progress &) { return false; }));
    stopsInMidEpoch += stopped.progress().rows_done > 0 ? 1 : 0;
  }
  EXPECT_GT(stopsInMidEpoch, 0);
  EXPECT_EQ(digest(stopped), digest(straight));
  EXPECT_EQ(losses, expected);
}

TEST(Fit, AFaultKeepsTheCompletedStepsAndTheFitCanGoOn) {
  Points data(10);
  const int64_t label = std::exchange(data.y[9], 3);
  Model model = loadClassifier();
  const snn_fit_options options{.epochs = 1, .batch_rows = 4};
  const Result<> failed = model.fit(data.all(), options);
  ASSERT_THAT(failed, FailsWith(SNN_BAD_DATA, "step 3 of epoch 1: "));
  EXPECT_THAT(failed, FailsWith(SNN_BAD_DATA, "found 3 in row 9"));
  EXPECT_EQ(failed.error().row, 9);
  EXPECT_EQ(model.progress().steps, 2);

  data.y[9] = label;
  must(model.fit(data.all(), options));
  Model straight = loadClassifier();
  must(straight.fit(data.all(), options));
  EXPECT_EQ(snapshot(model), snapshot(straight));
}

TEST(Fit, AFaultNamesTheCallersRowWhateverTheShuffle) {
  Ramp data(100);
  data.x[37] = -2.5;
  EXPECT_THAT(loadProbe().fit(data.all(), {.epochs = 1, .batch_rows = 8, .shuffle = true}),
              FailsWith(SNN_BAD_DATA, "x is negative: found -2.5 in row 37"));
}

TEST(Fit, OtherDataBeginsAnUnfinishedEpochAgain) {
  Model probe = loadProbe();
  Ramp bad(10);
  bad.x[9] = -1;
  ASSERT_FALSE(probe.fit(bad.all(), {.epochs = 1, .batch_rows = 2}));
  double loss = 0;
  must(probe.fit(Ramp(5).all(), {.epochs = 1, .batch_rows = 2, .epoch_losses = &loss}));
  EXPECT_EQ(loss, 3);
}

TEST(Fit, ItsCallbackMayReadButNotRun) {
  Model probe = loadProbe();
  const Ramp data(10);
  bool called = false;
  must(probe.fit(data.all(), {.epochs = INT64_MAX, .batch_rows = 2}, [&](const snn_progress &now) {
    called = true;
    EXPECT_GT(now.steps, 0);
    EXPECT_GT(digest(probe), 0);
    EXPECT_THAT(probe.step(data.all()), FailsWith(SNN_BAD_ARGUMENT, "inside a fit"));
    EXPECT_THAT(probe.initialize(0), FailsWith(SNN_BAD_ARGUMENT, "inside a fit"));
    return false;
  }));
  EXPECT_TRUE(called);
  EXPECT_TRUE(probe.step(data.all()));
}

TEST(Fit, RefusesNegativeCounts) {
  Model probe = loadProbe();
  EXPECT_THAT(probe.fit(Ramp(3).all(), {.epochs = -1}), FailsWith(SNN_BAD_ARGUMENT, "-1 epochs"));
  EXPECT_THAT(probe.fit(Ramp(3).all(), {.epochs = 1, .batch_rows = -4}),
              FailsWith(SNN_BAD_ARGUMENT, "-4 rows"));
  EXPECT_THAT(Model::load(BUILT_INPUTS "probe.so", {.threads = -2}),
              FailsWith(SNN_BAD_ARGUMENT, "-2 threads"));
}

} // namespace
} // namespace smallnn

#include "test/runtime/Fixtures.h"

#include <thread>

#include <sched.h>

namespace smallnn {
namespace {

int64_t recorded(const Model &probe, const char *name) {
  return values<int64_t>(probe, SNN_ROLE_STATE, name)[0];
}

int64_t workersFor(size_t rows, int32_t threads) {
  Model probe = loadProbe({.threads = threads});
  must(probe.step(Ramp(rows).all()));
  return recorded(probe, "workers");
}

/// Long enough to be worth waking threads for, so a model's first call on it runs on threads.
const Ramp kLongCall(3500);

TEST(Threads, TheWorkerCountMinimisesTheEstimateWithinTheBound) {
  EXPECT_EQ(workersFor(4, 8), 1);
  EXPECT_EQ(workersFor(32, 8), 4);
  EXPECT_EQ(workersFor(32, 3), 3);
  EXPECT_EQ(workersFor(1000, 1), 1);
  EXPECT_EQ(workersFor(1000, 100000), 8);
}

TEST(Threads, TheDefaultBoundIsTheAffinityMask) {
  std::thread([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
    EXPECT_EQ(workersFor(1000, 0), 1);
  }).join();
}

TEST(Threads, BarriersHoldForEveryCountAndBeyondTheCores) {
  for (int32_t threads = 2; threads <= 8; ++threads) {
    Model probe = loadProbe({.threads = threads});
    double loss = 0;
    must(probe.fit(kLongCall.all(), {.epochs = 1, .batch_rows = 100, .epoch_losses = &loss}));
    EXPECT_EQ(recorded(probe, "threads"), threads);
    EXPECT_EQ(loss, 1750.5);
  }
}

TEST(Threads, WorkersThatSleepInABarrierAreWoken) {
  Model probe = loadProbe({.threads = 3});
  must(probe.setHyperparameter("delay_us", 2000));
  double loss = 0;
  must(probe.fit(kLongCall.all(), {.epochs = 1, .batch_rows = 500, .epoch_losses = &loss}));
  EXPECT_EQ(loss, 1750.5);
}

TEST(Threads, ALoneSmallStepWakesNobodyAndKeepsTheBits) {
  Model lone = loadProbe({.threads = 4});
  must(lone.step({tensor("x", kLongCall.x.data(), 100)}));
  EXPECT_EQ(recorded(lone, "workers"), 4);
  EXPECT_EQ(recorded(lone, "threads"), 1);
  for (size_t first = 100; first < kLongCall.x.size(); first += 100)
    must(lone.step({tensor("x", &kLongCall.x[first], 100)}));

  Model team = loadProbe({.threads = 4});
  must(team.fit(kLongCall.all(), {.epochs = 1, .batch_rows = 100}));
  EXPECT_EQ(recorded(team, "threads"), 4);
  EXPECT_EQ(digest(lone), digest(team));
}

TEST(Threads, TheCountMayChangeFromCallToCall) {
  Model probe = loadProbe({.threads = 8});
  for (size_t i = 0; i < 300; ++i) {
    const size_t rows = std::array{3500, 20, 1, 40, 300}[i % 5];
    ASSERT_EQ(must(probe.step({tensor("x", kLongCall.x.data(), rows)})),
              static_cast<double>(rows + 1) / 2);
  }
}

TEST(Threads, SeparateModelsRunAtOnce) {
  std::array<double, 2> digests{};
  const auto train = [](double *result) {
    Model probe = loadProbe({.threads = 2});
    must(probe.fit(kLongCall.all(), {.epochs = 5, .batch_rows = 100, .shuffle = true}));
    *result = digest(probe);
  };
  std::thread other(train, &digests.back());
  train(&digests.front());
  other.join();
  EXPECT_EQ(digests.front(), digests.back());
}

TEST(Threads, TwoThreadsLoadTrainAndSaveTwoModelsAsEachWouldAlone) {
  const Points points(2000);
  const auto train = [&](uint64_t seed, std::string *checkpoint) {
    const std::string path = testing::TempDir() + "smallnn-" + std::to_string(gettid());
    Model model = loadClassifier({.seed = seed, .threads = 2 * CPU_SETSIZE});
    must(model.fit(points.all(), {.epochs = 20, .batch_rows = 1500, .shuffle = true}));
    must(model.save(path.c_str()));
    *checkpoint = readFile(path);
    std::filesystem::remove(path);
  };
  std::array<std::string, 2> alone;
  std::array<std::string, 2> together;
  train(1, &alone.front());
  train(2, &alone.back());
  std::thread other(train, 2, &together.back());
  train(1, &together.front());
  other.join();
  EXPECT_NE(alone.front(), alone.back());
  EXPECT_EQ(together, alone);
}

TEST(ThreadsDeathTest, TheChildOfAForkCanUseAndDestroyModels) {
  std::optional used = loadProbe({.threads = 3});
  std::optional unused = loadProbe({.threads = 3});
  must(used->step(kLongCall.all()));
  for (int step = 0; step < 2; ++step)
    must(unused->step(kLongCall.all()));
  const auto child = [&] {
    const bool correct =
        must(used->step(kLongCall.all())) == 1750.5 && digest(*used) == digest(*unused);
    used.reset();
    unused.reset();
    std::_Exit(correct ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(must(used->step(kLongCall.all())), 1750.5);
  EXPECT_EQ(digest(*used), digest(*unused));
}

} // namespace
} // namespace smallnn

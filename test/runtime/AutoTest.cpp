// No test here depends on who wins: a record in the hooks' memory dictates the choice.
#include "test/runtime/Emulated.h"

#include <cstring>

#include <sched.h>

namespace smallnn {
namespace {

using testing::HasSubstr;
using testing::Not;

class Auto : public EmulatedTest {
protected:
  /// Enough to have the GPU tried against one thread.
  static constexpr size_t kManyRows = 4000;

  Model load(uint64_t seed = 0) { return makeAuto(loadClassifier({.seed = seed, .threads = 1})); }

  Model makeAuto(Model model) {
    must(model.makeAuto({compileForGpu, recall, remember, nullptr, this}));
    return model;
  }

  static std::string explanation(const Model &model) { return model.choice()->explanation; }

  static int32_t cores() {
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    return CPU_COUNT(&mask);
  }

  std::string image = readFile(BUILT_INPUTS "classifier-sm_90.so");
  snn_status compilerStatus = SNN_OK;
  int compilations = 0;
  std::map<std::string, std::string> records;
  bool wasLasting = false;
  /// If not null, the record for every key.
  const char *dictated = nullptr;

private:
  static snn_status compileForGpu(void *context, const void **bytes, size_t *size,
                                  snn_error *error) {
    Auto &self = *static_cast<Auto *>(context);
    ++self.compilations;
    *bytes = self.image.data();
    *size = self.image.size();
    std::strcpy(error->message, "no NVRTC\nanywhere");
    return self.compilerStatus;
  }
  static snn_status recall(void *context, const char *key, const char **record, snn_error *) {
    Auto &self = *static_cast<Auto *>(context);
    *record = self.records.contains(key) ? self.records[key].c_str() : self.dictated;
    return SNN_OK;
  }
  static snn_status remember(void *context, const char *key, const char *record, bool isLasting,
                             snn_error *) {
    Auto &self = *static_cast<Auto *>(context);
    self.records[key] = record;
    self.wasLasting = isLasting;
    return SNN_OK;
  }
};

TEST_F(Auto, MeasuringChangesNothingAndIsRemembered) {
  const Points points(kManyRows);
  Model model = load();
  std::vector<float> bias = {1, 2, 3};
  must(model.bind(SNN_ROLE_PARAMETER, tensor("out.bias", bias.data(), 3)));
  const auto before = snapshot(model);
  const Calls launches("cuLaunchKernelEx");
  must(model.choose(SNN_ENTRY_TRAIN, points.all(), 1000, 3));
  EXPECT_EQ(snapshot(model), before);
  EXPECT_THAT(bias, testing::ElementsAre(1, 2, 3));
  EXPECT_EQ(model.progress().steps, 0);
  EXPECT_THAT(explanation(model),
              testing::ContainsRegex("^train, batch size 1000, 12 steps a call: .*"
                                     "CPU, 1 thread: [0-9.]+ .s a step.*CUDA: [0-9.]+ .?s a step"));
  const int64_t measuring = launches.count();
  EXPECT_GT(measuring, 0);

  Model second = load();
  must(second.bind(SNN_ROLE_PARAMETER, tensor("out.bias", bias.data(), 3)));
  must(second.choose(SNN_ENTRY_TRAIN, points.all(), 1010, 4));
  EXPECT_EQ(explanation(second), explanation(model) + "  remembered from that measurement\n");
  EXPECT_EQ(launches.count(), measuring);
}

TEST_F(Auto, ATinyCallNeedsNeitherTheGpusCodeNorAMeasurement) {
  Model model = load();
  Model plain = loadClassifier();
  EXPECT_EQ(must(model.step(Points(4).all())), must(plain.step(Points(4).all())));
  EXPECT_EQ(snapshot(model), snapshot(plain));
  EXPECT_THAT(explanation(model), HasSubstr("so not timed"));
  EXPECT_THAT(explanation(model), HasSubstr("CUDA: skipped: the CPU should finish before"));
  EXPECT_EQ(compilations, 0);
  EXPECT_TRUE(records.empty());
  EXPECT_EQ(plain.choice(), nullptr);
}

TEST_F(Auto, StateFollowsTheCallsFromOneDeviceToTheOther) {
  const Points points(24);
  Model model = load(1);
  Model plain = loadClassifier({.seed = 1});
  dictated = "0\n";
  must(model.choose(SNN_ENTRY_TRAIN, points.all(), 8, 2));
  must(model.choose(SNN_ENTRY_GRADIENTS, points.all()));
  must(model.choose(SNN_ENTRY_PREDICT, points.all()));
  dictated = "1\n";
  for (Model *each : {&model, &plain}) {
    for (const double rate : {0.1, 0.02}) {
      must(each->step(points.all()));
      must(each->setHyperparameter("lr", rate));
      must(each->fit(points.all(), {.epochs = 2, .batch_rows = 8}));
      must(each->setHyperparameter("beta1", 5 * rate));
    }
    must(each->gradients(points.all()));
    must(each->predict(points.all()));
    must(each->step(points.all()));
  }
  EXPECT_FALSE(model.choice()->on_gpu);
  EXPECT_TRUE(model.choice(1)->on_gpu);
  EXPECT_EQ(model.choice(4), nullptr);
  EXPECT_EQ(model.runInfo().launches, 6);
  EXPECT_EQ(compilations, 1);
  EXPECT_THAT(weights(model), near(weights(plain)));
  for (const auto &[role, name] :
       {std::pair{SNN_ROLE_GRADIENT, "out.weight"}, {SNN_ROLE_OUTPUT, "logits"}})
    EXPECT_THAT(values<float>(model, role, name), near(values<float>(plain, role, name)));
}

TEST_F(Auto, FilesBindingsAndNewSeedsSeeWhatTheGpuDid) {
  const Points points(24);
  dictated = "0\n";
  Model model = load();
  Model plain = loadClassifier();
  std::vector<float> lent(12, 0.5F);
  for (Model *each : {&model, &plain}) {
    must(each->step(points.all()));
    must(each->save(path.c_str()));
    must(each->initialize(7));
    must(each->step(points.all()));
    must(each->restore(path.c_str()));
    must(each->step(points.all()));
    std::ranges::fill(lent, 0.5F);
    must(each->bind(SNN_ROLE_PARAMETER, tensor("out.weight", lent.data(), 3, 4)));
    must(each->step(points.all()));
    must(each->bind(SNN_ROLE_PARAMETER, {"out.weight"}));
    must(each->step(points.all()));
  }
  EXPECT_THAT(weights(model), near(weights(plain)));
  EXPECT_THAT(fromDevice(must(model.getOnDevice(SNN_ROLE_PARAMETER, "out.weight"))),
              near(weights(plain)));
}

TEST_F(Auto, ArraysOnTheGpuDecideWithoutAMeasurement) {
  const Points points(4);
  Model model = load();
  Model plain = loadClassifier();
  must(model.step(points.all()));
  must(model.step(toDevice(points.all())));
  EXPECT_THAT(explanation(model),
              HasSubstr("CUDA\n  CPU: skipped, since the arrays are on the GPU"));

  const std::vector<float> values(12, 0.25F);
  const std::array weight = {tensor("out.weight", values.data(), 3, 4)};
  const snn_tensor onDevice = toDevice(weight)[0];
  must(model.bind(SNN_ROLE_PARAMETER, onDevice));
  must(model.step(points.all()));
  EXPECT_TRUE(model.choice()->on_gpu);

  must(plain.fit(points.all(), {.epochs = 2}));
  must(plain.set(SNN_ROLE_PARAMETER, weight[0]));
  must(plain.step(points.all()));
  EXPECT_THAT(fromDevice(onDevice), near(weights(plain)));
}

TEST_F(Auto, WithoutCodeForTheGpuItSaysWhyAndUsesTheCpu) {
  const Points points(kManyRows);
  compilerStatus = SNN_BAD_MODEL;
  dictated = "0\n";
  Model model = load();
  must(model.step(points.all()));
  EXPECT_FALSE(model.choice()->on_gpu);
  EXPECT_THAT(explanation(model), HasSubstr("CUDA: skipped: no NVRTC\n"));
  EXPECT_FALSE(wasLasting);
  EXPECT_THAT(model.step(toDevice(points.all())), FailsWith(SNN_NO_DEVICE, "no NVRTC"));
  EXPECT_EQ(compilations, 1);

  records.clear();
  compilerStatus = SNN_OK;
  image = readFile(BUILT_INPUTS "regressor-sm_86.so");
  model = load();
  must(model.step(points.all()));
  EXPECT_THAT(explanation(model), HasSubstr("CUDA: skipped: the code for CUDA: is for another"));
}

TEST_F(Auto, AGpuThatFailsLosesEvenIfItIsRemembered) {
  set("ARCHITECTURE", 80);
  Model model = load();
  must(model.step(Points(kManyRows).all()));
  EXPECT_THAT(explanation(model), testing::ContainsRegex("CUDA: failed: .*sm_80"));
  EXPECT_FALSE(model.choice()->on_gpu);
  EXPECT_FALSE(wasLasting);

  dictated = "0\n";
  must(model.step(Points(4).all()));
  EXPECT_THAT(explanation(model), testing::ContainsRegex("CUDA: skipped: .*sm_80"));
}

TEST_F(Auto, AHookThatFailsFailsTheCallAndIsAskedAgain) {
  const Points points(kManyRows);
  Model model = load();
  compilerStatus = SNN_SYSTEM_ERROR;
  EXPECT_THAT(model.step(points.all()), FailsWith(SNN_SYSTEM_ERROR, "no NVRTC"));
  compilerStatus = SNN_BAD_MODEL;
  EXPECT_TRUE(model.step(points.all()));
  EXPECT_EQ(compilations, 2);
}

TEST_F(Auto, BadDataIsReportedByTheCallAndDecidesNothing) {
  Points points(kManyRows);
  points.y[7] = 3;
  Model model = load();
  EXPECT_THAT(model.step(points.all()), FailsWith(SNN_BAD_DATA, "found 3 in row 7"));
  EXPECT_EQ(model.choice(), nullptr);
  EXPECT_TRUE(records.empty());
}

TEST_F(Auto, ADamagedRecordIsNotFollowed) {
  for (const char *record : {"", "1", "x\n", "-1\n", "1 \n", "2\n", "99999999999\n"}) {
    dictated = record;
    Model model = load();
    must(model.step(Points(4).all()));
    EXPECT_THAT(explanation(model), Not(HasSubstr("remembered"))) << record;
  }
}

TEST_F(Auto, TheChosenThreadsRunWhateverTheEstimateSays) {
  if (cores() < 2)
    GTEST_SKIP() << "needs two cores";
  Model probe = makeAuto(loadProbe());
  for (const auto &[record, rows, workers] : {std::tuple{"2\n", 4, 2}, {"1\n", 3500, 1}}) {
    dictated = record;
    EXPECT_EQ(must(probe.step(Ramp(rows).all())), (rows + 1) / 2.0);
    EXPECT_EQ(values<int64_t>(probe, SNN_ROLE_STATE, "workers")[0], workers);
    EXPECT_EQ(probe.choice()->threads, workers);
  }
}

TEST_F(Auto, ThreadsStayWithinTheBound) {
  for (const int32_t bound : {1, 2}) {
    Model probe = loadProbe({.threads = bound});
    must(probe.makeAuto());
    must(probe.step(Ramp(3500).all()));
    EXPECT_EQ(explanation(probe).find("CPU, 2 threads:") != std::string::npos,
              std::min(bound, cores()) == 2);
    EXPECT_THAT(explanation(probe), Not(HasSubstr("CPU, 4")));
    EXPECT_THAT(explanation(probe), HasSubstr("CUDA: skipped: the model was compiled for the CPU"));
  }
}

TEST_F(Auto, MisuseIsRefused) {
  Model model = load();
  EXPECT_THAT(model.makeAuto(), FailsWith(SNN_BAD_ARGUMENT, "chooses already"));
  EXPECT_THAT(must(Model::load(BUILT_INPUTS "classifier-sm_90.so")).makeAuto(),
              FailsWith(SNN_BAD_ARGUMENT, "is for CUDA"));
  snn_member member{.model = model.handle()};
  const snn_ensemble_options options{};
  snn_error error;
  EXPECT_EQ(snn_ensemble_fit(&member, 1, &options, &error), SNN_BAD_ARGUMENT);
  EXPECT_THAT(error.message, HasSubstr("member 0 chooses its own device"));
  EXPECT_THAT(model.choose(SNN_ENTRY_INITIALIZE, {}), FailsWith(SNN_BAD_ARGUMENT, "entry 0"));
  EXPECT_THAT(model.choose(SNN_ENTRY_TRAIN, Points(4).all(), 0, 0),
              FailsWith(SNN_BAD_ARGUMENT, "0 epochs"));
  EXPECT_THAT(model.choose(SNN_ENTRY_TRAIN, {}), FailsWith(SNN_BAD_ARGUMENT, "'x' is missing"));
}

} // namespace
} // namespace smallnn

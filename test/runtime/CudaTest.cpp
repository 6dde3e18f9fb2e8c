// The runtime on the emulated driver, which runs a stream's work only when something waits for it.
#include "test/runtime/Emulated.h"

namespace smallnn {
namespace {

using testing::HasSubstr;
using Cuda = EmulatedTest;
using CudaDeathTest = EmulatedTest;

constexpr const char *kClassifier = BUILT_INPUTS "classifier-sm_90.so";
constexpr const char *kRegressor = BUILT_INPUTS "regressor-sm_86.so";

Model loadCuda(snn_model_options options = {}) { return must(Model::load(kClassifier, options)); }

/// The regressor has no checks, and its GPU has no clusters.
class CudaUnchecked : public EmulatedTest {
protected:
  CudaUnchecked() { set("ARCHITECTURE", 86); }

  static Model load(snn_model_options options = {}) {
    return must(Model::load(kRegressor, options));
  }
  [[nodiscard]] std::array<snn_tensor, 2> batch() const {
    return {tensor("x", points.x.data(), 40, 4), tensor("y", points.x.data(), 40, 1)};
  }

  const Points points{40};
};

// Loading ---------------------------------------------------------------------------------------

TEST_F(Cuda, CodeForAnotherArchitectureIsRefusedWithARemedy) {
  EXPECT_THAT(
      Model::load(kRegressor),
      FailsWith(
          SNN_BAD_VERSION,
          "compiled for sm_86, but this GPU is sm_90; compile it again with --gpu-arch=sm_90"));
  set("ARCHITECTURE", 80);
  EXPECT_THAT(Model::load(kRegressor), FailsWith(SNN_BAD_VERSION, "--gpu-arch=sm_80"));
  set("ARCHITECTURE", 75);
  EXPECT_THAT(Model::load(kRegressor), FailsWith(SNN_NO_DEVICE, "needs a GPU of sm_80 or newer"));
  set("ARCHITECTURE", 89);
  EXPECT_TRUE(Model::load(kRegressor));
}

TEST_F(Cuda, TheCallersContextIsUsedAndLeftAsItWas) {
  const auto currentAfterUse = [] {
    must(loadCuda().step(Points(4).all()));
    cuda::Context current = nullptr;
    check(cuda::cuCtxGetCurrent(&current));
    return current;
  };
  const Calls retains("cuDevicePrimaryCtxRetain");
  inContext([&] { EXPECT_EQ(currentAfterUse(), context); });
  EXPECT_EQ(retains.count(), 0);
  EXPECT_EQ(currentAfterUse(), nullptr);
  EXPECT_EQ(retains.count(), 1);
}

TEST_F(Cuda, DestroyingAModelGivesBackAllThatItTook) {
  const std::vector<std::array<Calls, 2>> pairs = {
      {Calls("cuMemAlloc_v2"), Calls("cuMemFree_v2")},
      {Calls("cuMemHostAlloc"), Calls("cuMemFreeHost")},
      {Calls("cuModuleLoadData"), Calls("cuModuleUnload")},
      {Calls("cuEventCreate"), Calls("cuEventDestroy_v2")},
      {Calls("cuDevicePrimaryCtxRetain"), Calls("cuDevicePrimaryCtxRelease_v2")}};
  {
    Model model = loadCuda();
    must(model.setStream(&model));
    must(model.predict(Points(4).all()));
    must(model.predict(Points(100).all()));
  }
  for (const auto &[taken, given] : pairs) {
    EXPECT_GT(taken.count(), 0);
    EXPECT_EQ(given.count(), taken.count());
  }
}

// Calls -----------------------------------------------------------------------------------------

TEST_F(Cuda, EveryCallAgreesWithTheCpu) {
  Model gpu = loadCuda({.seed = 5});
  Model cpu = loadClassifier({.seed = 5});
  const Points points(21);
  EXPECT_THAT(weights(gpu), near(weights(cpu)));
  EXPECT_NEAR(must(gpu.step(points.all())), must(cpu.step(points.all())), 1e-5);
  EXPECT_NEAR(must(gpu.gradients(points.all())), must(cpu.gradients(points.all())), 1e-5);
  EXPECT_NEAR(must(gpu.evaluate(points.all(), 8)), must(cpu.evaluate(points.all(), 8)), 1e-5);
  for (Model *model : {&gpu, &cpu})
    must(model->predict({points.all()[0]}, 8));
  for (const auto &[role, name] :
       {std::pair{SNN_ROLE_GRADIENT, "out.bias"}, {SNN_ROLE_OUTPUT, "logits"}})
    EXPECT_THAT(values<float>(gpu, role, name), near(values<float>(cpu, role, name)));
}

TEST_F(Cuda, AStepOnDeviceInputsIsOneLaunchAndNothingElse) {
  Model model = loadCuda();
  const Points points(20);
  const std::array batch = toDevice(points.all());
  must(model.step(batch));
  const int64_t before = model.runInfo().launches;
  const Calls launches("cuLaunchKernelEx");
  const std::array others = {Calls("cuMemAlloc_v2"),        Calls("cuMemHostAlloc"),
                             Calls("cuMemcpyHtoDAsync_v2"), Calls("cuMemcpyDtoHAsync_v2"),
                             Calls("cuMemsetD8Async"),      Calls("cuMemsetD32Async")};
  const double loss = must(model.step(batch));
  EXPECT_EQ(launches.count(), 1);
  EXPECT_EQ(model.runInfo().launches, before + 1);
  for (const Calls &calls : others)
    EXPECT_EQ(calls.count(), 0);

  Model fromHost = loadCuda();
  must(fromHost.step({points.all()[0], batch[1]}));
  EXPECT_EQ(must(fromHost.step(points.all())), loss);
}

TEST_F(CudaUnchecked, CallsThatGiveNothingBackDoNotWait) {
  Model queued = load();
  Model waited = load();
  const std::array onDevice = toDevice(batch());
  for (Model *model : {&queued, &waited})
    must(model->step(onDevice));

  const Calls waits("cuStreamSynchronize");
  for (const double rate : {0.1, 0.2, 0.3}) {
    must(queued.setHyperparameter("lr", rate));
    EXPECT_EQ(must(queued.hyperparameter("lr")), rate);
    must(queued.queueStep(onDevice));
  }
  EXPECT_EQ(waits.count(), 0);
  for (const double rate : {0.1, 0.2, 0.3}) {
    must(waited.setHyperparameter("lr", rate));
    must(waited.step(onDevice));
  }
  // The queued steps run during this one, and must add nothing to its loss.
  EXPECT_EQ(must(queued.step(onDevice)), must(waited.step(onDevice)));
  EXPECT_EQ(snapshot(queued), snapshot(waited));
}

TEST_F(CudaUnchecked, PinnedInputsAreTheCallersAgainWhenACallReturns) {
  Model model = load();
  void *block = nullptr;
  inContext([&] { check(cuda::cuMemHostAlloc(&block, points.x.size() * sizeof(float), 0)); });
  const std::span pinned(static_cast<float *>(block), points.x.size());
  std::ranges::copy(points.x, pinned.begin());
  must(model.queueStep({tensor("x", pinned.data(), 40, 4), batch()[1]}));
  std::ranges::fill(pinned, 0);

  Model expected = load();
  must(expected.step(batch()));
  EXPECT_EQ(weights(model), weights(expected));
}

TEST_F(CudaUnchecked, WorkFollowsTheStreamAndKeepsItsOrderAcrossAChange) {
  // Any address names a stream here.
  std::array<char, 2> streams{};
  Model model = load({.stream = &streams.front()});
  const std::array onDevice = toDevice(batch(), &streams.front());
  must(model.queueStep(onDevice));
  const Calls waits("cuStreamSynchronize");
  must(model.setStream(&streams.back()));
  must(model.predict(onDevice));
  const snn_tensor output = must(model.getOnDevice(SNN_ROLE_OUTPUT, "prediction"));
  EXPECT_EQ(waits.count(), 0);
  const std::vector<float> predicted = fromDevice(output, &streams.back());

  Model expected = load();
  must(expected.step(batch()));
  must(expected.predict(batch()));
  EXPECT_EQ(predicted, values<float>(expected, SNN_ROLE_OUTPUT, "prediction"));
}

TEST_F(Cuda, ParametersAreSetFromTheDeviceAndCheckedAsFromTheHost) {
  Model model = loadCuda({.seed = 1});
  const Model other = loadCuda({.seed = 2});
  must(model.set(SNN_ROLE_PARAMETER, must(other.getOnDevice(SNN_ROLE_PARAMETER, "out.weight"))));
  EXPECT_EQ(fromDevice(must(model.getOnDevice(SNN_ROLE_PARAMETER, "out.weight"))), weights(other));

  const std::array<float, 3> bias = {0, NAN, 0};
  EXPECT_THAT(model.set(SNN_ROLE_PARAMETER, toDevice<1>({tensor("out.bias", bias.data(), 3)})[0]),
              FailsWith(SNN_BAD_ARGUMENT, "must be finite, but its element 1 is nan"));
  EXPECT_THAT(model.setHyperparameter("beta1", 1), FailsWith(SNN_BAD_ARGUMENT, "must be below 1"));
  EXPECT_THAT(loadClassifier().getOnDevice(SNN_ROLE_PARAMETER, "out.bias"),
              FailsWith(SNN_BAD_ARGUMENT, "is not on a GPU"));
}

TEST_F(Cuda, MemoryOfAnotherDeviceIsRefused) {
  Model model = loadCuda();
  const std::array batch = toDevice(Points(4).all());
  set("MEMORY_ORDINAL", 1);
  EXPECT_THAT(model.step(batch),
              FailsWith(SNN_BAD_ARGUMENT, "input 'x' is on GPU 1, but the model is on GPU 0"));
  EXPECT_EQ(model.progress().steps, 0);
}

// Blocks ----------------------------------------------------------------------------------------

TEST_F(Cuda, BlocksFormAClusterOrAGridAndAreCutToWhatIsResident) {
  const Points points(300);
  Model single = loadCuda({.blocks = 1});
  must(single.step(points.all()));
  EXPECT_EQ(single.runInfo().workers, 1);
  for (const auto &[wanted, workers] : {std::pair{3, 3}, {9, 9}, {INT32_MAX, 12}}) {
    Model model = loadCuda({.blocks = wanted});
    const Calls launches(wanted <= 8 ? "cluster launches" : "cooperative launches");
    must(model.step(points.all()));
    EXPECT_EQ(launches.count(), 1);
    EXPECT_EQ(model.runInfo().workers, workers);
    EXPECT_EQ(model.runInfo().clustered, wanted <= 8);
    EXPECT_EQ(model.describe().schedules[model.runInfo().schedule].entry, SNN_ENTRY_TRAIN);
    EXPECT_THAT(weights(model), near(weights(single)));
  }
  EXPECT_THAT(Model::load(kClassifier, {.blocks = -1}), FailsWith(SNN_BAD_ARGUMENT, "-1 blocks"));
}

TEST_F(Cuda, AClusterIsNoLargerThanTheDeviceHolds) {
  set("MULTIPROCESSORS", 2);
  Model model = loadCuda({.blocks = 8});
  must(model.step(Points(40).all()));
  EXPECT_EQ(model.runInfo().workers, 4);
}

TEST_F(CudaUnchecked, ADeviceWithoutClustersTakesAGrid) {
  Model model = load({.blocks = 2});
  const Calls grids("cooperative launches");
  must(model.step(batch()));
  EXPECT_EQ(grids.count(), 1);
}

// Fit -------------------------------------------------------------------------------------------

TEST_F(Cuda, AFitUploadsOnceAndQueuesManyEpochsOfManySteps) {
  Model gpu = loadCuda();
  Model cpu = loadClassifier();
  const Points points(20);
  std::array<double, 6> losses{};
  std::array<double, 6> expected{};
  const Calls uploads("cuMemcpyHtoDAsync_v2");
  const Calls launches("cuLaunchKernelEx");
  const Calls waits("cuStreamSynchronize");
  must(gpu.fit(points.all(), {.epochs = 6, .batch_rows = 8, .epoch_losses = losses.data()}));
  EXPECT_EQ(uploads.count(), 2);
  // The first interval comes from the estimate, and holds all 18 steps.
  EXPECT_EQ(launches.count(), 6);
  EXPECT_EQ(waits.count(), 1);
  EXPECT_EQ(gpu.progress().steps, 18);

  must(cpu.fit(points.all(), {.epochs = 6, .batch_rows = 8, .epoch_losses = expected.data()}));
  EXPECT_THAT(losses, testing::Pointwise(testing::DoubleNear(1e-5), expected));
}

TEST_F(Cuda, UploadedInputsServeManyCalls) {
  Model model = loadCuda();
  const Points points(20);
  std::array inputs = points.all();
  must(model.upload(inputs));
  // Other host data must not take their place.
  must(model.evaluate(Points(7).all()));
  const double expected = must(model.evaluate(points.all()));
  must(model.evaluate(points.rows(3, 5)));
  const Calls uploads("cuMemcpyHtoDAsync_v2");
  EXPECT_EQ(must(model.evaluate(inputs)), expected);
  EXPECT_EQ(uploads.count(), 0);

  inputs[1] = points.all()[1];
  EXPECT_THAT(model.upload(inputs), FailsWith(SNN_BAD_ARGUMENT, "'x' is an earlier upload"));
  inputs = points.all();
  must(loadClassifier().upload(inputs));
  EXPECT_EQ(inputs[0].data, points.x.data());
  inputs[0].shape[1] = 3;
  EXPECT_THAT(model.upload(inputs), FailsWith(SNN_BAD_ARGUMENT, "input 'x' is f32[20, 3]"));
}

TEST_F(Cuda, EachEpochShufflesAllRowsInItsOwnOrder) {
  const Points points(21);
  Model model = loadCuda();
  const double unshuffled = must(model.evaluate(points.all()));
  const auto trainsTo = [&](int64_t idleEpochs) {
    must(model.initialize(0));
    const std::map<std::string, std::string> initial = snapshot(model);
    must(model.setHyperparameter("lr", 0));
    std::vector<double> losses(idleEpochs);
    must(model.fit(
        points.all(),
        {.epochs = idleEpochs, .batch_rows = 8, .shuffle = true, .epoch_losses = losses.data()}));
    EXPECT_THAT(losses, testing::Each(testing::DoubleNear(unshuffled, 1e-5)));
    for (const snn_slot &slot : model.slots())
      if (slot.role == SNN_ROLE_STATE) {
        snn_tensor state = must(model.get(SNN_ROLE_STATE, slot.name));
        state.data = initial.at(slot.name).data();
        must(model.set(SNN_ROLE_STATE, state));
      }
    must(model.setHyperparameter("lr", 0.05));
    must(model.fit(points.all(), {.epochs = 1, .batch_rows = 8, .shuffle = true}));
    return weights(model);
  };
  const std::vector<float> secondEpoch = trainsTo(1);
  EXPECT_EQ(trainsTo(1), secondEpoch);
  EXPECT_THAT(trainsTo(2), testing::Not(near(secondEpoch)));
}

TEST_F(Cuda, AFaultIsReportedAsOnTheCpuAndTheFitGoesOnFromACheckpoint) {
  Points points(20);
  const int64_t label = std::exchange(points.y[13], 7);
  const Error expected = loadClassifier().fit(points.all(), {.epochs = 3, .batch_rows = 4}).error();
  EXPECT_THAT(expected.message, HasSubstr("step 4 of epoch 1"));

  for (const int32_t blocks : {1, 2, 9}) {
    Model model = loadCuda({.blocks = blocks});
    points.y[13] = 7;
    const Result<> failed = model.fit(points.all(), {.epochs = 3, .batch_rows = 4});
    ASSERT_THAT(failed, FailsWith(SNN_BAD_DATA, expected.message));
    EXPECT_EQ(failed.error().row, 13);
    EXPECT_EQ(failed.error().value, 7);
    EXPECT_EQ(model.progress().steps, 3);
    EXPECT_THAT(model.queueStep(toDevice(points.all())),
                FailsWith(SNN_BAD_DATA, "found 7 in row 13"));
    must(model.save(path.c_str()));

    points.y[13] = label;
    Model resumed = loadCuda({.seed = 9, .blocks = blocks});
    must(resumed.restore(path.c_str()));
    Model unbroken = loadCuda({.blocks = blocks});
    std::vector<double> losses;
    for (Model *each : {&model, &resumed, &unbroken})
      must(each->fit(points.all(),
                     {.epochs = 1, .batch_rows = 4, .epoch_losses = &losses.emplace_back()}));
    EXPECT_THAT(losses, testing::Each(losses.back()));
    EXPECT_EQ(snapshot(model), snapshot(unbroken));
    EXPECT_EQ(snapshot(resumed), snapshot(unbroken));
  }
}

TEST_F(Cuda, StoppingAShuffledFitAndGoingOnGivesTheSameBits) {
  const Points points(1000);
  const snn_fit_options options{.epochs = 1, .batch_rows = 1, .shuffle = true};
  Model stopped = loadCuda();
  must(stopped.fit(points.all(), options, [&](const snn_progress &) {
    must(stopped.save(path.c_str()));
    return false;
  }));
  ASSERT_GT(stopped.progress().rows_done, 0);

  Model resumed = loadCuda({.seed = 9});
  must(resumed.restore(path.c_str()));
  Model unbroken = loadCuda();
  for (Model *model : {&resumed, &unbroken})
    must(model->fit(points.all(), options));
  EXPECT_EQ(snapshot(resumed), snapshot(unbroken));
}

TEST_F(Cuda, ACheckpointPassesBetweenTheTargetsUnchanged) {
  const Points points(20);
  Model cpu = loadClassifier({.seed = 3});
  must(cpu.setHyperparameter("lr", 0.02));
  must(cpu.fit(points.all(), {.epochs = 2, .batch_rows = 8}));
  must(cpu.save(path.c_str()));
  const std::string written = readFile(path);

  Model gpu = loadCuda();
  must(gpu.restore(path.c_str()));
  must(gpu.save(path.c_str()));
  EXPECT_EQ(readFile(path), written);

  for (Model *model : {&gpu, &cpu})
    must(model->step(points.all()));
  must(gpu.save(path.c_str()));
  Model back = loadClassifier();
  must(back.restore(path.c_str()));
  EXPECT_EQ(snapshot(back), snapshot(gpu));
  EXPECT_THAT(weights(back), near(weights(cpu)));
}

// Failures of the driver ------------------------------------------------------------------------

TEST_F(Cuda, ABrokenContextIsReportedByEveryCall) {
  Model model = loadCuda();
  const Points points(5000);
  const std::array tooShort = {
      tensor("x", static_cast<const float *>(toDevice(points.rows(0, 1))[0].data), 5000, 4),
      points.all()[1]};
  EXPECT_THAT(
      model.step(tooShort),
      FailsWith(SNN_SYSTEM_ERROR, "cuStreamSynchronize failed with CUDA_ERROR_ILLEGAL_ADDRESS"));
  EXPECT_THAT(model.step(points.rows(0, 4)), FailsWith(SNN_SYSTEM_ERROR, "restart the process"));
  EXPECT_THAT(model.save(path.c_str()), FailsWith(SNN_SYSTEM_ERROR, "restart the process"));
  EXPECT_EQ(model.progress().steps, 0);
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Cuda, InputsThatDoNotFitTheDeviceAreAnErrorAndTheModelLivesOn) {
  Model model = loadCuda();
  const Points points(4);
  EXPECT_THAT(model.fit(points.rows(0, size_t{1} << 50), {.epochs = 1, .batch_rows = 4}),
              FailsWith(SNN_NO_MEMORY, "bytes on the GPU"));
  must(model.step(points.all()));
}

TEST_F(CudaDeathTest, TheChildOfAForkIsToldSoAndMayDestroyModels) {
  std::optional model = loadCuda();
  const Points points(4);
  const auto child = [&] {
    std::fputs(model->step(points.all()).error().message.c_str(), stderr);
    const bool loads = static_cast<bool>(Model::load(kClassifier));
    const Calls frees("cuMemFree_v2");
    model.reset();
    std::_Exit(loads || frees.count() > 0 ? 1 : 0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "CUDA does not work in a fork");
  must(model->step(points.all()));
}

} // namespace
} // namespace smallnn

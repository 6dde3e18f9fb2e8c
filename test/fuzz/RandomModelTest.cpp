// Random models against the float64 evaluator. SMALLNN_SEEDS=FIRST:COUNT chooses others or more.
#include "test/emulator/Emulator.h"
#include "test/fuzz/Trial.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <array>
#include <fmt/format.h>
#include <gtest/gtest.h>

namespace smallnn::fuzz {
namespace {

auto seeds(const char *byDefault) {
  const char *given = std::getenv("SMALLNN_SEEDS");
  const auto [firstText, countText] = llvm::StringRef(given ? given : byDefault).split(':');
  uint64_t first = 0;
  uint64_t count = 0;
  if (firstText.getAsInteger(10, first) || countText.getAsInteger(10, count))
    llvm::reportFatalUsageError("SMALLNN_SEEDS must be FIRST:COUNT, such as 100:500");
  return testing::Range(first, first + count);
}

/// Seeds take the instruction sets in turn, so that every host tests the schedules of each.
CompileOptions cpuOptions(uint64_t seed) {
  static constexpr std::array kCpus = {"x86-64-v3", "x86-64-v4", "neoverse-v2", "x86-64"};
  CompileOptions options{
      .scheduleFor = kCpus[seed % kCpus.size()], .ensemble = true, .verify = true};
  // Every x86 host can run this one's own instructions too.
  if (options.scheduleFor == "x86-64" && snn_isa_is_supported(SNN_ISA_X86_64))
    options.cpu = options.scheduleFor;
  return options;
}

/// Also sets up the emulated GPU for them.
CompileOptions emulatorOptions(uint64_t seed) {
  static constexpr std::array kOrders = {"random", "descending", "ascending"};
  // sm_86 has no clusters, and so little shared memory that more buffers go off chip.
  const int architecture = seed % 2 == 0 ? 90 : 86;
  EXPECT_TRUE(
      runtime::cuda::snn_emulator_set("ARCHITECTURE", std::to_string(architecture).c_str()));
  EXPECT_TRUE(runtime::cuda::snn_emulator_set("ORDER", kOrders[seed % kOrders.size()]));
  runtime::cuda::snn_emulator_recover();
  return {.target = Target::Cuda,
          .gpuArchitecture = architecture,
          .ensemble = seed % 5 == 0,
          .verify = true};
}

/// Compiles the seed's model, and says which it is if the test fails or crashes.
class RandomModelTest : public testing::TestWithParam<uint64_t> {
protected:
  RandomModelTest() { llvm::EnablePrettyStackTrace(); }

  Result<Model> load(const Compilation &compiled, snn_model_options options = {}) {
    EXPECT_EQ(compiled.errors, "");
    return Model::loadBytes(std::as_bytes(std::span(compiled.output)), options);
  }

  uint64_t seed = GetParam();
  RandomModel source{seed};
  std::string subject = fmt::format("SMALLNN_SEEDS={}:1\n{}", seed, source.text);
  testing::ScopedTrace onFailure{__FILE__, __LINE__, subject};
  llvm::PrettyStackTraceString onCrash{subject.c_str()};
};

using OnCpu = RandomModelTest;
using OnEmulator = RandomModelTest;
using Briefly = RandomModelTest;

TEST_P(OnCpu, MatchesTheOracle) {
  SCOPED_TRACE("scheduled for " + cpuOptions(seed).scheduleFor);
  Result<Model> model = load(compile({source.text, "model.mlir"}, cpuOptions(seed)));
  ASSERT_TRUE(model) << model.error().message;

  const snn_artifact &artifact = model->describe();
  Runners runners;
  runners.push_back(createApiRunner(*model));
  runners.push_back(createApiRunner(*model, "an ensemble", SNN_PACK_MEMBERS - 1));
  runners.push_back(createAbiRunner(artifact, 1, TurnOrder::Ascending));
  runners.push_back(createAbiRunner(artifact, 2, TurnOrder::Descending));
  runners.push_back(createAbiRunner(artifact, 3, TurnOrder::Ascending));
  runners.push_back(createAbiRunner(artifact, 7, TurnOrder::Descending));
  expectOracleResults(source, artifact, runners, seed);
}

TEST_P(OnEmulator, MatchesTheOracle) {
  const Compilation compiled = compile({source.text, "model.mlir"}, emulatorOptions(seed));
  Result<Model> alone = load(compiled, {.blocks = 1});
  Result<Model> team = load(compiled, {.blocks = 3});
  ASSERT_TRUE(alone && team) << (alone ? team : alone).error().message;

  Runners runners;
  runners.push_back(createApiRunner(*alone, "one block"));
  runners.push_back(createApiRunner(*team, "three blocks"));
  runners.push_back(createApiRunner(*alone, "an ensemble", 1));
  expectOracleResults(source, alone->describe(), runners, seed);
}

/// Training alone, which holds the forward pass and the gradients, for runs over many seeds.
TEST_P(Briefly, TrainsAsTheOracleDoes) {
  const auto loadTraining = [&](CompileOptions options) {
    options.entries = 1U << SNN_ENTRY_INITIALIZE | 1U << SNN_ENTRY_TRAIN;
    options.ensemble = options.verify = false;
    return load(compile({source.text, "model.mlir"}, options), {.blocks = seed % 5 < 2 ? 2 : 1});
  };
  Result<Model> onCpu = loadTraining(cpuOptions(seed));
  Result<Model> onEmulator = loadTraining(emulatorOptions(seed));
  ASSERT_TRUE(onCpu && onEmulator) << (onCpu ? onEmulator : onCpu).error().message;

  Runners runners;
  runners.push_back(createApiRunner(*onCpu));
  runners.push_back(createAbiRunner(onCpu->describe(), 3, TurnOrder::Descending));
  runners.push_back(createApiRunner(*onEmulator, "the emulator"));
  expectOracleResults(source, onCpu->describe(), runners, seed, Depth::Brief);
}

INSTANTIATE_TEST_SUITE_P(Seeded, Briefly, seeds("20:4"), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Seeded, OnCpu, seeds("0:20"), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Seeded, OnEmulator, seeds("0:6"), testing::PrintToStringParamName());

} // namespace
} // namespace smallnn::fuzz

// Random models against the float64 evaluator. SMALLNN_SEEDS=FIRST:COUNT chooses others or more.
#include "test/fuzz/Trial.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <array>
#include <fmt/format.h>
#include <gtest/gtest.h>

namespace smallnn::fuzz {
namespace {

constexpr const char *kDefaultSeeds = "0:20";

auto seeds() {
  const char *given = std::getenv("SMALLNN_SEEDS");
  const auto [firstText, countText] = llvm::StringRef(given ? given : kDefaultSeeds).split(':');
  uint64_t first = 0;
  uint64_t count = 0;
  if (firstText.getAsInteger(10, first) || countText.getAsInteger(10, count))
    llvm::reportFatalUsageError("SMALLNN_SEEDS must be FIRST:COUNT, such as 100:500");
  return testing::Range(first, first + count);
}

/// Seeds take the instruction sets in turn, so that every host tests the schedules of each.
CompileOptions cpuOptions(uint64_t seed) {
  static constexpr std::array kCpus = {"x86-64-v3", "x86-64-v4", "neoverse-v2", "x86-64"};
  CompileOptions options{.scheduleFor = kCpus[seed % kCpus.size()], .verify = true};
  // Every x86 host can run this one's own instructions too.
  if (options.scheduleFor == "x86-64" && snn_isa_is_supported(SNN_ISA_X86_64))
    options.cpu = options.scheduleFor;
  return options;
}

using RandomModels = testing::TestWithParam<uint64_t>;

TEST_P(RandomModels, MatchTheOracleOnTheCpu) {
  const uint64_t seed = GetParam();
  const RandomModel source(seed);
  const CompileOptions options = cpuOptions(seed);
  const std::string subject = fmt::format("SMALLNN_SEEDS={}:1, scheduled for {}\n{}", seed,
                                          options.scheduleFor, source.text);
  SCOPED_TRACE(subject);
  llvm::EnablePrettyStackTrace();
  const llvm::PrettyStackTraceString onCrash(subject.c_str());

  const Compilation compiled = compile({source.text, "model.mlir"}, options);
  ASSERT_EQ(compiled.errors, "");
  Result<Model> model = Model::loadBytes(std::as_bytes(std::span(compiled.output)));
  ASSERT_TRUE(model) << model.error().message;

  const snn_artifact &artifact = model->describe();
  Runners runners;
  runners.push_back(createApiRunner(*model));
  runners.push_back(createAbiRunner(artifact, 1, TurnOrder::Ascending));
  runners.push_back(createAbiRunner(artifact, 2, TurnOrder::Descending));
  runners.push_back(createAbiRunner(artifact, 3, TurnOrder::Ascending));
  runners.push_back(createAbiRunner(artifact, 7, TurnOrder::Descending));
  expectOracleResults(source, artifact, runners, seed);
}

INSTANTIATE_TEST_SUITE_P(Seeded, RandomModels, seeds(), testing::PrintToStringParamName());

} // namespace
} // namespace smallnn::fuzz

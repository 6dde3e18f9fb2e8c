#include "test/runtime/Fixtures.h"

#include <csignal>

#include <sys/resource.h>

namespace smallnn {
namespace {

namespace fs = std::filesystem;

class Checkpoint : public FileTest {
protected:
  Checkpoint() {
    must(trained.setHyperparameter("lr", 0.1));
    must(trained.fit(Points(10).all(), {.epochs = 2, .batch_rows = 4}));
    must(trained.save(path.c_str()));
    good = readFile(path);
  }

  /// The good file, with `from` replaced in its header.
  [[nodiscard]] std::string edited(const std::string &from, const std::string &to) const {
    uint64_t headerBytes = 0;
    good.copy(reinterpret_cast<char *>(&headerBytes), sizeof headerBytes);
    headerBytes += to.size() - from.size();
    std::string file = good;
    file.replace(0, sizeof headerBytes, reinterpret_cast<char *>(&headerBytes), sizeof headerBytes);
    return file.replace(file.find(from), from.size(), to);
  }

  void expectRefused(const std::string &file, const char *message,
                     snn_status status = SNN_BAD_FILE) {
    write(file);
    const auto before = snapshot(fresh);
    EXPECT_THAT(fresh.restore(path.c_str()), FailsWith(status, message));
    EXPECT_EQ(snapshot(fresh), before);
    EXPECT_EQ(fresh.progress().steps, 0);
  }

  [[nodiscard]] auto countFiles() const {
    return std::distance(fs::directory_iterator(directory), {});
  }

  Model trained = loadClassifier({.seed = 5});
  Model fresh = loadClassifier();
  std::string good;
};

TEST_F(Checkpoint, ResumingInMidEpochGivesTheSameBits) {
  Points data(50);
  std::array<double, 3> expected{};
  snn_fit_options options{
      .epochs = 3, .batch_rows = 4, .shuffle = true, .epoch_losses = expected.data()};
  Model straight = loadClassifier({.seed = UINT64_MAX});
  must(straight.fit(data.all(), options));

  Model stopped = loadClassifier({.seed = UINT64_MAX});
  std::array<double, 3> losses{};
  options.epoch_losses = losses.data();
  const int64_t label = std::exchange(data.y[20], 9);
  ASSERT_FALSE(stopped.fit(data.all(), options));
  ASSERT_GT(stopped.progress().rows_done, 0);
  data.y[20] = label;
  must(stopped.save(path.c_str()));

  must(fresh.restore(path.c_str()));
  must(fresh.fit(data.all(), options));
  EXPECT_EQ(snapshot(fresh), snapshot(straight));
  EXPECT_EQ(losses, expected);
  EXPECT_EQ(fresh.progress().steps, straight.progress().steps);
}

TEST_F(Checkpoint, CtrlCStopsAFitThatLaterGoesOnWithTheSameBits) {
  static volatile std::sig_atomic_t interrupted = 0;
  const Ramp data(3500);
  const snn_fit_options options{.epochs = 1, .batch_rows = 100, .shuffle = true};
  Model straight = loadProbe({.threads = 3});
  must(straight.fit(data.all(), options));

  Model stopped = loadProbe({.threads = 3});
  const sighandler_t usual = std::signal(SIGINT, [](int) { interrupted = 1; });
  must(stopped.fit(
      data.all(), {.epochs = INT64_MAX, .batch_rows = 100, .shuffle = true},
      [](const snn_progress &) { return kill(getpid(), SIGINT) == 0 && !interrupted; }));
  std::signal(SIGINT, usual);
  must(stopped.save(path.c_str()));

  Model resumed = loadProbe({.threads = 3});
  must(resumed.restore(path.c_str()));
  must(resumed.fit(data.all(), options));
  while (straight.progress().epochs < resumed.progress().epochs)
    must(straight.fit(data.all(), options));
  EXPECT_EQ(digest(resumed), digest(straight));
}

TEST_F(Checkpoint, Version1StillLoads) {
  must(fresh.restore(SOURCE_INPUTS "classifier-v1.safetensors"));
  const snn_progress progress = fresh.progress();
  EXPECT_EQ(progress.seed, 7U);
  EXPECT_EQ(progress.epochs, 2);
  EXPECT_EQ(progress.steps, 16);
  EXPECT_EQ(must(fresh.hyperparameter("lr")), 0.125);
  EXPECT_EQ(values<int64_t>(fresh, SNN_ROLE_STATE, "step")[0], 16);
  EXPECT_NEAR(values<float>(fresh, SNN_ROLE_PARAMETER, "out.bias")[0], 0.15422279, 1e-6);
}

TEST_F(Checkpoint, LoadingWeightsLeavesTheRest) {
  must(fresh.restore(path.c_str(), SNN_WEIGHTS));
  auto expected = snapshot(loadClassifier());
  for (const char *name : {"out.weight", "out.bias"})
    expected[name] = snapshot(trained)[name];
  EXPECT_EQ(snapshot(fresh), expected);
  EXPECT_EQ(fresh.progress().epochs, 0);
}

TEST_F(Checkpoint, WeightsAloneCannotBeResumed) {
  must(trained.save(path.c_str(), SNN_WEIGHTS));
  EXPECT_THAT(readFile(path), testing::Not(testing::HasSubstr("smallnn")));
  expectRefused(readFile(path), "holds weights alone");
  EXPECT_TRUE(fresh.restore(path.c_str(), SNN_WEIGHTS));
}

TEST_F(Checkpoint, RefusesEveryTruncation) {
  for (size_t size = 0; size < good.size(); size += 7)
    expectRefused(good.substr(0, size), size <= 8 ? "not a safetensors file" : "is truncated");
}

TEST_F(Checkpoint, RefusesADamagedHeader) {
  expectRefused(edited("\"dtype\":", "\"dtype\""), "not valid JSON");
  expectRefused(edited("[3,4]", std::string(100000, '[')), "nests more than 3 deep");
  expectRefused(edited("[3,4]", std::string(5 << 20, ' ')), "the limit is 4194304");
  expectRefused(edited("\"pt\"", "1"), "metadata is not a table of strings");
  expectRefused(edited("[3,4]", "[-3,-4]"), "lacks a valid dtype, shape or data_offsets");
  expectRefused(edited("[3,4]", "[4611686018427387907,4]"), "does not make its 48 bytes");
  expectRefused(edited("F32", "F8"), "is F8;");
  expectRefused(edited("[8,16]", "[4,12]"), "overlaps another");
  expectRefused(edited("[0,8]", "[8,16]"), "follows a gap");
  expectRefused(good + "more", "has 4 bytes after its last tensor");
}

TEST_F(Checkpoint, RefusesAnotherModelOrVersion) {
  expectRefused(edited("[3,4]", "[4,3]"),
                "'out.weight' is F32[4, 3], but the model takes F32[3, 4]");
  expectRefused(edited("I64", "F64"), "is F64[], but the model takes I64[]");
  expectRefused(edited("state/step", "state/stop"), "has no tensor 'smallnn/state/step'");
  expectRefused(edited("\"out.bias\"",
                       R"("more":{"dtype":"F32","shape":[0],"data_offsets":[0,0]},"out.bias")"),
                "has a tensor 'more', which the model does not");
  expectRefused(edited("version\":\"1", "version\":\"2"),
                "has format version 2, but this release reads up to 1", SNN_BAD_VERSION);
  expectRefused(edited("version\":\"1", "version\":\"1x"), "not a positive number");
}

TEST_F(Checkpoint, RefusesImpossibleValues) {
  expectRefused(good.substr(0, good.size() - 4) + "\xff\xff\xff\x7f", "must be finite");
  // The row count, 10, is the only i64 of that value.
  std::string file = good;
  const size_t rows = file.find(std::string("\x0a\0\0\0\0\0\0\0", 8));
  expectRefused(file.replace(rows, 8, 8, '\xff'), "its progress is impossible");
}

TEST_F(Checkpoint, ADivergedModelDoesNotReplaceAGoodFile) {
  Points data(4);
  data.x[0] = NAN;
  must(trained.step(data.all()));
  EXPECT_THAT(trained.save(path.c_str()), FailsWith(SNN_BAD_ARGUMENT, "not saved"));
  EXPECT_EQ(readFile(path), good);
}

TEST_F(Checkpoint, AFailedWriteLeavesTheOldFileAndNothingElse) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{good.size() - 10, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const Result<> failed = fresh.save(path.c_str());
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(failed, FailsWith(SNN_SYSTEM_ERROR, path + ": cannot write: File too large"));
  EXPECT_EQ(readFile(path), good);
  EXPECT_EQ(countFiles(), 1);
}

using CheckpointDeathTest = Checkpoint;

TEST_F(CheckpointDeathTest, AKillInMidWriteLeavesTheOldFile) {
  const auto saveUntilKilled = [&](rlim_t bytes) {
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    const rlimit small{bytes, bytes};
    setrlimit(RLIMIT_FSIZE, &small);
    std::ignore = fresh.save(path.c_str());
  };
  for (const size_t bytes : {size_t{0}, size_t{100}, good.size() - 1}) {
    EXPECT_EXIT(saveUntilKilled(bytes), testing::KilledBySignal(SIGKILL), "");
    EXPECT_EQ(readFile(path), good);
  }
  // What the dead have left behind is in nobody's way.
  must(fresh.save(path.c_str()));
  must(trained.restore(path.c_str()));
  EXPECT_EQ(snapshot(trained), snapshot(fresh));
}

TEST_F(Checkpoint, SavingKeepsLinksAndPermissions) {
  const fs::perms owner = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, owner);
  const std::string link = directory + "/link";
  fs::create_symlink(path, link);
  must(fresh.save(link.c_str()));
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_NE(readFile(path), good);
  EXPECT_EQ(fs::status(path).permissions(), owner);
  EXPECT_EQ(countFiles(), 2);
}

} // namespace
} // namespace smallnn

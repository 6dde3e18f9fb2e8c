#include "runtime/Auto/Choice.h"

#include "runtime/Auto/Trial.h"
#include "runtime/Cpu/CpuBackend.h"

#include <bit>
#include <new>
#include <string_view>
#include <utility>

namespace smallnn::runtime {
namespace {

/// Short, so that on a busy machine some laps fall between two interruptions.
constexpr double kCpuLapNs = 2e6;
/// No GPU is faster than these: a launch with its wait, and a step inside a launch.
constexpr double kLaunchNs = 5e3;
constexpr double kGpuStepNs = 500;
/// A thread count is tried if its estimate is within this factor of the best.
constexpr double kDoubt = 3;
/// A thread that shares its core is idle for half the time; one that waits for its team, far less.
constexpr double kBusyShare = 0.2;
/// The estimate's count, the powers of two, the bound, and the GPU.
constexpr size_t kMaxCandidates = kLog2MaxWorkers + 3;

void addTime(Text &text, double ns) {
  if (ns < 999.5e3)
    text.add("{:.3g} us", ns / 1e3);
  else if (ns < 999.5e6)
    text.add("{:.3g} ms", ns / 1e6);
  else
    text.add("{:.1f} s", ns / 1e9);
}

void addName(Text &text, int32_t workers) {
  if (workers == 0)
    text.add("CUDA");
  else
    text.add("CPU, {} thread{}", workers, workers == 1 ? "" : "s");
}

struct Candidate {
  /// 0 for the GPU.
  int32_t workers = 0;
  /// Why it was not timed, or not to the end.
  const char *excuse = nullptr;
  snn_error failure;
  std::unique_ptr<Backend> backend;
};

class Chooser {
public:
  Chooser(const Occasion &occasion, Choice &choice)
      : occasion(occasion), choice(choice),
        trial(occasion.artifact, occasion.slots, occasion.entry, occasion.batching) {}

  snn_status choose(snn_error *error) {
    const snn_schedule *schedule = nullptr;
    if (snn_status status = findSchedule(occasion.artifact, occasion.entry,
                                         occasion.batching.batchRows, schedule, error))
      return status;
    if (occasion.arrays == Arrays::OnGpu) {
      explainChoice();
      choice.explanation.add("  CPU: skipped, since the arrays are on the GPU\n");
      return SNN_OK;
    }
    enterThreadCounts(*schedule);
    if (snn_status status = enterGpu(error))
      return status;

    Contest contest(std::span(field).first(count));
    choice.workers = candidates[contest.hold([&](size_t index) { return runLap(index); })].workers;
    choice.worth = judge();
    explainChoice();
    for (size_t i = 0; i < count; ++i)
      explainCandidate(candidates[i], field[i]);
    explainEffort(contest.spentNs());
    return SNN_OK;
  }

private:
  void enter(int32_t workers, double estimateNs, const char *excuse) {
    candidates[count].workers = workers;
    candidates[count].excuse = excuse;
    field[count++] = {.estimateNs = estimateNs, .isRunning = !excuse};
  }

  /// From the most threads down, so that the time runs out on the slowest.
  void enterThreadCounts(const snn_schedule &schedule) {
    const int64_t rows = occasion.batching.batchRows;
    const int32_t favourite = chooseWorkers(schedule, rows, occasion.threads);
    const double bestNs = estimateStepNs(schedule, rows, favourite);
    enter(favourite, bestNs, nullptr);
    for (uint32_t workers = std::min(occasion.threads, schedule.max_workers); workers > 0;
         workers = std::bit_floor(workers - 1)) {
      const double ns = estimateStepNs(schedule, rows, workers);
      if (std::cmp_not_equal(workers, favourite))
        enter(workers, ns,
              ns > kDoubt * bestNs     ? "its estimate is far behind"
              : ns > Contest::kLimitNs ? kTooSlow
                                       : nullptr);
    }
  }

  snn_status enterGpu(snn_error *error) {
    const double floorNs = kGpuStepNs + kLaunchNs / occasion.batching.allSteps();
    const bool canWin = field[0].estimateNs > floorNs;
    if (canWin)
      if (snn_status status = occasion.gpu.compile(error))
        return status;
    const char *obstacle = occasion.gpu.obstacle();
    hasGpuFailed = canWin && obstacle && occasion.gpu.architecture() != 0;
    enter(0, 0,
          obstacle ? obstacle
          : canWin ? nullptr
                   : "the CPU should finish before a GPU could start");
    return SNN_OK;
  }

  snn_status open(Candidate &candidate, snn_error *error) {
    if (&candidate == candidates.data())
      if (snn_status status = trial.allocate(error))
        return status;
    if (candidate.workers == 0)
      return createBackend(occasion.gpu.artifact(), trial.slots(), occasion.options, nullptr,
                           candidate.backend, error);
    auto *cpu = new (std::nothrow) CpuBackend(occasion.artifact, trial.slots(), candidate.workers);
    if (!cpu)
      return fail(error, SNN_NO_MEMORY, "out of memory");
    cpu->fixWorkers(candidate.workers);
    candidate.backend.reset(cpu);
    return SNN_OK;
  }

  Lap runLap(size_t index) {
    Candidate &candidate = candidates[index];
    const bool onGpu = candidate.workers == 0;
    snn_status status = candidate.backend ? SNN_OK : open(candidate, &candidate.failure);
    // Threads that lost one race would otherwise rest for longer than the whole contest.
    if (status == SNN_OK && !onGpu && field[index].laps % 2 == 0)
      static_cast<CpuBackend &>(*candidate.backend).forgetRaces();
    Lap lap;
    // An estimate may be far too low, so the first lap is one step.
    if (status == SNN_OK)
      status = trial.runLap(*candidate.backend, onGpu ? kIntervalNs : kCpuLapNs,
                            field[index].best.stepNs, lap, &candidate.failure);
    if (status != SNN_OK) {
      candidate.excuse = candidate.failure.message;
      hasGpuFailed |= onGpu;
      // Nothing can be said to beat a favourite that has no time.
      if (index == 0)
        for (Contestant &each : field)
          each.best = {};
    }
    if (!onGpu) {
      cpuNs += lap.totalNs;
      idleNs += lap.idleNs;
    }
    return lap;
  }

  [[nodiscard]] bool wasBusy() const { return idleNs > kBusyShare * cpuNs; }

  [[nodiscard]] Worth judge() const {
    if (candidates[0].excuse)
      return Worth::Provisional;
    if (field[0].laps == 0)
      return Worth::Evident;
    return hasGpuFailed || wasBusy() ? Worth::ThisProcess : Worth::Lasting;
  }

  void explainChoice() {
    static constexpr std::array kEntries = {"initialize", "train", "gradients", "evaluate",
                                            "predict"};
    const Batching &batching = occasion.batching;
    Text &text = choice.explanation;
    text.add("{}, batch size {}", kEntries[occasion.entry], batching.batchRows);
    if (batching.extents.time > 1)
      text.add(", length {}", batching.extents.time);
    text.add(", {:.0f} step{} a call: ", batching.allSteps(), batching.allSteps() > 1 ? "s" : "");
    addName(text, choice.workers);
    text.add("\n");
  }

  void explainCandidate(const Candidate &candidate, const Contestant &contestant) {
    Text &text = choice.explanation;
    const bool isFavourite = &candidate == candidates.data();
    text.add("  ");
    addName(text, candidate.workers);
    text.add(": ");
    if (candidate.excuse) {
      const std::string_view lines = candidate.excuse;
      text.add("{}: {:.240}", contestant.laps > 0 ? "failed" : "skipped",
               lines.substr(0, lines.find('\n')));
    } else if (std::isfinite(contestant.best.stepNs)) {
      addTime(text, contestant.best.stepNs);
      text.add(" a step, the best of {}", contestant.laps);
    } else if (isFavourite) {
      text.add("the only candidate left, so not timed");
    } else {
      text.add("skipped: {}", candidates[0].excuse ? "the trial had failed" : kTooSlow);
    }
    if (contestant.estimateNs > 0) {
      text.add(" (estimate ");
      addTime(text, contestant.estimateNs);
      text.add(")");
    }
    text.add("\n");
  }

  void explainEffort(double spentNs) {
    if (choice.worth < Worth::ThisProcess)
      return;
    choice.explanation.add("  measured in ");
    addTime(choice.explanation, spentNs);
    choice.explanation.add("{}\n", wasBusy() ? ", while the machine was busy" : "");
  }

  static constexpr const char *kTooSlow = "a step would take too long to time";

  const Occasion &occasion;
  Choice &choice;
  // Ahead of the back ends, which work on its slots.
  Trial trial;
  std::array<Candidate, kMaxCandidates> candidates;
  std::array<Contestant, kMaxCandidates> field;
  size_t count = 0;
  bool hasGpuFailed = false;
  /// Sums over the CPU's laps.
  double cpuNs = 0;
  double idleNs = 0;
};

} // namespace

snn_status makeChoice(const Occasion &occasion, Choice &choice, snn_error *error) {
  return Chooser(occasion, choice).choose(error);
}

} // namespace smallnn::runtime

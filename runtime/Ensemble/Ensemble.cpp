// Groups of members take short turns on the threads, so that all are about equally far whenever the
// caller stops them.
#include "runtime/Ensemble/Ensemble.h"

#include "runtime/Ensemble/Blocks.h"
#include "runtime/Ensemble/Group.h"
#include "runtime/Ensemble/Pack.h"
#include "runtime/Threads/ThreadPool.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>

namespace smallnn::runtime {
namespace {

/// Long beside refilling a core's caches, and short beside the interval at whose end threads wait
/// for each other.
constexpr double kTurnNs = kIntervalNs / 16;
/// Bounds what a launch of many members is sent.
constexpr size_t kMaxGroupStretches = 1 << 16;

/// What a thread runs groups with.
struct alignas(kCacheLineBytes) Worker {
  Pack pack;
  /// For every member that runs alone, so that it stays in this core's caches.
  Buffer<std::byte> workspace;
  Buffer<Stretch> stretches;
};

/// A group on its way.
struct Runner {
  /// Those that are active come first, and only they are left in `group`.
  void dropInactive() {
    const auto inactive = std::ranges::partition(group.members, &Member::isActive);
    group.members = {group.members.begin(), inactive.begin()};
  }

  Group group;
  Pacer pacer;
  std::optional<Blocks> blocks;
  /// In the queue.
  Runner *next = nullptr;
};

snn_status locateMember(snn_status status, size_t index, snn_error *error) {
  std::array<char, 32> place;
  const char *end = fmt::format_to(place.data(), "member {}", index);
  return locate(status, fmt::string_view(place.data(), end - place.data()), error);
}

void failAll(Members members, snn_status status, const snn_error &error) {
  for (Member *member : members) {
    member->given->status = status;
    member->given->error = error;
  }
}

class Ensemble {
public:
  Ensemble(std::span<snn_member> given, const snn_ensemble_options &options)
      : given(given), options(options) {}
  Ensemble(const Ensemble &) = delete;
  ~Ensemble() {
    for (Runner &runner : std::span(runners.get(), runnerCount))
      if (runner.blocks)
        runner.blocks->close();
    for (Member &member : std::span(members).first(begun))
      member.model().endFit();
  }

  snn_status fit(snn_error *error) {
    if (snn_status status = begin(error))
      return status;
    if (snn_status status = lineUp(error))
      return status;
    const double allSteps = stepsLeft();
    while (front) {
      deadline = Clock::now() + std::chrono::nanoseconds(static_cast<int64_t>(kIntervalNs));
      auto work = [&](int32_t worker) { takeTurns(workers[worker]); };
      if (snn_status status = pool.run(workerCount, work, error))
        return status;
      if (front && options.on_progress &&
          !options.on_progress(1 - stepsLeft() / allSteps, options.context))
        break;
    }
    return SNN_OK;
  }

private:
  snn_status begin(snn_error *error) {
    for (const snn_status status :
         {members.resize(given.size(), error), active.resize(given.size(), error)})
      if (status != SNN_OK)
        return status;
    for (size_t i = 0; i < given.size(); ++i) {
      members[i] = {.given = &given[i]};
      active[i] = &members[i];
    }
    std::ranges::sort(active, {}, [](Member *each) { return std::pair(&each->model(), each); });
    if (Member **twin =
            std::ranges::adjacent_find(active, {}, [](Member *each) { return &each->model(); });
        twin != active.end())
      return fail(error, SNN_BAD_ARGUMENT, "members {} and {} are the same model",
                  twin[0] - members.data(), twin[1] - members.data());

    for (Member &member : members) {
      if (member.model().isAuto())
        return fail(
            error, SNN_BAD_ARGUMENT,
            "member {} chooses its own device and threads; compile it for the CPU or for CUDA",
            begun);
      const snn_fit_options own = {.epochs = options.epochs,
                                   .batch_rows = options.batch_rows,
                                   .shuffle = options.shuffle,
                                   .epoch_losses = member.given->epoch_losses};
      if (snn_status status = member.model().beginFit(
              {member.given->inputs, member.given->input_count}, own, member.fit, error))
        return locateMember(status, begun, error);
      ++begun;
    }
    return SNN_OK;
  }

  snn_status lineUp(snn_error *error) {
    const auto isOnCuda = [](const Member &each) {
      return each.model().artifact().cuda != nullptr;
    };
    threads = std::min(options.threads == 0 ? availableCores() : options.threads, kMaxWorkers);
    Buffer<Group> room;
    if (snn_status status = room.resize(members.size(), error))
      return status;
    const std::span<Group> groups = formGroups(active, threads, room);
    // One thread keeps a GPU busy.
    workerCount = std::ranges::all_of(members, isOnCuda)
                      ? 1
                      : static_cast<int32_t>(std::min<size_t>(threads, groups.size()));
    runners.reset(new (std::nothrow) Runner[groups.size()]);
    workers.reset(new (std::nothrow) Worker[workerCount]);
    if (!runners || !workers)
      return fail(error, SNN_NO_MEMORY, "out of memory");

    for (const Group &group : groups) {
      Runner &runner = runners[runnerCount++];
      runner.group = group;
      runner.pacer = {group.place == SNN_PLACE_BLOCK ? kIntervalNs : kTurnNs,
                      group.estimatedStepNs};
      for (Member *member : group.members)
        member->given->place = group.place;
      if (group.place == SNN_PLACE_BLOCK)
        if (snn_status status = runner.blocks.emplace(group.members).open(error)) {
          runner.blocks.reset();
          return status;
        }
      requeue(runner);
    }
    return SNN_OK;
  }

  [[nodiscard]] double stepsLeft() const {
    double steps = 0;
    for (const Member &member : members)
      steps += member.isActive() ? member.fit.stepsLeft() : 0;
    return steps;
  }

  void requeue(Runner &runner) {
    runner.dropInactive();
    runner.next = nullptr;
    if (runner.group.members.empty())
      return;
    (front ? back->next : front) = &runner;
    back = &runner;
  }

  void takeTurns(Worker &worker) {
    std::unique_lock lock(mutex);
    do {
      if (!front)
        return;
      Runner &runner = *std::exchange(front, front->next);
      lock.unlock();
      snn_error error;
      if (snn_status status = runner.pacer.pace([&](int64_t steps) {
            return runner.group.place == SNN_PLACE_ALONE
                       ? runAlone(*runner.group.members.front(), worker, steps, &error)
                       : runTogether(runner, worker, steps, &error);
          }))
        failAll(runner.group.members, status, error);
      lock.lock();
      requeue(runner);
    } while (Clock::now() < deadline);
  }

  /// Threads that no group keeps busy help with the steps.
  snn_status runAlone(Member &member, Worker &worker, int64_t steps, snn_error *error) const {
    const int32_t share = threads / workerCount;
    if (snn_status status =
            member.model().runner().confine(share, share == 1 ? &worker.workspace : nullptr, error))
      return status;
    member.runAlone(steps);
    return SNN_OK;
  }

  snn_status runTogether(Runner &runner, Worker &worker, int64_t steps, snn_error *error) const {
    Members &running = runner.group.members;
    const size_t each = std::clamp<size_t>(kMaxGroupStretches / running.size(), 1, kMaxStretches);
    if (snn_status status = worker.stretches.resize(running.size() * each, error))
      return status;
    while (steps > 0 && !running.empty()) {
      for (size_t i = 0; i < running.size(); ++i)
        running[i]->stretches =
            running[i]->fit.layOut(steps, std::span(worker.stretches).subspan(i * each, each));
      snn_status status =
          runner.blocks ? runner.blocks->run(running, error) : worker.pack.run(running, error);
      int64_t most = 1;
      for (Member *member : running) {
        most = std::max(most, member->fit.advance(member->stretches));
        if (status == SNN_OK && member->needsStepAlone)
          status = runAlone(*member, worker, 1, error);
      }
      steps -= most;
      runner.dropInactive();
      if (status != SNN_OK)
        return status;
    }
    return SNN_OK;
  }

  std::span<snn_member> given;
  const snn_ensemble_options &options;
  Buffer<Member> members;
  size_t begun = 0;
  /// The groups are parts of it.
  Buffer<Member *> active;
  // NOLINTBEGIN(modernize-avoid-c-arrays): a vector's allocation cannot be checked.
  std::unique_ptr<Runner[]> runners;
  std::unique_ptr<Worker[]> workers;
  // NOLINTEND(modernize-avoid-c-arrays)
  size_t runnerCount = 0;
  int32_t workerCount = 1;
  int32_t threads = 1;

  /// Guards the queue of the runners that wait for a turn.
  std::mutex mutex;
  Runner *front = nullptr;
  Runner *back = nullptr;
  Clock::time_point deadline;
  ThreadPool pool;
};

} // namespace

snn_status fitEnsemble(std::span<snn_member> members, const snn_ensemble_options &options,
                       snn_error *error) {
  for (snn_member &member : members)
    member.status = SNN_OK;
  if (options.threads < 0)
    return fail(error, SNN_BAD_ARGUMENT, "cannot run on {} threads", options.threads);
  for (size_t i = 0; i < members.size(); ++i)
    if (!members[i].model || (!members[i].inputs && members[i].input_count > 0))
      return locateMember(failNull(members[i].model ? "inputs" : "model", error), i, error);
  if (snn_status status = Ensemble(members, options).fit(error))
    return status;
  const auto failed = std::ranges::find_if(members, &snn_member::status);
  if (failed == members.end())
    return SNN_OK;
  if (error)
    *error = failed->error;
  return locateMember(failed->status, failed - members.begin(), error);
}

} // namespace smallnn::runtime

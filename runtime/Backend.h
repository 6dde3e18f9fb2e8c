#ifndef SMALLNN_RUNTIME_BACKEND_H
#define SMALLNN_RUNTIME_BACKEND_H

#include "runtime/Slots.h"
#include "smallnn/auto.h"

#include <algorithm>

namespace smallnn::runtime {

/// How long one run of compiled code should last, for Ctrl-C and for a display's watchdog.
constexpr double kIntervalNs = 25e6;

/// How many steps fill a time; at least 1.
inline int64_t stepsIn(double ns, double stepNs) {
  // No step takes less than a nanosecond. In this order, a NaN gives way.
  return static_cast<int64_t>(std::max(1.0, ns / std::max(1.0, stepNs)));
}

/// The rows of a call's inputs, and how they are cut into batches.
struct Batching {
  Extents extents;
  int64_t batchRows = 0;
  /// The back end sets it.
  int64_t tape = SNN_FIRST_TAPE;
  /// How often the call goes over the rows.
  int64_t epochs = 1;

  /// The steps from a position to the end.
  [[nodiscard]] int64_t steps(int64_t first = 0) const {
    return (extents.rows - first - 1) / batchRows + 1;
  }
  /// Those of all epochs, which may be too many for an integer.
  [[nodiscard]] double allSteps() const {
    return static_cast<double>(steps()) * static_cast<double>(epochs);
  }
};

/// One run of compiled code: a step for each batch in the positions [first, end).
struct Stretch {
  int64_t first;
  int64_t end;
  /// Decides the order of the rows; 0 for that of the caller's arrays.
  uint64_t shuffleKey;
  /// Each completed step adds to it.
  double lossSum;
  int64_t stepsDone;
};

constexpr size_t kMaxStretches = 128;

/// Whether a run's stretches must be up to date when it returns. Faults are reported either way.
enum class Results : uint8_t { Needed, Unneeded };

/// Where a model's data lives, and how its code runs. The model's `Slots` are always in the host's
/// memory: a back end either works on them, or keeps the real ones elsewhere and copies on demand.
class Backend {
public:
  virtual ~Backend() = default;

  /// Chooses how to run `entry` on the inputs that are bound to the slots.
  snn_status prepare(snn_entry entry, const Batching &batching, snn_error *error) {
    preparedEntry = entry;
    prepared = {batching.extents, batching.batchRows, prepared.tape, batching.epochs};
    return choosePlan(entry, prepared, error);
  }
  /// Of the prepared call.
  [[nodiscard]] const Batching &batching() const { return prepared; }
  /// Limits the prepared call, and those until `release`, to some threads of the CPU. Unless
  /// `workspace` is null they use that, which must be given again after others have used it.
  snn_status confine(int32_t threads, Buffer<std::byte> *workspace, snn_error *error) {
    return changeLimits(threads, workspace) ? choosePlan(preparedEntry, prepared, error) : SNN_OK;
  }
  void release() { changeLimits(0, nullptr); }
  /// The estimated time of a prepared step.
  [[nodiscard]] virtual double stepNs() const = 0;
  /// Runs up to kMaxStretches of the prepared call in order, until one fails. A step that fills the
  /// tape runs again with a longer one.
  snn_status run(std::span<Stretch> stretches, Results results, snn_error *error);
  [[nodiscard]] virtual snn_run_info runInfo() const = 0;
  [[nodiscard]] virtual const snn_choice *choice(size_t index) const { return nullptr; }

  /// Brings the host's copy of a slot up to date.
  virtual snn_status fetch(const snn_slot &slot, snn_error *error) { return SNN_OK; }
  /// Makes the host's copy of a slot the one that counts.
  virtual snn_status store(const snn_slot &slot, snn_error *error) { return SNN_OK; }
  /// If the caller's values are out of the host's reach, points `tensor` at a copy.
  virtual snn_status bringToHost(snn_role role, snn_tensor &tensor, Buffer<std::byte> &copy,
                                 snn_error *error) {
    return SNN_OK;
  }
  /// Points the inputs at copies where the code runs, unless they lie there.
  virtual snn_status upload(std::span<snn_tensor> inputs, snn_error *error) { return SNN_OK; }
  /// Finds out whether the caller's array is on the device, and checks that code can use it there.
  virtual snn_status locateLoan(const snn_slot &slot, const snn_tensor &tensor, Loan &loan,
                                snn_error *error) {
    return SNN_OK;
  }
  /// Follows a change of the slot's loan.
  virtual void noteLoan(const snn_slot &slot) {}
  /// NULL if the slot is not on a device.
  [[nodiscard]] virtual const void *deviceData(const snn_slot &slot) const { return nullptr; }
  virtual snn_status setStream(void *stream, snn_error *error) { return SNN_OK; }

private:
  /// Gives whether the plans are void.
  virtual bool changeLimits(int32_t threads, Buffer<std::byte> *workspace) { return false; }
  virtual snn_status choosePlan(snn_entry entry, const Batching &batching, snn_error *error) = 0;
  virtual snn_status execute(std::span<Stretch> stretches, Results results, snn_error *error) = 0;
  snn_status resumeWithLongerTape(std::span<Stretch> stretches, snn_error *error);

  snn_entry preparedEntry = SNN_ENTRY_INITIALIZE;
  Batching prepared;
};

/// Gives the back end that `artifact` was compiled for. `slots` must outlive it. `sibling` is
/// null, or a back end for the same artifact, with which it shares what it can.
snn_status createBackend(const snn_artifact &artifact, const Slots &slots,
                         const snn_model_options &options, const Backend *sibling,
                         std::unique_ptr<Backend> &backend, snn_error *error);

// What the back ends share.

/// The first schedule of `entry` that fits the batch.
snn_status findSchedule(const snn_artifact &artifact, snn_entry entry, int64_t batchRows,
                        const snn_schedule *&schedule, snn_error *error);

/// The part of a step's estimated time that the workers divide.
inline double dividedNs(const snn_schedule &schedule, int64_t batchRows, int32_t workers) {
  const auto rows = static_cast<double>(std::max(batchRows, schedule.worker_rows * workers));
  return (schedule.fixed_ns + schedule.row_ns * rows) / workers;
}

size_t workspaceBytes(const snn_schedule &schedule, const Batching &batching, int32_t workers);
/// Refuses a size over the limit that docs/language.md states.
snn_status checkWorkspace(const Batching &batching, size_t bytes, snn_error *error);

[[gnu::cold]] snn_status failWorkspace(int64_t batchRows, size_t bytes, snn_error *error);
[[gnu::cold]] snn_status failFault(const snn_fault &fault, snn_error *error);

} // namespace smallnn::runtime

#endif

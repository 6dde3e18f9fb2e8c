#include "runtime/Backend.h"

#include "runtime/Cpu/CpuBackend.h"
#include "runtime/Cuda/CudaBackend.h"

#include <algorithm>
#include <new>

namespace smallnn::runtime {
namespace {

const char *purpose(snn_entry entry) {
  static constexpr std::array kPurposes = {
      "initialise", "train: that takes a loss and an optimizer",
      "compute gradients: that takes a loss", "evaluate: that takes a loss",
      "predict: that takes an output"};
  return kPurposes[entry];
}

} // namespace

snn_status Backend::run(std::span<Stretch> stretches, Results results, snn_error *error) {
  snn_error own;
  error = error ? error : &own;
  const snn_status status = execute(stretches, results, error);
  return status == SNN_BAD_DATA && error->row == SNN_TAPE_IS_FULL
             ? resumeWithLongerTape(stretches, error)
             : status;
}

[[gnu::cold]] snn_status Backend::resumeWithLongerTape(std::span<Stretch> stretches,
                                                       snn_error *error) {
  auto resumesAt = [&](const Stretch &stretch) {
    return stretch.first + stretch.stepsDone * prepared.batchRows;
  };
  while (resumesAt(stretches.front()) >= stretches.front().end)
    stretches = stretches.subspan(1);
  Stretch &stopped = stretches.front();
  Stretch rest = {resumesAt(stopped), stopped.end, stopped.shuffleKey, stopped.lossSum, 0};

  prepared.tape *= 2;
  snn_status status = choosePlan(preparedEntry, prepared, error);
  if (status == SNN_OK)
    status = run({&rest, 1}, Results::Needed, error);
  if (status == SNN_NO_MEMORY)
    prepared.tape = SNN_FIRST_TAPE;
  stopped.lossSum = rest.lossSum;
  stopped.stepsDone += rest.stepsDone;
  return status == SNN_OK && stretches.size() > 1
             ? run(stretches.subspan(1), Results::Needed, error)
             : status;
}

snn_status createBackend(const snn_artifact &artifact, const Slots &slots,
                         const snn_model_options &options, const Backend *sibling,
                         std::unique_ptr<Backend> &backend, snn_error *error) {
  if (artifact.isa != SNN_ISA_CUDA) {
    backend.reset(new (std::nothrow) CpuBackend(artifact, slots, options.threads));
  } else if (auto *onDevice = new (std::nothrow) cuda::CudaBackend(artifact, slots, options)) {
    backend.reset(onDevice);
    return onDevice->open(static_cast<const cuda::CudaBackend *>(sibling), error);
  }
  return backend ? SNN_OK : fail(error, SNN_NO_MEMORY, "out of memory");
}

snn_status findSchedule(const snn_artifact &artifact, snn_entry entry, int64_t batchRows,
                        const snn_schedule *&schedule, snn_error *error) {
  schedule = snn_artifact_schedule(&artifact, entry, batchRows);
  if (schedule)
    return SNN_OK;
  if (snn_artifact_schedule(&artifact, entry, 1))
    return fail(error, SNN_BAD_ARGUMENT, "the model takes no batch as large as {} rows", batchRows);
  return fail(error, SNN_BAD_ARGUMENT, "model '{}' cannot {}", artifact.name, purpose(entry));
}

size_t workspaceBytes(const snn_schedule &schedule, const Batching &batching, int32_t workers) {
  const snn_call call{
      .batch_rows = batching.batchRows, .time = batching.extents.time, .tape = batching.tape};
  return schedule.workspace_bytes(&call, workers);
}

snn_status checkWorkspace(const Batching &batching, size_t bytes, snn_error *error) {
  // A system that overcommits would grant more, and kill the process when it is used.
  constexpr size_t kMaxBytes = size_t{256} << 30;
  if (bytes <= kMaxBytes)
    return SNN_OK;
  return fail(error, SNN_NO_MEMORY,
              "a batch of {} rows and {} time steps needs a workspace over the limit of {} GiB",
              batching.batchRows, batching.extents.time, kMaxBytes >> 30);
}

snn_status failWorkspace(int64_t batchRows, size_t bytes, snn_error *error) {
  return fail(error, SNN_NO_MEMORY,
              "out of memory: a batch of {} rows needs a workspace of {} bytes", batchRows, bytes);
}

snn_status failFault(const snn_fault &fault, snn_error *error) {
  if (!error)
    return SNN_BAD_DATA;
  if (fault.row >= 0)
    fail(error, SNN_BAD_DATA, "{}: found {} in row {}", fault.message, fault.value, fault.row);
  else
    fail(error, SNN_BAD_DATA, "{}: found {}", fault.message, fault.value);
  error->row = fault.row;
  error->value = fault.value;
  return SNN_BAD_DATA;
}

} // namespace smallnn::runtime

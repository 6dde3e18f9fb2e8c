#include "runtime/Auto/Trial.h"

#include "runtime/Fit.h"

#include <cstring>
#include <ctime>

namespace smallnn::runtime {
namespace {

double readNs(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

} // namespace

snn_status Trial::allocate(snn_error *error) {
  if (snn_status status = copies.allocate(artifact, error))
    return status;
  Buffer<snn_tensor> inputs;
  if (snn_status status = inputs.resize(real.inputs().size(), error))
    return status;
  std::ranges::transform(real.inputs(), inputs.begin(), [&](const snn_slot *slot) {
    snn_tensor input = describeSlot(*slot, batching.extents);
    input.data = real.data(*slot);
    return input;
  });
  if (snn_status status = copies.bindInputs(entry, inputs, batching.extents, error))
    return status;
  if (real.hasOutputs(entry))
    if (snn_status status = copies.allocateOutputs(entry, batching.extents, error))
      return status;
  // CUDA copies the caller's arrays in and out for each call, and must pay for that here too.
  for (const snn_slot &slot : slotsOf(artifact))
    if (real.loan(slot).data)
      copies.lend(slot, {copies.data(slot)});
  return SNN_OK;
}

snn_status Trial::reset(Backend &backend, snn_error *error) {
  for (const snn_slot &slot : slotsOf(artifact)) {
    if (!isCarried(slot) || !isUsedBy(slot, entry))
      continue;
    std::memcpy(copies.data(slot), real.data(slot), tensorBytes(real.view(slot)));
    if (snn_status status = backend.store(slot, error))
      return status;
  }
  return SNN_OK;
}

snn_status Trial::repeat(Backend &backend, double ns, double &stepNs, snn_error *error) {
  const double callSteps = batching.allSteps();
  const int64_t wanted = stepsIn(ns, stepNs);
  const bool isCut = static_cast<double>(wanted) < callSteps;
  const int64_t steps = isCut ? wanted : static_cast<int64_t>(callSteps);
  const int64_t calls = wanted / steps;

  const double start = readNs(CLOCK_MONOTONIC);
  double setupNs = 0;
  for (int64_t call = 0; call < calls; ++call) {
    if (snn_status status = backend.prepare(entry, batching, error))
      return status;
    if (isCut) {
      // With no steps a run only uploads, and all the steps of the real call share that cost.
      if (snn_status status = backend.run({}, Results::Needed, error))
        return status;
      setupNs = readNs(CLOCK_MONOTONIC) - start;
    }
    snn_progress progress{};
    int64_t stepsLeft = steps;
    if (snn_status status =
            Fit(progress, batching, {.epochs = batching.epochs}).run(backend, stepsLeft, error))
      return status;
  }
  const double runNs = readNs(CLOCK_MONOTONIC) - start - setupNs;
  stepNs = setupNs / callSteps + runNs / static_cast<double>(calls * steps);
  return SNN_OK;
}

snn_status Trial::runLap(Backend &backend, double lapNs, double stepNs, Lap &lap,
                         snn_error *error) {
  const double threadStart = readNs(CLOCK_THREAD_CPUTIME_ID);
  const double start = readNs(CLOCK_MONOTONIC);
  if (snn_status status = reset(backend, error))
    return status;
  // The threads fell asleep during the others' laps. A long step does not feel that.
  if (double unusedNs = stepNs; stepNs < 2 * lapNs)
    if (snn_status status = repeat(backend, lapNs / 4, unusedNs, error))
      return status;
  if (snn_status status = repeat(backend, lapNs, stepNs, error))
    return status;
  const double totalNs = readNs(CLOCK_MONOTONIC) - start;
  lap = {stepNs, totalNs, totalNs - (readNs(CLOCK_THREAD_CPUTIME_ID) - threadStart)};
  return SNN_OK;
}

} // namespace smallnn::runtime

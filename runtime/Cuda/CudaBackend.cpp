#include "runtime/Cuda/CudaBackend.h"

#include <algorithm>
#include <utility>

namespace smallnn::runtime::cuda {
namespace {

/// Whether the host's copy is always up to date, so that reading it need not wait for the device.
bool isKeptOnHost(const snn_slot &slot) {
  return slot.role == SNN_ROLE_HYPERPARAMETER || slot.role == SNN_ROLE_SEED ||
         slot.role == SNN_ROLE_LOSS_SUM;
}

/// The first schedule from `first` on that fits the batch and takes a team, or else `first`.
const snn_schedule *preferTeam(const snn_artifact &artifact, const snn_schedule *first,
                               int64_t batchRows) {
  for (const snn_schedule &schedule :
       std::span(first, artifact.schedules + artifact.schedule_count))
    if (schedule.entry == first->entry && batchRows <= schedule.max_rows &&
        schedule.max_workers > 1)
      return &schedule;
  return first;
}

} // namespace

CudaBackend::CudaBackend(const snn_artifact &artifact, const Slots &host,
                         const snn_model_options &options)
    : artifact(artifact), host(host), lossSlot(host.withRole(SNN_ROLE_LOSS_SUM)),
      wantedBlocks(options.blocks), gpu(options.stream), slots(gpu, artifact, host), uploads(gpu),
      workspace(gpu), teamState(gpu), unreadReceipt(gpu) {}

CudaBackend::~CudaBackend() { gpu.release(driver().memFreeHost, static_cast<void *>(receipts)); }

snn_status CudaBackend::open(const CudaBackend *sibling, snn_error *error) {
  if (sibling) {
    code = sibling->code;
  } else {
    if (snn_status status = code.create(error, artifact))
      return status;
    if (snn_status status = code->load(error))
      return status;
  }
  gpu.join(code->home());
  return gpu.within(error, [&] { return allocate(error); });
}

snn_status CudaBackend::allocate(snn_error *error) {
  if (snn_status status = slots.allocate(error))
    return status;
  for (const auto &[buffer, bytes] :
       {std::pair{&teamState, sizeof(snn_team_state)}, {&unreadReceipt, sizeof(Receipt)}}) {
    if (snn_status status = buffer->reserve(bytes, error))
      return status;
    if (snn_status status = buffer->clear(error))
      return status;
  }
  void *block = nullptr;
  if (snn_status status = driver().memHostAlloc(&block, kMaxStretches * sizeof(Receipt),
                                                kHostAllocDeviceMap, error))
    return status;
  receipts = static_cast<Receipt *>(block);
  return driver().memHostGetDevicePointer(&mappedReceipts, block, 0, error);
}

snn_status CudaBackend::choosePlan(snn_entry nextEntry, const Batching &batching,
                                   snn_error *error) {
  entry = nextEntry;
  isBound = false;
  const Plan &plan = plans[entry];
  return plan.batchRows == batching.batchRows && plan.time == batching.extents.time &&
                 plan.tape == batching.tape
             ? SNN_OK
             : makePlan(error);
}

snn_status CudaBackend::makePlan(snn_error *error) {
  const int64_t batchRows = batching().batchRows;
  const snn_schedule *schedule = nullptr;
  if (snn_status status = findSchedule(artifact, entry, batchRows, schedule, error))
    return status;
  if (wantedBlocks > 1)
    schedule = preferTeam(artifact, schedule, batchRows);
  const auto index = static_cast<int32_t>(schedule - artifact.schedules);
  const snn_cuda_schedule &onCuda = artifact.cuda->schedules[index];
  const Team team = chooseTeam(*schedule, onCuda, batchRows, code->capacity(index), wantedBlocks);
  const size_t bytes = workspaceBytes(*schedule, batching(), team.blocks);
  if (snn_status status = checkWorkspace(batching(), bytes, error))
    return status;
  plans[entry] = {.batchRows = batchRows,
                  .time = batching().extents.time,
                  .tape = batching().tape,
                  .schedule = index,
                  .team = team,
                  .workspaceBytes = bytes,
                  .stepNs = estimateStepNs(*schedule, onCuda, batchRows, team)};
  return SNN_OK;
}

snn_status CudaBackend::bind(bool &isUploading, snn_error *error) {
  const size_t bytes = plans[entry].workspaceBytes;
  if (snn_status status = workspace.reserve(bytes, error))
    return status == SNN_NO_MEMORY ? failWorkspace(batching().batchRows, bytes, error) : status;
  if (snn_status status = slots.bind(entry, batching().extents, isUploading, error))
    return status;
  const snn_status status = uploadMirrored(error);
  isBound = status == SNN_OK;
  return status;
}

bool CudaBackend::isMirrored(const snn_slot &slot) const {
  return host.loan(slot).isOnHost() && isUsedBy(slot, entry);
}

snn_status CudaBackend::uploadMirrored(snn_error *error) {
  for (const snn_slot &slot : slotsOf(artifact))
    if (isMirrored(slot) && !isOutput(slot) && slot.role != SNN_ROLE_GRADIENT)
      if (snn_status status = store(slot, error))
        return status;
  return SNN_OK;
}

snn_status CudaBackend::downloadMirrored(snn_error *error) {
  for (const snn_slot &slot : slotsOf(artifact))
    if (isMirrored(slot) && (isBound || !isOutput(slot)))
      if (snn_status status = download(slot, error))
        return status;
  return SNN_OK;
}

snn_status CudaBackend::execute(std::span<Stretch> stretches, Results results, snn_error *error) {
  return gpu.within(error, [&] {
    bool isUploading = false;
    if (!isBound)
      if (snn_status status = bind(isUploading, error))
        return status;
    if (std::ranges::any_of(slotsOf(artifact), [&](auto &slot) { return isMirrored(slot); })) {
      // The steps before a fault count.
      const snn_status status = launchAndWait(stretches, error);
      const snn_status downloaded = downloadMirrored(status == SNN_OK ? error : nullptr);
      return status == SNN_OK ? downloaded : status;
    }
    if (results == Results::Needed || isUploading ||
        artifact.cuda->schedules[plans[entry].schedule].has_checks)
      return launchAndWait(stretches, error);
    for (const Stretch &stretch : stretches)
      if (snn_status status = launch(stretch, unreadReceipt.address(), error))
        return status;
    return SNN_OK;
  });
}

snn_status CudaBackend::launch(const Stretch &stretch, Address receipt, snn_error *error) {
  const Plan &plan = plans[entry];
  snn_launch arguments{.state = toPointer<snn_team_state>(teamState.address()),
                       .result = toPointer<snn_launch_result>(receipt + offsetof(Receipt, result)),
                       .workspace = toPointer(workspace.address()),
                       .shuffle_key = stretch.shuffleKey,
                       .first = stretch.first,
                       .end = stretch.end,
                       .batch_rows = batching().batchRows,
                       .data_rows = batching().extents.rows,
                       .time = batching().extents.time,
                       .schedule = plan.schedule,
                       .is_cluster = plan.team.isCluster,
                       .tape = batching().tape};
  if (lossSlot)
    slots[*lossSlot] = receipt + offsetof(Receipt, lossSum);
  const snn_status status = code->launch(plan.team, arguments, slots.table(), gpu.stream(), error);
  if (lossSlot)
    slots.point(*lossSlot);
  if (status != SNN_OK)
    return status;
  info = {plan.schedule, plan.team.blocks, plan.team.isCluster, info.launches + 1};
  return SNN_OK;
}

snn_status CudaBackend::launchAndWait(std::span<Stretch> stretches, snn_error *error) {
  // All are queued at once. After a fault, the team's state makes the later ones do nothing.
  snn_status launched = SNN_OK;
  size_t count = 0;
  for (const Stretch &stretch : stretches) {
    receipts[count].lossSum = stretch.lossSum;
    launched = launch(stretch, mappedReceipts + count * sizeof(Receipt), error);
    if (launched != SNN_OK)
      break;
    ++count;
  }
  if (snn_status status = gpu.wait(error))
    return status;
  if (snn_status status = readReceipts(stretches.first(count), error))
    return status;
  if (launched == SNN_OK && entry == SNN_ENTRY_INITIALIZE)
    for (const snn_slot &slot : slotsOf(artifact))
      if (slot.role == SNN_ROLE_HYPERPARAMETER)
        if (snn_status status = download(slot, error))
          return status;
  return launched;
}

snn_status CudaBackend::readReceipts(std::span<Stretch> stretches, snn_error *error) {
  for (size_t i = 0; i < stretches.size(); ++i) {
    const auto &[lossSum, result] = receipts[i];
    stretches[i].lossSum = lossSum;
    stretches[i].stepsDone = result.steps_done;
    if (lossSlot)
      *static_cast<double *>(host.data(*lossSlot)) = lossSum;
    if (result.fault == SNN_NO_FAULT)
      continue;
    if (snn_status status = teamState.clear(error))
      return status;
    if (result.fault == SNN_EARLIER_FAULT)
      return fail(
          error, SNN_SYSTEM_ERROR,
          "the step did not run, since an earlier call failed on its data and then in CUDA");
    return failFault({artifact.cuda->messages[result.fault], result.fault_row, result.fault_value},
                     error);
  }
  return SNN_OK;
}

snn_status CudaBackend::download(const snn_slot &slot, snn_error *error) {
  return gpu.download(host.data(slot), slots[slot], tensorBytes(host.view(slot)), error);
}

snn_status CudaBackend::fetch(const snn_slot &slot, snn_error *error) {
  if (isKeptOnHost(slot) || host.loan(slot).isOnHost())
    return SNN_OK;
  return gpu.within(error, [&] { return download(slot, error); });
}

snn_status CudaBackend::store(const snn_slot &slot, snn_error *error) {
  return gpu.within(error, [&] {
    return gpu.upload(slots[slot], host.data(slot), tensorBytes(host.view(slot)), error);
  });
}

snn_status CudaBackend::bringToHost(snn_role role, snn_tensor &tensor, Buffer<std::byte> &copy,
                                    snn_error *error) {
  return gpu.within(error, [&] {
    bool isHeld = false;
    if (snn_status status = gpu.holds(role, tensor, isHeld, error); status != SNN_OK || !isHeld)
      return status;
    if (snn_status status = copy.resize(tensorBytes(tensor), error))
      return status;
    const auto from = reinterpret_cast<Address>(std::exchange(tensor.data, copy.data()));
    return gpu.download(copy.data(), from, copy.size(), error);
  });
}

snn_status CudaBackend::upload(std::span<snn_tensor> inputs, snn_error *error) {
  return gpu.within(error, [&] {
    bool isUploading = false;
    const snn_status status = uploads.queue(inputs, isUploading, error);
    return status == SNN_OK && isUploading ? gpu.wait(error) : status;
  });
}

snn_status CudaBackend::locateLoan(const snn_slot &slot, const snn_tensor &tensor, Loan &loan,
                                   snn_error *error) {
  const auto role = static_cast<snn_role>(slot.role);
  if (snn_status status =
          gpu.within(error, [&] { return gpu.holds(role, tensor, loan.isOnDevice, error); }))
    return status;
  if (loan.isOnDevice && !isOutput(slot) &&
      reinterpret_cast<Address>(tensor.data) % SNN_DEVICE_ALIGNMENT != 0)
    return fail(error, SNN_BAD_ARGUMENT, "the data of {} '{}' is not aligned to {} bytes",
                roleName(role), slot.name, int{SNN_DEVICE_ALIGNMENT});
  return SNN_OK;
}

const void *CudaBackend::deviceData(const snn_slot &slot) const {
  return &slot == lossSlot ? nullptr : toPointer(slots[slot]);
}

snn_status CudaBackend::setStream(void *stream, snn_error *error) {
  return gpu.within(error, [&] { return gpu.setStream(static_cast<Stream>(stream), error); });
}

} // namespace smallnn::runtime::cuda

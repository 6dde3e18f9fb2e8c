#include "runtime/Auto/AutoBackend.h"

#include <new>

namespace smallnn::runtime {

AutoBackend::AutoBackend(const snn_artifact &artifact, const Slots &slots,
                         const snn_model_options &options, const snn_auto_hooks &given)
    : artifact(artifact), slots(slots), options(options), hooks(given),
      threads(std::min(
          {options.threads == 0 ? kMaxWorkers : options.threads, availableCores(), kMaxWorkers})),
      code(artifact, hooks), choices(hooks), cpu(artifact, slots, threads) {}

snn_status AutoBackend::create(const snn_artifact &artifact, const Slots &slots,
                               const snn_model_options &options, const snn_auto_hooks &hooks,
                               std::unique_ptr<Backend> &backend, snn_error *error) {
  Buffer<bool> flags;
  if (snn_status status = flags.resize(artifact.slot_count, error))
    return status;
  auto *created = new (std::nothrow) AutoBackend(artifact, slots, options, hooks);
  if (!created)
    return fail(error, SNN_NO_MEMORY, "out of memory");
  created->wasLeftOnGpu = std::move(flags);
  backend.reset(created);
  return SNN_OK;
}

AutoBackend::~AutoBackend() {
  if (hooks.release)
    hooks.release(hooks.context);
}

Arrays AutoBackend::locateArrays() {
  if (!loans[entry]) {
    loans[entry] = Arrays::InputsOnHost;
    for (const snn_slot &slot : slotsOf(artifact))
      if (const Loan &loan = slots.loan(slot); loan.data && isUsedBy(slot, entry))
        loans[entry] =
            std::max(*loans[entry], loan.isOnDevice ? Arrays::OnGpu : Arrays::BoundOnHost);
  }
  const auto isOnDevice = [&](const snn_slot *input) {
    return isUsedBy(*input, entry) && code.isOnDevice(slots.data(*input));
  };
  return code.architecture() != 0 && std::ranges::any_of(slots.inputs(), isOnDevice)
             ? Arrays::OnGpu
             : *loans[entry];
}

snn_status AutoBackend::choosePlan(snn_entry nextEntry, const Batching &batching,
                                   snn_error *error) {
  entry = nextEntry;
  const Arrays arrays = locateArrays();
  int32_t workers = arrays == Arrays::OnGpu ? 0 : 1;
  if (entry != SNN_ENTRY_INITIALIZE && batching.epochs > 0)
    if (snn_status status = decide(
            {artifact, slots, options, code, entry, batching, arrays, threads}, workers, error))
      return status;
  if (workers > 0)
    cpu.fixWorkers(workers);
  else if (snn_status status = openGpu(error))
    return status;
  chosen = workers > 0 ? &cpu : gpu.get();
  return chosen->prepare(entry, batching, error);
}

snn_status AutoBackend::decide(const Occasion &occasion, int32_t &workers, snn_error *error) {
  if (!choices.find(occasion)) {
    for (const snn_slot &slot : slotsOf(artifact))
      if (occasion.arrays != Arrays::OnGpu && isCarried(slot) && isUsedBy(slot, entry))
        if (snn_status status = fetch(slot, error))
          return status;
    if (snn_status status = choices.add(occasion, error))
      return status;
  }
  workers = choices.latest()->workers;
  // A remembered GPU may have no memory left, and then the CPU must do.
  if (snn_error cause;
      workers == 0 && occasion.arrays != Arrays::OnGpu && openGpu(&cause) != SNN_OK) {
    code.bar(cause);
    choices.dropLatest();
    return decide(occasion, workers, error);
  }
  return SNN_OK;
}

snn_status AutoBackend::openGpu(snn_error *error) {
  if (gpu)
    return SNN_OK;
  if (snn_status status = code.compile(error))
    return status;
  if (code.obstacle())
    return fail(error, SNN_NO_DEVICE, "an array is on the GPU, but the model cannot run there: {}",
                code.obstacle());
  std::unique_ptr<Backend> opened;
  if (snn_status status = createBackend(code.artifact(), slots, options, nullptr, opened, error))
    return status;
  gpu = std::move(opened);
  return SNN_OK;
}

snn_status AutoBackend::gather(snn_error *error) {
  const bool toGpu = chosen != &cpu;
  for (const snn_slot &slot : slotsOf(artifact)) {
    bool &wasLeft = wasLeftOnGpu[slots.indexOf(slot)];
    if (wasLeft == toGpu || !isUsedBy(slot, entry) || slots.loan(slot).data)
      continue;
    if (isCarried(slot))
      if (snn_status status = toGpu ? gpu->store(slot, error) : gpu->fetch(slot, error))
        return status;
    wasLeft = toGpu;
  }
  return SNN_OK;
}

snn_status AutoBackend::execute(std::span<Stretch> stretches, Results results, snn_error *error) {
  if (gpu)
    if (snn_status status = gather(error))
      return status;
  latest = chosen;
  const snn_status status = chosen->run(stretches, results, error);
  // If the call fails as its trial did, later ones may well succeed.
  if (status != SNN_OK && choices.latest() && choices.latest()->worth == Worth::Provisional)
    choices.dropLatest();
  return status;
}

snn_run_info AutoBackend::runInfo() const {
  snn_run_info info = latest ? latest->runInfo() : snn_run_info{};
  info.launches = gpu ? gpu->runInfo().launches : 0;
  return info;
}

bool AutoBackend::isOnGpu(const snn_slot &slot) const {
  const Loan &loan = slots.loan(slot);
  return loan.data ? loan.isOnDevice : wasLeftOnGpu[slots.indexOf(slot)];
}

snn_status AutoBackend::fetch(const snn_slot &slot, snn_error *error) {
  return isOnGpu(slot) ? gpu->fetch(slot, error) : SNN_OK;
}

snn_status AutoBackend::store(const snn_slot &slot, snn_error *error) {
  return isOnGpu(slot) ? gpu->store(slot, error) : SNN_OK;
}

snn_status AutoBackend::bringToHost(snn_role role, snn_tensor &tensor, Buffer<std::byte> &copy,
                                    snn_error *error) {
  if (!code.isOnDevice(tensor.data))
    return SNN_OK;
  const snn_status status = openGpu(error);
  return status == SNN_OK ? gpu->bringToHost(role, tensor, copy, error) : status;
}

snn_status AutoBackend::locateLoan(const snn_slot &slot, const snn_tensor &tensor, Loan &loan,
                                   snn_error *error) {
  // While the slot is lent, CUDA stages the caller's values in the model's own array.
  if (bool &wasLeft = wasLeftOnGpu[slots.indexOf(slot)]) {
    if (isFixed(slot))
      if (snn_status status = gpu->fetch(slot, error))
        return status;
    wasLeft = isOutput(slot);
  }
  if (!code.isOnDevice(tensor.data))
    return SNN_OK;
  const snn_status status = openGpu(error);
  return status == SNN_OK ? gpu->locateLoan(slot, tensor, loan, error) : status;
}

void AutoBackend::noteLoan(const snn_slot &slot) {
  loans = {};
  if (gpu)
    gpu->noteLoan(slot);
}

const void *AutoBackend::deviceData(const snn_slot &slot) const {
  return isOnGpu(slot) ? gpu->deviceData(slot) : nullptr;
}

snn_status AutoBackend::setStream(void *stream, snn_error *error) {
  if (gpu)
    if (snn_status status = gpu->setStream(stream, error))
      return status;
  options.stream = stream;
  return SNN_OK;
}

} // namespace smallnn::runtime

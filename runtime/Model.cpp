#include "runtime/Model.h"

#include "runtime/Checkpoint/Checkpoint.h"

#include <algorithm>
#include <cstring>

namespace smallnn::runtime {
namespace {

snn_status reportFault(const snn_fault &fault, snn_error *error) {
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

} // namespace

snn_status Model::load(Bytes image, uint64_t seed, snn_error *error) {
  if (snn_status status = library.load(image, error))
    return status;
  if (snn_status status = slots.allocate(artifact(), error))
    return status;
  for (const snn_slot &slot : slotsOf(artifact()))
    if (slot.role == SNN_ROLE_LOSS_SUM)
      lossSum = static_cast<double *>(slots.data(slot));
  return initialize(seed, error);
}

void Model::setSeedSlot() {
  for (const snn_slot &slot : slotsOf(artifact()))
    if (slot.role == SNN_ROLE_SEED)
      std::memcpy(slots.data(slot), &position.seed, sizeof position.seed);
}

snn_status Model::initialize(uint64_t seed, snn_error *error) {
  snn_call call;
  if (snn_status status = prepare(SNN_ENTRY_INITIALIZE, {}, 0, call, error))
    return status;
  position = {.seed = seed};
  hasGradients = hasOutputs = false;
  setSeedSlot();
  return run(call, error);
}

snn_status Model::checkNotFitting(snn_error *error) const {
  if (fitting)
    return fail(error, SNN_BAD_ARGUMENT,
                "the model is inside a fit; its progress callback may only read and save it");
  return SNN_OK;
}

snn_status Model::prepare(snn_entry entry, Inputs inputs, int64_t batchRows, snn_call &call,
                          snn_error *error) {
  if (snn_status status = checkNotFitting(error))
    return status;
  if (batchRows < 0)
    return fail(error, SNN_BAD_ARGUMENT, "a batch cannot have {} rows", batchRows);
  Extents extents;
  if (snn_status status = slots.bindInputs(entry, inputs, extents, error))
    return status;
  call = {.slots = slots.table(),
          .end = extents.rows,
          .batch_rows = batchRows == 0 ? extents.rows : std::min(batchRows, extents.rows),
          .data_rows = extents.rows,
          .time = extents.time};
  return executor.prepare(artifact(), entry, call, error);
}

snn_status Model::run(snn_call &call, snn_error *error) {
  if (snn_status status = executor.run(call, error))
    return status;
  return call.fault.message ? reportFault(call.fault, error) : SNN_OK;
}

snn_status Model::runForLoss(snn_entry entry, Inputs inputs, int64_t batchRows, double *loss,
                             snn_error *error) {
  snn_call call;
  if (snn_status status = prepare(entry, inputs, batchRows, call, error))
    return status;
  *lossSum = 0;
  if (snn_status status = run(call, error))
    return status;
  if (loss)
    *loss = *lossSum / static_cast<double>(call.data_rows);
  return SNN_OK;
}

snn_status Model::step(Inputs inputs, double *loss, snn_error *error) {
  if (snn_status status = runForLoss(SNN_ENTRY_TRAIN, inputs, 0, loss, error))
    return status;
  ++position.steps;
  return SNN_OK;
}

snn_status Model::gradients(Inputs inputs, double *loss, snn_error *error) {
  const snn_status status = runForLoss(SNN_ENTRY_GRADIENTS, inputs, 0, loss, error);
  hasGradients = status == SNN_OK;
  return status;
}

snn_status Model::evaluate(Inputs inputs, int64_t batchRows, double *loss, snn_error *error) {
  return runForLoss(SNN_ENTRY_EVALUATE, inputs, batchRows, loss, error);
}

snn_status Model::predict(Inputs inputs, int64_t batchRows, snn_error *error) {
  hasOutputs = false;
  snn_call call;
  if (snn_status status = prepare(SNN_ENTRY_PREDICT, inputs, batchRows, call, error))
    return status;
  if (call.batch_rows < call.data_rows)
    for (const snn_slot &slot : slotsOf(artifact()))
      if (slot.role == SNN_ROLE_OUTPUT && !rowAxis(slot))
        return fail(error, SNN_BAD_ARGUMENT,
                    "output '{}' has no rows, so the {} rows must be one batch, not batches of {}",
                    slot.name, call.data_rows, call.batch_rows);
  if (snn_status status = slots.allocateOutputs({call.data_rows, call.time}, error))
    return status;
  if (snn_status status = run(call, error))
    return status;
  hasOutputs = true;
  return SNN_OK;
}

snn_status Model::get(snn_role role, const char *name, snn_tensor &tensor, snn_error *error) const {
  const snn_slot *slot = nullptr;
  if (snn_status status = findSlot(artifact(), role, name, slot, error))
    return status;
  if (role == SNN_ROLE_INPUT)
    return fail(error, SNN_BAD_ARGUMENT, "the model does not keep its input '{}'", name);
  if (role == SNN_ROLE_GRADIENT && !hasGradients)
    return fail(error, SNN_BAD_ARGUMENT, "gradient '{}' needs a successful call of gradients first",
                name);
  if (role == SNN_ROLE_OUTPUT && !hasOutputs)
    return fail(error, SNN_BAD_ARGUMENT, "output '{}' needs a successful call of predict first",
                name);
  tensor = slots.view(*slot);
  return SNN_OK;
}

snn_status Model::set(snn_role role, const snn_tensor &tensor, snn_error *error) {
  if (role != SNN_ROLE_PARAMETER && role != SNN_ROLE_STATE && role != SNN_ROLE_HYPERPARAMETER)
    return fail(error, SNN_BAD_ARGUMENT,
                "only parameters, state and hyperparameters can be set, but the role is {}",
                roleName(role));
  const snn_slot *slot = nullptr;
  if (snn_status status = findSlot(artifact(), role, tensor.name, slot, error))
    return status;
  if (snn_status status = checkTensor(*slot, tensor, error))
    return status;
  if (snn_status status = slots.checkValues(*slot, tensor, error))
    return status;
  // The tensor may be a view of the slot itself.
  std::memmove(slots.data(*slot), tensor.data, tensorBytes(tensor));
  return SNN_OK;
}

snn_status Model::save(const char *path, snn_contents contents, snn_error *error) const {
  return locate(saveCheckpoint(path, contents, artifact(), slots, position, error), path, error);
}

snn_status Model::restore(const char *path, snn_contents contents, snn_error *error) {
  if (snn_status status = checkNotFitting(error))
    return status;
  if (snn_status status = restoreCheckpoint(path, contents, artifact(), slots, position, error))
    return locate(status, path, error);
  setSeedSlot();
  return SNN_OK;
}

} // namespace smallnn::runtime

#include "runtime/Model.h"

#include "runtime/Auto/AutoBackend.h"
#include "runtime/Checkpoint/Checkpoint.h"

#include <algorithm>
#include <cstring>

namespace smallnn::runtime {

snn_status Model::load(Bytes image, const snn_model_options &options, snn_error *error) {
  if (snn_status status = library.create(error))
    return status;
  if (snn_status status = library->load(image, error))
    return status;
  return open(options, nullptr, error);
}

snn_status Model::load(const Model &original, const snn_model_options &options, snn_error *error) {
  library = original.library;
  return open(options, original.backend.get(), error);
}

snn_status Model::open(const snn_model_options &options, const Backend *sibling, snn_error *error) {
  loadOptions = options;
  if (snn_status status = slots.allocate(artifact(), error))
    return status;
  if (snn_status status = createBackend(artifact(), slots, options, sibling, backend, error))
    return status;
  if (!snn_artifact_schedule(&artifact(), SNN_ENTRY_INITIALIZE, 1))
    return setProgress({.seed = options.seed}, error);
  return initialize(options.seed, error);
}

snn_status Model::storeSeed(snn_error *error) {
  const snn_slot *slot = slots.withRole(SNN_ROLE_SEED);
  if (!slot)
    return SNN_OK;
  std::memcpy(slots.data(*slot), &position.seed, sizeof position.seed);
  return backend->store(*slot, error);
}

snn_status Model::setProgress(const snn_progress &progress, snn_error *error) {
  if (snn_status status = checkNotFitting(error))
    return status;
  if (snn_status status = checkProgress(progress, error))
    return status;
  position = progress;
  return storeSeed(error);
}

snn_status Model::initialize(uint64_t seed, snn_error *error) {
  Batching batching;
  if (snn_status status = prepare(SNN_ENTRY_INITIALIZE, {}, 0, batching, error))
    return status;
  position = {.seed = seed};
  hasGradients = hasOutputs = false;
  if (snn_status status = storeSeed(error))
    return status;
  Stretch stretch{.end = 1};
  return backend->run({&stretch, 1}, Results::Needed, error);
}

snn_status Model::makeAuto(const snn_auto_hooks &hooks, snn_error *error) {
  if (snn_status status = checkNotFitting(error))
    return status;
  if (chooses || artifact().isa == SNN_ISA_CUDA)
    return fail(error, SNN_BAD_ARGUMENT, "model '{}' {}", artifact().name,
                chooses ? "chooses already"
                        : "is for CUDA, but choosing starts from the CPU's code");
  const snn_status status =
      AutoBackend::create(artifact(), slots, loadOptions, hooks, backend, error);
  chooses = status == SNN_OK;
  return status;
}

snn_status Model::choose(snn_entry entry, Inputs inputs, int64_t batchRows, int64_t epochs,
                         snn_error *error) {
  if (entry < SNN_ENTRY_TRAIN || entry > SNN_ENTRY_PREDICT)
    return fail(error, SNN_BAD_ARGUMENT, "there is no choice for entry {}",
                static_cast<int>(entry));
  if (epochs < 1)
    return fail(error, SNN_BAD_ARGUMENT, "cannot choose for {} epochs", epochs);
  Batching batching{.epochs = epochs};
  return prepare(entry, inputs, batchRows, batching, error);
}

snn_status Model::checkNotFitting(snn_error *error) const {
  if (fitting)
    return fail(error, SNN_BAD_ARGUMENT,
                "the model is inside a fit; its progress callback may only read and save it");
  return SNN_OK;
}

snn_status Model::prepare(snn_entry entry, Inputs inputs, int64_t batchRows, Batching &batching,
                          snn_error *error) {
  if (snn_status status = checkNotFitting(error))
    return status;
  if (slots.hasOutputs(entry))
    hasOutputs = false;
  if (batchRows < 0)
    return fail(error, SNN_BAD_ARGUMENT, "a batch cannot have {} rows", batchRows);
  if (snn_status status = slots.bindInputs(entry, inputs, batching.extents, error))
    return status;
  const int64_t rows = batching.extents.rows;
  batching.batchRows = batchRows == 0 ? rows : std::min(batchRows, rows);
  if (slots.hasOutputs(entry))
    if (snn_status status = prepareOutputs(entry, batching, error))
      return status;
  return backend->prepare(entry, batching, error);
}

snn_status Model::prepareOutputs(snn_entry entry, const Batching &batching, snn_error *error) {
  if (entry == SNN_ENTRY_PREDICT && batching.batchRows < batching.extents.rows)
    for (const snn_slot *slot : slots.outputs())
      if (!rowAxis(*slot))
        return fail(error, SNN_BAD_ARGUMENT,
                    "output '{}' has no rows, so the {} rows must be one batch, not batches of {}",
                    slot->name, batching.extents.rows, batching.batchRows);
  return slots.allocateOutputs(entry, batching.extents, error);
}

[[gnu::always_inline]] inline snn_status Model::runAllRows(const Batching &batching, double *loss,
                                                           snn_error *error) {
  const int64_t rows = batching.extents.rows;
  const int64_t stretchRows =
      batching.batchRows == rows
          ? rows
          : std::min(stepsIn(kIntervalNs, backend->stepNs()), batching.steps()) *
                batching.batchRows;
  Stretch stretch{};
  while (stretch.end < rows) {
    stretch.first = stretch.end;
    stretch.end = std::min(stretch.first + stretchRows, rows);
    if (snn_status status =
            backend->run({&stretch, 1}, loss ? Results::Needed : Results::Unneeded, error))
      return status;
  }
  if (loss)
    *loss = stretch.lossSum / static_cast<double>(rows);
  return SNN_OK;
}

[[gnu::always_inline]] inline snn_status
Model::run(snn_entry entry, Inputs inputs, int64_t batchRows, double *loss, snn_error *error) {
  Batching batching;
  if (snn_status status = prepare(entry, inputs, batchRows, batching, error))
    return status;
  const snn_status status = runAllRows(batching, loss, error);
  hasOutputs |= status == SNN_OK && slots.hasOutputs(entry);
  return status;
}

snn_status Model::step(Inputs inputs, double *loss, snn_error *error) {
  if (snn_status status = run(SNN_ENTRY_TRAIN, inputs, 0, loss, error))
    return status;
  ++position.steps;
  return SNN_OK;
}

snn_status Model::gradients(Inputs inputs, double *loss, snn_error *error) {
  const snn_status status = run(SNN_ENTRY_GRADIENTS, inputs, 0, loss, error);
  hasGradients = status == SNN_OK;
  return status;
}

snn_status Model::evaluate(Inputs inputs, int64_t batchRows, double *loss, snn_error *error) {
  return run(SNN_ENTRY_EVALUATE, inputs, batchRows, loss, error);
}

snn_status Model::predict(Inputs inputs, int64_t batchRows, snn_error *error) {
  return run(SNN_ENTRY_PREDICT, inputs, batchRows, nullptr, error);
}

snn_status Model::beginFit(Inputs inputs, const snn_fit_options &options, Fit &fit,
                           snn_error *error) {
  if (options.epochs < 0)
    return fail(error, SNN_BAD_ARGUMENT, "cannot train for {} epochs", options.epochs);
  Batching batching{.epochs = options.epochs};
  if (snn_status status = prepare(SNN_ENTRY_TRAIN, inputs, options.batch_rows, batching, error))
    return status;
  fit = Fit(position, batching, options);
  fitting = true;
  return SNN_OK;
}

void Model::endFit() {
  fitting = false;
  backend->release();
}

snn_status Model::fit(Inputs inputs, const snn_fit_options &options, snn_error *error) {
  Fit fit;
  if (snn_status status = beginFit(inputs, options, fit, error))
    return status;
  // Between intervals it reports progress, and the CPU can take up or leave its threads.
  Pacer pacer(kIntervalNs, backend->stepNs());
  snn_status status = SNN_OK;
  do
    status = pacer.pace([&](int64_t steps) { return fit.run(*backend, steps, error); });
  while (status == SNN_OK && !fit.isDone() &&
         (!options.on_progress || options.on_progress(&position, options.context)));
  endFit();
  return status;
}

snn_status Model::upload(std::span<snn_tensor> inputs, snn_error *error) {
  if (snn_status status = checkNotFitting(error))
    return status;
  for (const snn_tensor &input : inputs) {
    const snn_slot *slot = nullptr;
    if (snn_status status = findSlot(artifact(), SNN_ROLE_INPUT, input.name, slot, error))
      return status;
    if (snn_status status = checkTensor(*slot, input, error))
      return status;
  }
  return backend->upload(inputs, error);
}

snn_status Model::findReadable(snn_role role, const char *name, const snn_slot *&slot,
                               snn_error *error) const {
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
  return SNN_OK;
}

snn_status Model::get(snn_role role, const char *name, snn_tensor &tensor, snn_error *error) const {
  const snn_slot *slot = nullptr;
  if (snn_status status = findReadable(role, name, slot, error))
    return status;
  if (snn_status status = backend->fetch(*slot, error))
    return status;
  tensor = slots.view(*slot);
  return SNN_OK;
}

snn_status Model::getOnDevice(snn_role role, const char *name, snn_tensor &tensor,
                              snn_error *error) const {
  const snn_slot *slot = nullptr;
  if (snn_status status = findReadable(role, name, slot, error))
    return status;
  const void *data = backend->deviceData(*slot);
  if (!data)
    return fail(error, SNN_BAD_ARGUMENT, "{} '{}' is not on a GPU; snn_model_get gives it",
                roleName(role), name);
  tensor = slots.view(*slot);
  tensor.data = data;
  return SNN_OK;
}

snn_status Model::set(snn_role role, snn_tensor tensor, snn_error *error) {
  if (role != SNN_ROLE_PARAMETER && role != SNN_ROLE_STATE && role != SNN_ROLE_HYPERPARAMETER)
    return fail(error, SNN_BAD_ARGUMENT,
                "only parameters, state and hyperparameters can be set, but the role is {}",
                roleName(role));
  const snn_slot *slot = nullptr;
  if (snn_status status = findSlot(artifact(), role, tensor.name, slot, error))
    return status;
  if (snn_status status = checkTensor(*slot, tensor, error))
    return status;
  Buffer<std::byte> copy;
  if (snn_status status = backend->bringToHost(role, tensor, copy, error))
    return status;
  if (snn_status status = slots.checkValues(*slot, tensor, error))
    return status;
  // The tensor may be a view of the slot itself.
  std::memmove(slots.data(*slot), tensor.data, tensorBytes(tensor));
  return backend->store(*slot, error);
}

snn_status Model::bind(snn_role role, const snn_tensor &tensor, snn_error *error) {
  if (snn_status status = checkNotFitting(error))
    return status;
  const snn_slot *slot = nullptr;
  if (snn_status status = findSlot(artifact(), role, tensor.name, slot, error))
    return status;
  if (!isLendable(*slot))
    return fail(error, SNN_BAD_ARGUMENT,
                "only parameters, state, gradients and outputs can be bound, but the role is {}",
                roleName(role));
  Loan loan;
  if (tensor.data) {
    if (snn_status status = describeLoan(*slot, tensor, loan, error))
      return status;
    if (snn_status status = backend->locateLoan(*slot, tensor, loan, error))
      return status;
  }
  slots.lend(*slot, loan);
  backend->noteLoan(*slot);
  hasGradients &= role != SNN_ROLE_GRADIENT;
  hasOutputs &= role != SNN_ROLE_OUTPUT;
  return SNN_OK;
}

snn_status Model::transfer(Transfer direction, snn_contents contents, snn_error *error) const {
  for (const snn_slot &slot : slotsOf(artifact()))
    if (isSaved(slot, contents))
      if (snn_status status = (*backend.*direction)(slot, error))
        return status;
  return SNN_OK;
}

snn_status Model::save(const char *path, snn_contents contents, snn_error *error) const {
  if (snn_status status = transfer(&Backend::fetch, contents, error))
    return status;
  return locate(saveCheckpoint(path, contents, artifact(), slots, position, error), path, error);
}

snn_status Model::restore(const char *path, snn_contents contents, snn_error *error) {
  if (snn_status status = checkNotFitting(error))
    return status;
  if (snn_status status = restoreCheckpoint(path, contents, artifact(), slots, position, error))
    return locate(status, path, error);
  if (snn_status status = transfer(&Backend::store, contents, error))
    return status;
  return storeSeed(error);
}

} // namespace smallnn::runtime

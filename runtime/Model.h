#ifndef SMALLNN_RUNTIME_MODEL_H
#define SMALLNN_RUNTIME_MODEL_H

#include "runtime/Fit.h"
#include "runtime/Library.h"
#include "runtime/Slots.h"
#include "runtime/Support/Shared.h"

namespace smallnn::runtime {

using Inputs = std::span<const snn_tensor>;

/// What an snn_model is. smallnn.h documents the operations.
class Model {
public:
  snn_status load(Bytes image, const snn_model_options &options, snn_error *error);
  snn_status load(const Model &original, const snn_model_options &options, snn_error *error);
  snn_status initialize(uint64_t seed, snn_error *error);
  snn_status makeAuto(const snn_auto_hooks &hooks, snn_error *error);
  snn_status choose(snn_entry entry, Inputs inputs, int64_t batchRows, int64_t epochs,
                    snn_error *error);

  snn_status step(Inputs inputs, double *loss, snn_error *error);
  snn_status gradients(Inputs inputs, double *loss, snn_error *error);
  snn_status evaluate(Inputs inputs, int64_t batchRows, double *loss, snn_error *error);
  snn_status predict(Inputs inputs, int64_t batchRows, snn_error *error);
  snn_status upload(std::span<snn_tensor> inputs, snn_error *error);
  snn_status fit(Inputs inputs, const snn_fit_options &options, snn_error *error);

  snn_status get(snn_role role, const char *name, snn_tensor &tensor, snn_error *error) const;
  snn_status getOnDevice(snn_role role, const char *name, snn_tensor &tensor,
                         snn_error *error) const;
  snn_status set(snn_role role, snn_tensor tensor, snn_error *error);
  snn_status bind(snn_role role, const snn_tensor &tensor, snn_error *error);
  snn_status setProgress(const snn_progress &progress, snn_error *error);
  snn_status setStream(void *stream, snn_error *error) { return backend->setStream(stream, error); }

  snn_status save(const char *path, snn_contents contents, snn_error *error) const;
  snn_status restore(const char *path, snn_contents contents, snn_error *error);

  [[nodiscard]] const snn_artifact &artifact() const { return library->artifact(); }
  [[nodiscard]] const snn_progress &progress() const { return position; }
  [[nodiscard]] snn_run_info runInfo() const { return backend->runInfo(); }
  [[nodiscard]] bool isAuto() const { return chooses; }
  [[nodiscard]] const snn_choice *choice(size_t index) const { return backend->choice(index); }

  // For whoever runs a fit. Between its beginning and its end, the model only reads and saves.
  snn_status beginFit(Inputs inputs, const snn_fit_options &options, Fit &fit, snn_error *error);
  void endFit();
  [[nodiscard]] Backend &runner() const { return *backend; }
  /// In the host's memory.
  [[nodiscard]] void *data(const snn_slot &slot) const { return slots.data(slot); }

private:
  using Transfer = decltype(&Backend::fetch);

  /// `sibling` is null, or a back end for the same code.
  snn_status open(const snn_model_options &options, const Backend *sibling, snn_error *error);
  snn_status checkNotFitting(snn_error *error) const;
  /// Makes the back end ready to run `entry` on the inputs.
  snn_status prepare(snn_entry entry, Inputs inputs, int64_t batchRows, Batching &batching,
                     snn_error *error);
  snn_status prepareOutputs(snn_entry entry, const Batching &batching, snn_error *error);
  /// Runs a prepared call on the rows in their own order.
  snn_status runAllRows(const Batching &batching, double *loss, snn_error *error);
  snn_status run(snn_entry entry, Inputs inputs, int64_t batchRows, double *loss, snn_error *error);
  snn_status findReadable(snn_role role, const char *name, const snn_slot *&slot,
                          snn_error *error) const;
  /// Fetches or stores the slots that a file holds.
  snn_status transfer(Transfer direction, snn_contents contents, snn_error *error) const;
  snn_status storeSeed(snn_error *error);

  // First, so that the code outlives whatever runs it.
  Shared<Library> library;
  Slots slots;
  std::unique_ptr<Backend> backend;
  snn_progress position{};
  bool hasGradients = false;
  bool hasOutputs = false;
  bool fitting = false;
  bool chooses = false;
  snn_model_options loadOptions{};
};

} // namespace smallnn::runtime

struct snn_model : smallnn::runtime::Model {};

#endif

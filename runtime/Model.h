#ifndef SMALLNN_RUNTIME_MODEL_H
#define SMALLNN_RUNTIME_MODEL_H

#include "runtime/Executor.h"
#include "runtime/Library.h"
#include "runtime/Slots.h"

namespace smallnn::runtime {

using Inputs = std::span<const snn_tensor>;

/// What an snn_model is. smallnn.h documents the operations.
class Model {
public:
  explicit Model(int32_t threads) : executor(threads) {}

  snn_status load(Bytes image, uint64_t seed, snn_error *error);
  snn_status initialize(uint64_t seed, snn_error *error);

  snn_status step(Inputs inputs, double *loss, snn_error *error);
  snn_status gradients(Inputs inputs, double *loss, snn_error *error);
  snn_status evaluate(Inputs inputs, int64_t batchRows, double *loss, snn_error *error);
  snn_status predict(Inputs inputs, int64_t batchRows, snn_error *error);
  snn_status fit(Inputs inputs, const snn_fit_options &options, snn_error *error);

  snn_status get(snn_role role, const char *name, snn_tensor &tensor, snn_error *error) const;
  snn_status set(snn_role role, const snn_tensor &tensor, snn_error *error);

  snn_status save(const char *path, snn_contents contents, snn_error *error) const;
  snn_status restore(const char *path, snn_contents contents, snn_error *error);

  [[nodiscard]] const snn_artifact &artifact() const { return library.artifact(); }
  [[nodiscard]] const snn_progress &progress() const { return position; }

private:
  snn_status checkNotFitting(snn_error *error) const;
  /// Makes `call` a call of `entry` on all rows of the inputs.
  snn_status prepare(snn_entry entry, Inputs inputs, int64_t batchRows, snn_call &call,
                     snn_error *error);
  /// Runs a prepared call, and reports its fault.
  snn_status run(snn_call &call, snn_error *error);
  snn_status runForLoss(snn_entry entry, Inputs inputs, int64_t batchRows, double *loss,
                        snn_error *error);
  /// Trains on up to `maxSteps` batches of the unfinished epoch.
  snn_status advanceEpoch(snn_call &call, int64_t maxSteps, snn_error *error);
  void setSeedSlot();

  // First, so that the code outlives the threads that run it.
  Library library;
  Slots slots;
  Executor executor;
  Buffer<int64_t> order;
  snn_progress position{};
  /// In its slot. It is null for a model with no loss, which has no entry that would use it.
  double *lossSum = nullptr;
  bool hasGradients = false;
  bool hasOutputs = false;
  bool fitting = false;
};

} // namespace smallnn::runtime

#endif

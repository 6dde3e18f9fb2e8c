#include "tools/smallnn-run/Train.h"

#include "tools/smallnn-run/Console.h"
#include "tools/smallnn-run/Evaluate.h"
#include "tools/smallnn-run/Signals.h"

#include <cmath>

namespace smallnn::run {
namespace {

using namespace runtime;

class Trainer {
public:
  Trainer(snn_model *model, const DataSet &data, const DataSet &validation, int64_t epochs,
          const Options &options)
      : model(model), data(data), validation(validation), epochs(epochs), options(options),
        uploaded(data.data(), data.data() + data.size()) {}

  snn_status run(snn_error *error) {
    if (snn_status status = snn_model_upload(model, uploaded.data(), uploaded.size(), error))
      return status;
    Clock::time_point lastSave = Clock::now();
    while (snn_model_progress(model).epochs < epochs && !isInterrupted()) {
      if (options.save && Clock::now() - lastSave >= kSaveInterval) {
        if (snn_status status = save(error))
          return status;
        lastSave = Clock::now();
      }
      if (snn_status status = runEpoch(error))
        return status;
    }
    if (isInterrupted())
      print(fmt::format("interrupted after {} steps\n", snn_model_progress(model).steps));
    if (!options.save)
      return SNN_OK;
    if (snn_status status = save(error))
      return status;
    print(fmt::format("saved {}\n", *options.save));
    return SNN_OK;
  }

private:
  snn_status save(snn_error *error) const {
    return snn_model_save(model, options.save->c_str(), SNN_CHECKPOINT, error);
  }

  static bool onProgress(const snn_progress *progress, void *context) {
    Trainer &self = *static_cast<Trainer *>(context);
    const auto rowsDone = static_cast<double>(progress->rows_done);
    self.bar.draw(epochLabel(progress->epochs + 1, self.epochs),
                  rowsDone / static_cast<double>(progress->rows),
                  Score{progress->loss_sum / rowsDone}.text());
    return !isInterrupted() && std::isfinite(progress->loss_sum);
  }

  snn_status runEpoch(snn_error *error) {
    const int64_t epoch = snn_model_progress(model).epochs + 1;
    Score score;
    const snn_fit_options fit{.epochs = 1,
                              .batch_rows = options.batchRows,
                              .shuffle = options.shuffle,
                              .epoch_losses = &score.loss,
                              .on_progress = onProgress,
                              .context = this};
    const Clock::time_point start = Clock::now();
    const snn_status fitted = snn_model_fit(model, uploaded.data(), uploaded.size(), &fit, error);
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    bar.clear();
    if (fitted != SNN_OK)
      return data.blame(fitted, error);
    const snn_progress progress = snn_model_progress(model);
    if (progress.epochs < epoch)
      return requireFinite("loss", progress.loss_sum, epoch, error);
    if (snn_status status = requireFinite("loss", score.loss, epoch, error))
      return status;

    std::string line =
        fmt::format("{}  {:.3f} s  {}", epochLabel(epoch, epochs), elapsed.count(), score.text());
    if (!validation.empty()) {
      if (snn_status status = evaluate(model, validation, options.batchRows, score, error))
        return status;
      if (snn_status status = requireFinite("validation loss", score.loss, epoch, error))
        return status;
      line += "  validation " + score.text();
    }
    print(line + '\n');
    return SNN_OK;
  }

  snn_model *model;
  const DataSet &data;
  const DataSet &validation;
  int64_t epochs;
  const Options &options;
  /// The data where the model runs, so that each epoch's fit need not copy it there.
  std::vector<snn_tensor> uploaded;
  ProgressBar bar;
};

} // namespace

snn_status restore(snn_model *model, const Options &options, snn_error *error) {
  if (options.resume)
    return snn_model_restore(model, options.resume->c_str(), SNN_CHECKPOINT, error);
  return options.weights ? snn_model_restore(model, options.weights->c_str(), SNN_WEIGHTS, error)
                         : SNN_OK;
}

snn_status setHyperparameters(snn_model *model, const Options &options, snn_error *error) {
  for (const auto &[name, values] : options.hyperparameters)
    if (snn_status status =
            snn_model_set_hyperparameter(model, name.c_str(), values.front(), error))
      return locate(status, "--set", error);
  return SNN_OK;
}

std::string epochLabel(int64_t epoch, int64_t epochs) {
  return fmt::format("epoch {:{}}/{}", epoch, std::to_string(epochs).size(), epochs);
}

snn_status requireFinite(const char *what, double loss, int64_t epoch, snn_error *error) {
  if (std::isfinite(loss))
    return SNN_OK;
  return fail(
      error, SNN_BAD_DATA,
      "the {} is {} in epoch {}, which is not saved; try a lower --set lr=, or scale the data",
      what, std::isnan(loss) ? "NaN" : "infinite", epoch);
}

snn_status train(snn_model *model, const DataSet &data, const DataSet &validation, int64_t epochs,
                 const Options &options, snn_error *error) {
  const snn_progress progress = snn_model_progress(model);
  if (options.resume)
    print(fmt::format("resuming {} after {} epochs and {} rows\n", *options.resume, progress.epochs,
                      progress.rows_done));
  if (progress.epochs < epochs) {
    if (snn_status status = data.require(*snn_model_describe(model), SNN_ENTRY_TRAIN, error))
      return status;
    // Finds a mistake in the validation data now, not after an epoch.
    Score unused;
    if (!validation.empty())
      if (snn_status status = evaluate(model, validation, options.batchRows, unused, error))
        return status;
  } else if (options.resume) {
    print(fmt::format("nothing to train: --epochs {} counts those already done\n", epochs));
  }

  return withDeferredSignals(
      [&] { return Trainer(model, data, validation, epochs, options).run(error); });
}

} // namespace smallnn::run

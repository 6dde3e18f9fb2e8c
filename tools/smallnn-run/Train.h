#ifndef SMALLNN_TOOLS_RUN_TRAIN_H
#define SMALLNN_TOOLS_RUN_TRAIN_H

#include "tools/smallnn-run/Options.h"

#include <chrono>

namespace smallnn::run {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kSaveInterval(3);

/// These set up the state that the options ask for, in this order.
snn_status restore(snn_model *model, const Options &options, snn_error *error);
snn_status setHyperparameters(snn_model *model, const Options &options, snn_error *error);

/// As in "epoch  3/10".
std::string epochLabel(int64_t epoch, int64_t epochs);
snn_status requireFinite(const char *what, double loss, int64_t epoch, snn_error *error);

/// Trains until the model has done `epochs` in all, reporting and saving as it goes. On SIGINT or
/// SIGTERM it saves, and then lets the signal end the process.
snn_status train(snn_model *model, const DataSet &data, const DataSet &validation, int64_t epochs,
                 const Options &options, snn_error *error);

} // namespace smallnn::run

#endif

#ifndef SMALLNN_TOOLS_RUN_TRAIN_H
#define SMALLNN_TOOLS_RUN_TRAIN_H

#include "tools/smallnn-run/DataSet.h"

namespace smallnn::run {

/// Trains until the model has done `epochs` in all, reporting and saving as it goes. On SIGINT or
/// SIGTERM it saves, and then lets the signal end the process.
snn_status train(snn_model *model, const DataSet &data, const DataSet &validation, int64_t epochs,
                 const Options &options, snn_error *error);

} // namespace smallnn::run

#endif

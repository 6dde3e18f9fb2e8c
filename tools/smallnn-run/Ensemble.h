#ifndef SMALLNN_TOOLS_RUN_ENSEMBLE_H
#define SMALLNN_TOOLS_RUN_ENSEMBLE_H

#include "tools/smallnn-run/Options.h"

namespace smallnn::run {

/// Trains, scores, saves and runs `options.members` models with the code of `original`. One that
/// fails is left out from then on, and makes the status a failure once the others are done.
snn_status runEnsemble(const snn_model *original, const Options &options, snn_error *error);

} // namespace smallnn::run

#endif

// The files that the tool writes.
#ifndef SMALLNN_TOOLS_RUN_OUTPUTS_H
#define SMALLNN_TOOLS_RUN_OUTPUTS_H

#include "tools/smallnn-run/Options.h"

namespace smallnn::run {

/// Checks, before any work is done, that each can be written and replaces nothing that is in use.
snn_status checkOutputs(const snn_artifact &artifact, std::span<const Options> members,
                        snn_error *error);

snn_status writePredictions(snn_model *model, const DataSet &data, const Options &options,
                            snn_error *error);

} // namespace smallnn::run

#endif

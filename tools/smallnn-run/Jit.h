// What needs the compiler. It is loaded on demand, since loading it takes more memory than training
// most compiled models.
#ifndef SMALLNN_TOOLS_RUN_JIT_H
#define SMALLNN_TOOLS_RUN_JIT_H

#include "tools/smallnn-run/Options.h"

namespace smallnn::run {

/// With SNN_BAD_MODEL, it has printed the compiler's messages.
snn_status compileFile(const Options &options, snn_model **model, snn_error *error);

/// Checks the first batch of `data`, or a random one if there is no data, and prints the table.
snn_status checkGradients(snn_model *model, const DataSet &data, int64_t batchRows,
                          snn_error *error);

} // namespace smallnn::run

#endif

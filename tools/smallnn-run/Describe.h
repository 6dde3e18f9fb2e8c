#ifndef SMALLNN_TOOLS_RUN_DESCRIBE_H
#define SMALLNN_TOOLS_RUN_DESCRIBE_H

#include "smallnn/smallnn.h"

namespace smallnn::run {

/// Prints a table of the model's inputs, outputs, parameters, hyperparameters and state.
void describe(const snn_model *model);

} // namespace smallnn::run

#endif

#ifndef SMALLNN_TOOLS_SMALLNNC_WEIGHTS_H
#define SMALLNN_TOOLS_SMALLNNC_WEIGHTS_H

#include "compiler/Driver/Compile.h"
#include "smallnn/smallnn.h"

namespace smallnn {

/// Reads the parameters of a checkpoint, or a PyTorch `state_dict`, from a safetensors file.
snn_status readWeights(const char *path, Weights &weights, snn_error *error);

} // namespace smallnn

#endif

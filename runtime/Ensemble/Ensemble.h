#ifndef SMALLNN_RUNTIME_ENSEMBLE_ENSEMBLE_H
#define SMALLNN_RUNTIME_ENSEMBLE_ENSEMBLE_H

#include "smallnn/ensemble.h"

#include <span>

namespace smallnn::runtime {

/// snn_ensemble_fit, for at least one member.
snn_status fitEnsemble(std::span<snn_member> members, const snn_ensemble_options &options,
                       snn_error *error);

} // namespace smallnn::runtime

#endif

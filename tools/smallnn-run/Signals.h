#ifndef SMALLNN_TOOLS_RUN_SIGNALS_H
#define SMALLNN_TOOLS_RUN_SIGNALS_H

#include "smallnn/smallnn.h"

#include <functional>

namespace smallnn::run {

/// Calls `body`, during which SIGINT and SIGTERM only make `isInterrupted` true. They take effect
/// after it, unless that would hide its failure.
snn_status withDeferredSignals(const std::function<snn_status()> &body);

bool isInterrupted();

} // namespace smallnn::run

#endif

#ifndef SMALLNN_PYTHON_NATIVE_AUTOHOOKS_H
#define SMALLNN_PYTHON_NATIVE_AUTOHOOKS_H

#include "python/native/Torch.h"
#include "smallnn/auto.h"

namespace smallnn::python {

/// Hooks that call the methods of a smallnn.auto.Hooks, and own it until they are released. An
/// exception that one raises stays set, and `refuse` passes it on.
snn_auto_hooks forwardTo(nb::handle hooks);

} // namespace smallnn::python

#endif

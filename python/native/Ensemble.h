#ifndef SMALLNN_PYTHON_NATIVE_ENSEMBLE_H
#define SMALLNN_PYTHON_NATIVE_ENSEMBLE_H

#include "python/native/Variant.h"

namespace smallnn::python {

/// Trains all in one call of the runtime. Gives each one's error message as bytes, empty if it has
/// none. Progress is reported as the finished part of all epochs.
nb::list runEnsemble(std::span<Variant::Pass *const> members, const Epochs &epochs,
                     int32_t threads);

} // namespace smallnn::python

#endif

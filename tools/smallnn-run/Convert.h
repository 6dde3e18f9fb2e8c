#ifndef SMALLNN_TOOLS_RUN_CONVERT_H
#define SMALLNN_TOOLS_RUN_CONVERT_H

#include "tools/smallnn-run/Npy.h"

namespace smallnn::run {

/// Streams an open .npy file's elements into `array`, as `dtype` in C order. Refuses a value that
/// is not finite, or that the conversion would change by more than rounding.
snn_status readElements(const runtime::File &file, const NpyHeader &header, snn_dtype dtype,
                        void *array, snn_error *error);

} // namespace smallnn::run

#endif

#ifndef SMALLNN_RUNTIME_SUPPORT_ERROR_H
#define SMALLNN_RUNTIME_SUPPORT_ERROR_H

#include "smallnn/smallnn.h"

#include <fmt/core.h>

namespace smallnn::runtime {

/// Fills `error`, if there is one, without allocating. A message that does not fit loses its
/// middle, so that a long path cannot push out the cause.
[[gnu::cold]] void setMessage(snn_error *error, fmt::string_view format, fmt::format_args args);

/// Inlined, so that the arguments can stay in registers on the paths that do not fail.
template <typename... Args>
[[gnu::always_inline]] inline snn_status fail(snn_error *error, snn_status status,
                                              fmt::format_string<Args...> format, Args &&...args) {
  setMessage(error, format, fmt::make_format_args(args...));
  return status;
}

inline snn_status failNull(const char *argument, snn_error *error) {
  return fail(error, SNN_BAD_ARGUMENT, "argument '{}' is NULL", argument);
}

/// Puts "`place`: " before the message of a failure, and passes `status` on.
snn_status locate(snn_status status, fmt::string_view place, snn_error *error);

} // namespace smallnn::runtime

#endif

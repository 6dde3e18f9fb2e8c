// Long calls, which leave Python's other threads and its signals free to run.
#ifndef SMALLNN_PYTHON_NATIVE_PROGRESS_H
#define SMALLNN_PYTHON_NATIVE_PROGRESS_H

#include "python/native/Torch.h"

#include <exception>

namespace smallnn::python {

template <typename Body>
auto withoutGil(Body body) {
  const nb::gil_scoped_release released;
  return body();
}

/// The runtime's progress callback. It keeps an exception, such as Ctrl-C's, until the call is
/// over.
class ProgressReport {
public:
  /// `listener` is None, or takes a fraction.
  explicit ProgressReport(nb::handle listener) : listener(listener) {}

  /// Runs `first` and the listener with the GIL, and gives whether to go on.
  template <typename First = void (*)()>
  bool operator()(double part, First first = [] {}) {
    const nb::gil_scoped_acquire acquired;
    try {
      first();
      if (PyErr_CheckSignals() != 0)
        nb::raise_python_error();
      if (!listener.is_none())
        listener(part);
    } catch (...) {
      interruption = std::current_exception();
    }
    return !interruption;
  }

  void rethrow() const {
    if (interruption)
      std::rethrow_exception(interruption);
  }

private:
  nb::handle listener;
  std::exception_ptr interruption;
};

} // namespace smallnn::python

#endif

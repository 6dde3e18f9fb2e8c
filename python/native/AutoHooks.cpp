#include "python/native/AutoHooks.h"

#include "runtime/Support/Error.h"

namespace smallnn::python {
namespace {

struct Context {
  nb::object hooks;
  /// What the latest hook gave.
  nb::object given;
};

/// No exception may pass through the runtime.
template <typename Body>
snn_status inPython(void *context, snn_error *error, Body body) {
  const nb::gil_scoped_acquire acquired;
  try {
    return body(*static_cast<Context *>(context));
  } catch (nb::python_error &raised) {
    raised.restore();
    return runtime::fail(error, SNN_SYSTEM_ERROR, "Python raised an exception");
  } catch (const std::exception &thrown) {
    return runtime::fail(error, SNN_SYSTEM_ERROR, "{}", thrown.what());
  }
}

snn_status compileForGpu(void *context, const void **bytes, size_t *size, snn_error *error) {
  return inPython(context, error, [&](Context &self) {
    self.given = self.hooks.attr("compile_for_gpu")();
    if (nb::isinstance<nb::str>(self.given))
      return runtime::fail(error, SNN_BAD_MODEL, "{}", nb::cast<const char *>(self.given));
    const auto image = nb::cast<nb::bytes>(self.given);
    *bytes = image.data();
    *size = image.size();
    return SNN_OK;
  });
}

snn_status recall(void *context, const char *key, const char **record, snn_error *error) {
  return inPython(context, error, [&](Context &self) {
    self.given = self.hooks.attr("recall")(key);
    if (!self.given.is_none())
      *record = nb::cast<nb::bytes>(self.given).c_str();
    return SNN_OK;
  });
}

snn_status remember(void *context, const char *key, const char *record, bool isLasting,
                    snn_error *error) {
  return inPython(context, error, [&](Context &self) {
    self.hooks.attr("remember")(key, nb::bytes(record), isLasting);
    return SNN_OK;
  });
}

/// Python destroys the model, and so holds the GIL.
void release(void *context) { delete static_cast<Context *>(context); }

} // namespace

snn_auto_hooks forwardTo(nb::handle hooks) {
  return {compileForGpu, recall, remember, release, new Context{nb::borrow(hooks)}};
}

} // namespace smallnn::python

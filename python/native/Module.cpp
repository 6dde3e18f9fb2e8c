// smallnn._native: finds the recording that fits a call, and runs it. _native.pyi documents it.
#include "python/native/Ensemble.h"
#include "runtime/Cuda/Driver.h"

#include <algorithm>
#include <deque>

namespace smallnn::python {
namespace {

struct Found {
  /// Keeps it alive, whatever other threads do to the list.
  nb::object object;
  Variant *variant;
  Variant::Reading reading;
};

/// Moves the variant that it finds to the front.
Found find(const nb::list &variants, Arguments &arguments, int64_t rows = 0) {
  Found found{nb::none(), nullptr, Variant::Reading(arguments)};
  for (size_t i = 0; i < variants.size(); ++i) {
    found.object = variants[i];
    auto &variant = nb::cast<Variant &>(found.object);
    if (!variant.accepts(arguments, rows) || !variant.check(arguments, found.reading))
      continue;
    if (PyObject **items = PySequence_Fast_ITEMS(variants.ptr()); i < variants.size())
      std::rotate(items, items + i, items + i + 1);
    found.variant = &variant;
    break;
  }
  return found;
}

nb::object call(const nb::list &variants, nb::handle positional, nb::handle keywords) {
  Arguments arguments(positional, keywords);
  Found found = find(variants, arguments);
  return found.variant ? found.variant->call(arguments, found.reading)
                       : nb::borrow(nb::not_implemented());
}

nb::object choose(const nb::list &variants, nb::handle positional, nb::handle keywords) {
  Arguments arguments(positional, keywords);
  Found found = find(variants, arguments);
  if (!found.variant)
    return nb::borrow(nb::not_implemented());
  found.variant->choose(arguments, found.reading);
  return found.object;
}

/// `Callable.__call__`. As a plain slot it costs neither a Python frame nor nanobind's dispatch.
PyObject *callSlot(PyObject *self, PyObject *positional, PyObject *keywords) {
  static const nb::handle kVariants = PyUnicode_InternFromString("_variants");
  try {
    nb::object result =
        call(nb::cast<nb::list>(nb::getattr(self, kVariants)), positional, keywords);
    if (result.is(nb::not_implemented()))
      result = nb::getattr(self, "_record_and_call")(
          nb::handle(positional), keywords ? nb::borrow<nb::dict>(keywords) : nb::dict());
    return result.release().ptr();
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

nb::object makeCallableType() {
  std::array<PyType_Slot, 2> slots = {{{Py_tp_call, reinterpret_cast<void *>(callSlot)}}};
  PyType_Spec spec = {.name = "smallnn._native.Callable",
                      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                      .slots = slots.data()};
  return nb::steal(PyType_FromSpec(&spec));
}

/// The variant that serves for every batch of the arguments' rows, if there is one.
Found findLoop(const nb::list &variants, Arguments &arguments, int64_t batchRows) {
  const int64_t rows = arguments.rows();
  Found full = find(variants, arguments, std::min(batchRows, rows));
  if (full.variant && !full.variant->canLoop())
    full.variant = nullptr;
  if (const int64_t lastRows = rows % std::min(batchRows, rows); full.variant && lastRows) {
    const Found last = find(variants, arguments, lastRows);
    if (!last.variant || !full.variant->standsFor(full.reading, *last.variant, last.reading))
      full.variant = nullptr;
  }
  return full;
}

bool runEpochs(const nb::list &variants, nb::handle data, int64_t batchRows, int64_t first,
               int64_t count, bool shuffle, const nb::list &losses, nb::handle onProgress) {
  Arguments arguments(data, nb::dict());
  Epochs epochs{batchRows, first, count, shuffle, losses, onProgress};
  Found found = findLoop(variants, arguments, batchRows);
  if (found.variant)
    found.variant->runEpochs(arguments, found.reading, epochs);
  return found.variant != nullptr;
}

nb::list runMembers(const nb::list &members, int64_t batchRows, int64_t first, int64_t count,
                    bool shuffle, int32_t threads, nb::handle onProgress) {
  struct Member {
    Member(nb::handle given, Epochs epochs)
        : arguments(nb::object(given[1]), nb::dict()),
          found(findLoop(nb::cast<nb::list>(given[0]), arguments, epochs.batchRows)) {
      if (!found.variant)
        refuse("a member's function changes what another member's reads");
      epochs.losses = nb::cast<nb::list>(given[2]);
      epochs.seed = nb::cast<uint64_t>(given[3]);
      pass.emplace(*found.variant, arguments, found.reading, epochs);
    }

    Arguments arguments;
    Found found;
    std::optional<Variant::Pass> pass;
  };
  const Epochs epochs{batchRows, first, count, shuffle, {}, onProgress};
  std::deque<Member> ready;
  std::vector<Variant::Pass *> passes;
  for (const nb::handle member : members)
    passes.push_back(&*ready.emplace_back(member, epochs).pass);
  return runEnsemble(passes, epochs, threads);
}

int findGpuArchitecture() {
  int architecture = 0;
  if (snn_error error; runtime::cuda::findArchitecture(architecture, &error) != SNN_OK)
    refuse(error.message);
  return architecture;
}

int traverseVariant(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self))
    Py_VISIT(nb::inst_ptr<Variant>(self)->plan.ptr());
  return 0;
}

} // namespace

NB_MODULE(_native, module) { // NOLINT
  importTorch();
  // PyTorch keeps user code alive past the interpreter's end, and with it compiled functions.
  nb::set_leak_warnings(false);

  module.attr("Callable") = makeCallableType();
  nb::class_<Code>(module, "Code")
      .def(nb::init<const nb::bytes &, int32_t>())
      .def(nb::init<const Code &, int32_t>())
      .def("make_auto", &Code::makeAuto)
      .def_prop_ro("choices", &Code::describeChoices)
      .def_prop_ro("slots", &Code::describeSlots);

  static std::array<PyType_Slot, 2> slots = {
      {{Py_tp_traverse, reinterpret_cast<void *>(traverseVariant)}}};
  nb::class_<Variant>(module, "Variant", nb::type_slots(slots.data()))
      .def("__init__",
           [](Variant *self, nb::handle plan, nb::handle positional, nb::handle keywords) {
             Arguments recorded(positional, keywords);
             new (self) Variant(plan, recorded);
           })
      .def("accepts",
           [](const Variant &self, nb::handle positional, nb::handle keywords) {
             Arguments arguments(positional, keywords);
             return self.accepts(arguments);
           })
      .def_ro("plan", &Variant::plan)
      .def_prop_ro("steps", &Variant::steps);

  module.def("holds", [](const nb::list &variants, nb::handle positional, nb::handle keywords) {
    Arguments arguments(positional, keywords);
    return find(variants, arguments).variant != nullptr;
  });
  module.def("gpu_architecture", findGpuArchitecture);
  module.def("call", call);
  module.def("choose", choose);
  module.def("run_epochs", runEpochs, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg().none());
  module.def("run_ensemble", runMembers, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none());
  module.def("loops", [](const nb::list &variants, nb::handle data, int64_t batchRows) {
    Arguments arguments(data, nb::dict());
    return findLoop(variants, arguments, batchRows).variant != nullptr;
  });
  module.def("count_rows", [](nb::handle data) { return Arguments(data, nb::dict()).rows(); });
}

} // namespace smallnn::python

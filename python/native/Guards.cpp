#include "python/native/Guards.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <unordered_map>

namespace smallnn::python {
namespace {

nb::handle missing() {
  static const nb::handle kMissing =
      nb::getattr(nb::module_::import_("smallnn.capture.interface"), "Missing").release();
  return kMissing;
}

bool hasContents(nb::handle container, nb::handle expected) {
  PyObject *object = container.ptr();
  const std::span items(PySequence_Fast_ITEMS(expected.ptr()), PyTuple_GET_SIZE(expected.ptr()));
  if (PyList_Check(object))
    return std::ranges::equal(items,
                              std::span(PySequence_Fast_ITEMS(object), PyList_GET_SIZE(object)));
  if (2 * PyDict_GET_SIZE(object) != std::ssize(items))
    return false;
  // Walking takes no hash, which for a tensor is a call into Python.
  auto item = items.begin();
  PyObject *key = nullptr;
  PyObject *value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(object, &position, &key, &value); item += 2)
    if (key != item[0] || value != item[1])
      return false;
  return true;
}

/// Differs whenever the dict has changed. 0 if that cannot be told, as after Python 3.11.
uint64_t versionOf(PyObject *dict) {
#if PY_VERSION_HEX < 0x030C0000
  if (dict)
    return reinterpret_cast<PyDictObject *>(dict)->ma_version_tag;
#endif
  return 0;
}

template <typename Rows, typename Test>
bool all(const Rows &table, Test test) {
  return std::ranges::all_of(table, [&](const auto &row) { return test(row.first, row.second); });
}

} // namespace

Place::Place(nb::handle place)
    : owner(nb::getattr(place, "owner")), key(nb::getattr(place, "key")) {
  if (owner.type().is(place.type()))
    outer = std::make_unique<Place>(owner);
}

nb::object Place::get() const {
  PyObject *value = nullptr;
  if (PyDict_Check(owner.ptr())) {
    const uint64_t now = versionOf(owner.ptr());
    if (now == 0 || now != version || !latest.is_valid())
      latest = PyDict_GetItemWithError(owner.ptr(), key.ptr());
    version = now;
    value = Py_XNewRef(latest.ptr());
  } else if (PyCell_Check(owner.ptr())) {
    value = PyCell_Get(owner.ptr());
  } else if (outer || PyList_Check(owner.ptr())) {
    const nb::object items = outer ? outer->get() : nb::borrow(owner);
    if (PyTuple_Check(items.ptr()) || PyList_Check(items.ptr()))
      value = PyObject_GetItem(items.ptr(), key.ptr());
  } else {
    value = PyObject_GetAttr(owner.ptr(), key.ptr());
  }
  if (value)
    return nb::steal(value);
  if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
    nb::raise_python_error();
  PyErr_Clear();
  return nb::borrow(missing());
}

Guards::Guards(nb::handle tables) {
  const auto rowsOf = [&](const char *name) {
    return nb::cast<Table<nb::handle, nb::handle>>(tables.attr(name));
  };
  std::unordered_map<PyObject *, size_t> indices;
  const auto groupOf = [&](nb::handle owner) -> Group & {
    PyObject *dict = PyDict_Check(owner.ptr()) ? owner.ptr() : nullptr;
    const auto [found, isNew] = indices.try_emplace(dict, groups.size());
    if (isNew) {
      groups.emplace_back();
      watches.push_back({dict});
    }
    return groups[found->second];
  };
  for (const auto &[place, value] : rowsOf("values"))
    groupOf(nb::getattr(place, "owner")).values.emplace_back(place, value);
  for (const auto &[container, length] : rowsOf("lengths"))
    groupOf(container).lengths.emplace_back(container, nb::cast<size_t>(length));
  for (const auto &[container, items] : rowsOf("contents"))
    groupOf(container).contents.emplace_back(container, items);
  for (const auto &[place, truth] : rowsOf("truths"))
    truths.emplace_back(place, nb::cast<bool>(truth));
  for (const auto &[place, tensor] : rowsOf("tensors"))
    tensors.emplace_back(place, tensor);
  types = rowsOf("types");
  arrays = rowsOf("arrays");
  calls = rowsOf("calls");
}

bool Guards::Group::holds() const {
  const auto hasLength = [](nb::handle container, size_t length) {
    PyObject *object = container.ptr();
    return length == (PyDict_Check(object) ? PyDict_GET_SIZE(object) : nb::len(container));
  };
  return all(values, [](auto &place, auto value) { return isSameValue(place.get(), value); }) &&
         all(lengths, hasLength) && all(contents, hasContents);
}

bool Guards::hold() const {
  for (size_t i = 0; i < groups.size(); ++i) {
    const uint64_t version = versionOf(watches[i].dict);
    if (version != 0 && version == watches[i].version)
      continue;
    if (!groups[i].holds())
      return false;
    watches[i].version = version;
  }
  const auto hasTruth = [](const Place &place, bool truth) {
    return static_cast<bool>(nb::bool_(place.get())) == truth;
  };
  const auto hasKind = [](const Place &place, const TensorKind &kind) {
    const nb::object tensor = place.get();
    const std::optional<View> view = viewOf(tensor);
    return view && kind.describes(tensor, *view);
  };
  return all(types, [](auto object, auto type) { return object.type().is(type); }) &&
         all(truths, hasTruth) && all(tensors, hasKind) &&
         all(arrays, [](auto array, auto bytes) { return array.attr("tobytes")().equal(bytes); }) &&
         all(calls, [](auto function, auto result) { return function().is(result); });
}

} // namespace smallnn::python

#include "python/native/Guards.h"

#include <algorithm>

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
  for (Py_ssize_t position = 0; PyDict_Next(object, &position, &key, &value);)
    if (key != *item++ || value != *item++)
      return false;
  return true;
}

template <typename Subject, typename Expected>
void read(nb::handle rows, std::vector<std::pair<Subject, Expected>> &table) {
  for (const nb::handle row : rows) {
    const nb::handle expected = nb::borrow<nb::tuple>(row)[1];
    const nb::handle subject = nb::borrow<nb::tuple>(row)[0];
    if constexpr (std::is_arithmetic_v<Expected>)
      table.emplace_back(Subject(subject), nb::cast<Expected>(expected));
    else
      table.emplace_back(Subject(subject), Expected(expected));
  }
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

PyObject *Place::lookUp() const {
#if PY_VERSION_HEX < 0x030C0000
  // Later versions of Python do not count a dict's changes.
  const uint64_t latest = reinterpret_cast<PyDictObject *>(owner.ptr())->ma_version_tag;
  if (item && version == latest)
    return item;
  version = latest;
#endif
  return item = PyDict_GetItemWithError(owner.ptr(), key.ptr());
}

nb::object Place::get() const {
  PyObject *value = nullptr;
  if (PyDict_Check(owner.ptr())) {
    value = Py_XNewRef(lookUp());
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
  read(tables.attr("values"), values);
  read(tables.attr("truths"), truths);
  read(tables.attr("tensors"), tensors);
  read(tables.attr("lengths"), lengths);
  read(tables.attr("contents"), contents);
  read(tables.attr("arrays"), arrays);
  read(tables.attr("calls"), calls);
}

bool Guards::hold() const {
  const auto hasLength = [](nb::handle container, size_t length) {
    PyObject *object = container.ptr();
    return length == (PyDict_Check(object) ? PyDict_GET_SIZE(object) : nb::len(container));
  };
  const auto hasKind = [](const Place &place, const TensorKind &kind) {
    const nb::object tensor = place.get();
    const std::optional<View> view = viewOf(tensor);
    return view && kind.describes(tensor, *view);
  };
  return all(values, [](auto &place, auto value) { return isSameValue(place.get(), value); }) &&
         all(truths,
             [](auto &place, bool truth) { return bool(nb::bool_(place.get())) == truth; }) &&
         all(tensors, hasKind) && all(lengths, hasLength) && all(contents, hasContents) &&
         all(arrays, [](auto array, auto bytes) { return array.attr("tobytes")().equal(bytes); }) &&
         all(calls, [](auto function, auto result) { return function().is(result); });
}

} // namespace smallnn::python

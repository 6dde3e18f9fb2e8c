#include "python/native/Arguments.h"

#include <fmt/format.h>

namespace smallnn::python {
namespace {

constexpr int kMaxDepth = 100;
/// Enough for most calls not to grow their lists.
constexpr size_t kUsualLeaves = 8;

} // namespace

Arguments::Arguments(nb::handle positional, nb::handle keywords) {
  tokens.reserve(3 * kUsualLeaves);
  leaves.reserve(kUsualLeaves);
  add(positional, 0);
  if (keywords.is_valid() && PyDict_GET_SIZE(keywords.ptr()) != 0)
    add(keywords, 0);
}

void Arguments::add(nb::handle tree, int depth) {
  if (depth > kMaxDepth)
    refuse("an argument contains itself, or is nested too deeply");
  const auto addType = [&](size_t size) { tokens.push_back({nb::borrow(tree.type()), size}); };
  const auto addItem = [&](nb::handle key, nb::handle item) {
    tokens.push_back({nb::borrow(key)});
    add(item, depth + 1);
  };
  PyObject *object = tree.ptr();
  if (PyTuple_Check(object) || PyList_CheckExact(object)) {
    addType(PySequence_Fast_GET_SIZE(object));
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i)
      add(PySequence_Fast_GET_ITEM(object, i), depth + 1);
  } else if (PyDict_CheckExact(object)) {
    addType(PyDict_GET_SIZE(object));
    for (const auto [key, item] : nb::borrow<nb::dict>(tree))
      addItem(key, item);
  } else if (PyDict_Check(object)) {
    // An OrderedDict keeps an order of its own.
    addType(PyDict_GET_SIZE(object));
    for (const nb::handle pair : tree.attr("items")())
      addItem(pair[0], pair[1]);
  } else if (!isTensor(tree) && !isNumpyArray(tree) && !PyNumber_Check(object) && !tree.is_none() &&
             nb::hasattr(tree.type(), "__dataclass_fields__")) {
    addType(0);
    for (const nb::handle field : nb::module_::import_("dataclasses").attr("fields")(tree))
      add(nb::getattr(tree, field.attr("name")), depth + 1);
  } else {
    addType(0);
    leaves.push_back({nb::borrow(tree)});
  }
}

const Arguments::Leaf &Arguments::asTensor(size_t index) {
  Leaf &leaf = leaves[index];
  if (!leaf.tensor.is_valid()) {
    leaf.tensor = isTensor(leaf.given) ? leaf.given : fromNumpy(leaf.given);
    leaf.view = viewOf(leaf.tensor);
  }
  return leaf;
}

nb::list Arguments::allLeaves() const {
  nb::list all;
  for (const Leaf &leaf : leaves)
    all.append(leaf.given);
  return all;
}

int64_t Arguments::rows() const {
  std::optional<int64_t> common;
  for (const Leaf &leaf : leaves) {
    int64_t rows = 0;
    if (const std::optional<View> view = viewOf(leaf.given); view && !view->shape.empty())
      rows = view->shape[0];
    else if (isNumpyArray(leaf.given) && nb::cast<int>(leaf.given.attr("ndim")) > 0)
      rows = static_cast<int64_t>(nb::len(leaf.given));
    else
      continue;
    if (common && rows != common)
      refuse(fmt::format("the data's arrays must have the same number of rows, but one has {} and "
                         "another {}",
                         *common, rows));
    common = rows;
  }
  if (common.value_or(0) == 0)
    refuse("the data has no rows");
  return *common;
}

} // namespace smallnn::python

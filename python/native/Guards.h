#ifndef SMALLNN_PYTHON_NATIVE_GUARDS_H
#define SMALLNN_PYTHON_NATIVE_GUARDS_H

#include "python/native/Torch.h"

#include <memory>

namespace smallnn::python {

/// A `Place` of smallnn/capture/interface.py, which must outlive it.
class Place {
public:
  explicit Place(nb::handle place);

  /// Gives `Missing` if the place is empty.
  [[nodiscard]] nb::object get() const;

private:
  nb::handle owner;
  nb::handle key;
  /// The owner, if that is a place too.
  std::unique_ptr<Place> outer;
  /// What a dict last gave, and its version then.
  mutable nb::handle latest;
  mutable uint64_t version = 0;
};

/// What must stay as it was for recorded code to hold. It reads the tables of smallnn/plan.py's
/// `Guards`, which must outlive it.
class Guards {
public:
  explicit Guards(nb::handle tables);

  [[nodiscard]] bool hold() const;

private:
  template <typename Subject, typename Expected>
  using Table = std::vector<std::pair<Subject, Expected>>;

  /// The guards that depend on nothing but one dict, or else those that have no such dict.
  struct Group {
    [[nodiscard]] bool holds() const;

    Table<Place, nb::handle> values;
    Table<nb::handle, size_t> lengths;
    /// A list's items, or a dict's keys and values in turn.
    Table<nb::handle, nb::handle> contents;
  };
  /// A dict, and its version when its group last held.
  struct Watch {
    PyObject *dict;
    uint64_t version = 0;
  };

  std::vector<Group> groups;
  mutable std::vector<Watch> watches;
  Table<nb::handle, nb::handle> types;
  Table<Place, bool> truths;
  Table<Place, TensorKind> tensors;
  Table<nb::handle, nb::handle> arrays;
  Table<nb::handle, nb::handle> calls;
};

} // namespace smallnn::python

#endif

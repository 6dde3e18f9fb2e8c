// Between the oracle's arrays and the element types of compiled code.
#ifndef SMALLNN_TEST_FUZZ_ELEMENTS_H
#define SMALLNN_TEST_FUZZ_ELEMENTS_H

#include "compiler/Reference/Evaluator.h"
#include "runtime/Support/Tensor.h"

#include <algorithm>

namespace smallnn::fuzz {

/// Calls `visit` with `data` as a pointer to elements, and the member of Array that holds those.
template <typename Visit>
void withElements(void *data, int32_t dtype, Visit visit) {
  if (dtype == SNN_F32)
    visit(static_cast<float *>(data), &reference::Array::reals);
  else if (dtype == SNN_F64)
    visit(static_cast<double *>(data), &reference::Array::reals);
  else if (dtype == SNN_I64)
    visit(static_cast<int64_t *>(data), &reference::Array::integers);
  else
    visit(static_cast<uint8_t *>(data), &reference::Array::integers);
}

inline void store(const reference::Array &array, int32_t dtype, void *data) {
  withElements(data, dtype, [&](auto *to, auto member) { std::ranges::copy(array.*member, to); });
}

inline reference::Array load(const void *data, int32_t dtype, runtime::Shape shape) {
  reference::Array array{{shape.begin(), shape.end()}};
  withElements(const_cast<void *>(data), dtype, [&](const auto *from, auto member) {
    (array.*member).assign(from, from + runtime::elementCount(shape));
  });
  return array;
}

inline reference::SlotKey keyOf(const snn_slot &slot) {
  return {static_cast<snn_role>(slot.role), slot.name};
}

} // namespace smallnn::fuzz

#endif

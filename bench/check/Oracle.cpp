// The float64 evaluator behind C functions, for oracle.py. Arrays are f64 or i64.
#include "compiler/Reference/Evaluator.h"
#include "runtime/Support/Tensor.h"

#include <algorithm>

using namespace smallnn;

namespace {

struct Oracle {
  reference::Evaluator evaluator;
  reference::Slots slots;
  std::string fault;
};

template <typename Element>
void assign(std::vector<Element> &elements, const snn_tensor &tensor) {
  const auto *first = static_cast<const Element *>(tensor.data);
  elements.assign(first, first + runtime::elementCount(tensor));
}

} // namespace

extern "C" {

SNN_API void *snn_oracle_create(const char *source) {
  return new Oracle{reference::Evaluator({source, "model.mlir"})};
}

SNN_API void snn_oracle_destroy(void *oracle) { delete static_cast<Oracle *>(oracle); }

SNN_API void snn_oracle_set(void *oracle, snn_role role, const snn_tensor *tensor) {
  reference::Array &array = static_cast<Oracle *>(oracle)->slots[{role, tensor->name}];
  array.shape.assign(tensor->shape, tensor->shape + tensor->rank);
  if (tensor->dtype == SNN_F64)
    assign(array.reals, *tensor);
  else
    assign(array.integers, *tensor);
}

/// The view lasts until the next call that sets or runs.
SNN_API void snn_oracle_get(void *oracle, snn_role role, const char *name, snn_tensor *tensor) {
  const reference::Array &array = static_cast<Oracle *>(oracle)->slots[{role, name}];
  *tensor = array.reals.empty() ? snn_tensor{name, array.integers.data(), SNN_I64}
                                : snn_tensor{name, array.reals.data(), SNN_F64};
  tensor->rank = static_cast<int32_t>(array.shape.size());
  std::ranges::copy(array.shape, tensor->shape);
}

/// Returns NULL, or what went wrong.
SNN_API const char *snn_oracle_run(void *oracle, snn_entry entry) {
  auto &[evaluator, slots, message] = *static_cast<Oracle *>(oracle);
  const std::optional<reference::Fault> fault = evaluator.run(entry, slots);
  return fault ? (message = fault->message).c_str() : nullptr;
}

} // extern "C"

#include "tools/smallnnc/Weights.h"

#include "runtime/Checkpoint/Checkpoint.h"
#include "runtime/Checkpoint/Safetensors.h"

namespace smallnn {

using namespace runtime;

static Array toArray(const Safetensors::Tensor &stored) {
  Array array{stored.shape};
  const size_t count = elementCount(Shape(stored.shape));
  if (stored.dtype == "BOOL") {
    for (const std::byte element : stored.data)
      array.integers.push_back(element != std::byte{0} ? 1 : 0);
  } else if (stored.dtype == "I64") {
    array.integers.resize(count);
    fromStored(stored, SNN_I64, array.integers.data());
  } else {
    array.reals.resize(count);
    fromStored(stored, SNN_F64, array.reals.data());
  }
  return array;
}

snn_status readWeights(const char *path, Weights &weights, snn_error *error) {
  Safetensors file;
  if (snn_status status = readSafetensors(path, file, error))
    return status;
  for (const auto &[name, stored] : file.tensors)
    if (!name.starts_with(kPrefix))
      weights[name] = toArray(stored);
  return SNN_OK;
}

} // namespace smallnn

// The safetensors format: a 64-bit length, a JSON header of that length, and the tensors' bytes.
// These functions may throw std::bad_alloc.
#ifndef SMALLNN_RUNTIME_CHECKPOINT_SAFETENSORS_H
#define SMALLNN_RUNTIME_CHECKPOINT_SAFETENSORS_H

#include "runtime/Support/File.h"

#include <map>
#include <string>
#include <vector>

namespace smallnn::runtime {

/// A file's contents. The tensors' data need not be aligned.
struct Safetensors {
  struct Tensor {
    /// As the format spells it, such as "BF16".
    std::string dtype;
    std::vector<int64_t> shape;
    Bytes data;
  };

  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
  /// What the tensors of a file that was read lie in. Others' data belongs to someone else.
  Buffer<std::byte> bytes;
};

snn_status readSafetensors(const char *path, Safetensors &contents, snn_error *error);
snn_status writeSafetensors(const char *path, const Safetensors &contents, snn_error *error);

/// A view of `tensor`.
Safetensors::Tensor toStored(const snn_tensor &tensor);

/// Copies `stored` into an array of its shape, converting from one float type to another.
/// Returns false if its type does not convert to `dtype`.
bool fromStored(const Safetensors::Tensor &stored, snn_dtype dtype, void *array);

} // namespace smallnn::runtime

#endif

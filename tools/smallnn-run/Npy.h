// NumPy's .npy format: a magic string, a header that is a Python dict, and the elements.
#ifndef SMALLNN_TOOLS_RUN_NPY_H
#define SMALLNN_TOOLS_RUN_NPY_H

#include "runtime/Support/File.h"

#include <vector>

namespace smallnn::run {

struct NpyHeader {
  /// 'b', 'i', 'u' or 'f', as NumPy has it.
  char kind = 0;
  size_t elementBytes = 0;
  bool bigEndian = false;
  bool fortranOrder = false;
  std::vector<int64_t> shape;
};

/// Leaves `file` at the first element, having checked that all the elements are there.
snn_status openNpy(const char *path, runtime::File &file, NpyHeader &header, snn_error *error);

snn_status writeNpy(const runtime::AtomicFile &file, const snn_tensor &tensor, snn_error *error);

} // namespace smallnn::run

#endif

#ifndef SMALLNN_RUNTIME_LIBRARY_H
#define SMALLNN_RUNTIME_LIBRARY_H

#include "runtime/Support/File.h"

#include <memory>

namespace smallnn::runtime {

/// A compiled model's code, loaded into this process.
class Library {
public:
  /// Copies `image`, and checks that this runtime and this CPU can run it.
  snn_status load(Bytes image, snn_error *error);

  [[nodiscard]] const snn_artifact &artifact() const { return *descriptor; }

private:
  struct Close {
    void operator()(void *handle) const;
  };

  std::unique_ptr<void, Close> handle;
  const snn_artifact *descriptor = nullptr;
};

} // namespace smallnn::runtime

#endif

#ifndef SMALLNN_RUNTIME_AUTO_GPUCODE_H
#define SMALLNN_RUNTIME_AUTO_GPUCODE_H

#include "runtime/Library.h"
#include "smallnn/auto.h"

namespace smallnn::runtime {

/// The CUDA form of a model for the CPU. Compiling it takes seconds, so that waits until it is
/// needed.
class GpuCode {
public:
  /// Looks for a GPU, but creates no context. `hooks` must outlive this.
  GpuCode(const snn_artifact &onCpu, const snn_auto_hooks &hooks);

  /// Why there is no code, or null if there is or may be some.
  [[nodiscard]] const char *obstacle() const { return isBarred ? cause.message : nullptr; }
  /// Both are 0 without a GPU.
  [[nodiscard]] int architecture() const { return gpuArchitecture; }
  [[nodiscard]] int multiprocessors() const { return gpuMultiprocessors; }
  /// Whether the host cannot read this address.
  [[nodiscard]] bool isOnDevice(const void *data) const;

  /// Compiles once. It may succeed and leave an obstacle.
  snn_status compile(snn_error *error);
  /// Makes this the obstacle from now on.
  void bar(const snn_error &reason) {
    cause = reason;
    isBarred = true;
  }
  /// Its slots are those of the CPU's artifact, so both back ends can share one `Slots`.
  [[nodiscard]] const snn_artifact &artifact() const { return described; }

private:
  snn_status findGpu(snn_error *error);
  snn_status load(Bytes image, snn_error *error);

  const snn_artifact &onCpu;
  const snn_auto_hooks &hooks;
  int gpuArchitecture = 0;
  int gpuMultiprocessors = 0;
  bool isBarred = false;
  snn_error cause{};
  Library library;
  snn_artifact described{};
};

} // namespace smallnn::runtime

#endif

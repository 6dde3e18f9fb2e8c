#ifndef SMALLNN_RUNTIME_CUDA_KERNELS_H
#define SMALLNN_RUNTIME_CUDA_KERNELS_H

#include "runtime/Cuda/Gpu.h"
#include "runtime/Cuda/Team.h"
#include "runtime/Support/Buffer.h"
#include "smallnn/launch.h"

namespace smallnn::runtime::cuda {

/// An artifact's cubin, loaded on a device.
class Kernels {
public:
  Kernels(const Gpu &gpu, const snn_artifact &artifact) : gpu(gpu), artifact(artifact) {}
  Kernels(const Kernels &) = delete;
  Kernels &operator=(const Kernels &) = delete;
  ~Kernels() { gpu.release(driver().moduleUnload, module); }

  /// Checks that the device can run every schedule, and asks all that a launch needs to know.
  snn_status load(snn_error *error);

  [[nodiscard]] Capacity capacity(int32_t schedule) const { return loaded[schedule].capacity; }

  /// Queues the schedule that `arguments` names. The driver copies both it and `slots`.
  snn_status launch(Team team, snn_launch &arguments, Address *slots, snn_error *error) const;

private:
  struct Limits;
  struct Loaded {
    Function function;
    Capacity capacity;
  };

  snn_status queryLimits(Limits &limits, snn_error *error) const;
  snn_status loadModule(const Limits &limits, snn_error *error);
  snn_status loadFunction(int32_t schedule, const Limits &limits, snn_error *error);
  snn_status measureCapacity(int32_t schedule, const Limits &limits, snn_error *error);

  const Gpu &gpu;
  const snn_artifact &artifact;
  Module module = nullptr;
  /// One for each schedule.
  Buffer<Loaded> loaded;
};

} // namespace smallnn::runtime::cuda

#endif

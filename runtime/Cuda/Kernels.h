#ifndef SMALLNN_RUNTIME_CUDA_KERNELS_H
#define SMALLNN_RUNTIME_CUDA_KERNELS_H

#include "runtime/Cuda/Gpu.h"
#include "runtime/Cuda/Team.h"
#include "runtime/Support/Buffer.h"
#include "smallnn/launch.h"

namespace smallnn::runtime::cuda {

/// An artifact's cubin, loaded in a context that it keeps alive.
class Kernels {
public:
  explicit Kernels(const snn_artifact &artifact) : artifact(artifact) {}
  Kernels(const Kernels &) = delete;
  Kernels &operator=(const Kernels &) = delete;
  ~Kernels() { gpu.release(driver().moduleUnload, module); }

  /// Takes a context as a Gpu does, checks that its device can run every schedule, and asks all
  /// that a launch needs to know.
  snn_status load(snn_error *error);

  [[nodiscard]] const Gpu &home() const { return gpu; }
  [[nodiscard]] Capacity capacity(int32_t schedule) const { return loaded[schedule].capacity; }

  /// Queues the schedule that `arguments` names. The driver copies both it and `slots`.
  snn_status launch(Team team, snn_launch &arguments, Address *slots, Stream stream,
                    snn_error *error) const;
  /// Queues SNN_ENTRY_ENSEMBLE for these members. `arrays` are its first three arguments.
  snn_status launchMembers(std::span<const snn_launch> members, std::array<Address, 3> arrays,
                           int32_t stretchCount, Stream stream, snn_error *error) const;

private:
  struct Limits;
  struct Loaded {
    Function function;
    Capacity capacity;
  };

  snn_status loadInContext(snn_error *error);
  snn_status queryLimits(Limits &limits, snn_error *error) const;
  snn_status loadModule(const Limits &limits, snn_error *error);
  snn_status loadFunction(int32_t schedule, const Limits &limits, snn_error *error);
  snn_status measureCapacity(int32_t schedule, const Limits &limits, snn_error *error);

  Gpu gpu{nullptr};
  const snn_artifact &artifact;
  Module module = nullptr;
  /// One for each schedule.
  Buffer<Loaded> loaded;
};

} // namespace smallnn::runtime::cuda

#endif

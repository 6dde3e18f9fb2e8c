#ifndef SMALLNN_RUNTIME_CUDA_GPU_H
#define SMALLNN_RUNTIME_CUDA_GPU_H

#include "runtime/Cuda/Driver.h"

namespace smallnn::runtime::cuda {

/// A model's context and stream. But for `open`, `within` and `release`, whatever uses the driver,
/// here and in the classes that take a Gpu, must be called from `within`.
class Gpu {
public:
  explicit Gpu(void *stream) : queue(static_cast<Stream>(stream)) {}
  Gpu(const Gpu &) = delete;
  Gpu &operator=(const Gpu &) = delete;
  ~Gpu();

  /// Takes the thread's current context, or else the first device's primary one.
  snn_status open(snn_error *error);
  /// Takes the context of `owner`, which must outlive this.
  void join(const Gpu &owner) {
    ordinal = owner.ordinal;
    context = owner.context;
  }

  /// Calls `body` with the context current, and then leaves the thread as it was.
  template <typename Body>
  snn_status within(snn_error *error, Body body) const {
    bool pushed = false;
    if (snn_status status = enter(pushed, error))
      return status;
    const snn_status status = body();
    if (Context popped = nullptr; pushed)
      driver().ctxPopCurrent.unchecked(&popped);
    return status;
  }

  /// Frees something, if there is something, once no queued work can use it. If the context is
  /// broken or is a parent process's, there is nothing to be done.
  template <typename Handle>
  void release(const EntryPoint<Result(Handle)> &free, Handle handle) const {
    if (handle)
      within(nullptr, [&] {
        wait(nullptr);
        return free(handle, nullptr);
      });
  }

  [[nodiscard]] Device device() const { return ordinal; }
  [[nodiscard]] Stream stream() const { return queue; }
  snn_status setStream(Stream next, snn_error *error);
  snn_status wait(snn_error *error) const { return driver().streamSynchronize(queue, error); }

  /// Once these return, the host's memory is no longer in use. Uploading a scalar does not wait.
  snn_status upload(Address to, const void *from, size_t bytes, snn_error *error) const;
  snn_status download(void *to, Address from, size_t bytes, snn_error *error) const;

  /// Whether kernels can read a tensor of the caller's where it lies. Memory of another device
  /// is an error.
  snn_status holds(snn_role role, const snn_tensor &tensor, bool &isHeld, snn_error *error) const;

private:
  snn_status enter(bool &pushed, snn_error *error) const;

  Device ordinal = 0;
  Context context = nullptr;
  bool isRetained = false;
  Stream queue;
  /// Orders a new stream after the old one.
  Event handover = nullptr;
};

/// A block of the device's memory.
class DeviceBuffer {
public:
  explicit DeviceBuffer(const Gpu &gpu) : gpu(gpu) {}
  DeviceBuffer(const DeviceBuffer &) = delete;
  DeviceBuffer &operator=(const DeviceBuffer &) = delete;
  ~DeviceBuffer() { gpu.release(driver().memFree, base); }

  /// Allocates only to pass the largest size so far, and then loses the contents. A failure leaves
  /// the buffer empty.
  snn_status reserve(size_t bytes, snn_error *error);
  /// Queues the zeroing of all of it.
  snn_status clear(snn_error *error) const;

  [[nodiscard]] Address address() const { return base; }
  [[nodiscard]] bool contains(const void *data) const {
    return reinterpret_cast<Address>(data) - base < capacity;
  }

private:
  const Gpu &gpu;
  Address base = 0;
  size_t capacity = 0;
};

template <typename T = void>
T *toPointer(Address address) {
  return reinterpret_cast<T *>(address); // NOLINT(performance-no-int-to-ptr)
}

} // namespace smallnn::runtime::cuda

#endif

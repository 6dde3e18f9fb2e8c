#ifndef SMALLNN_RUNTIME_CUDA_CUDABACKEND_H
#define SMALLNN_RUNTIME_CUDA_CUDABACKEND_H

#include "runtime/Backend.h"
#include "runtime/Cuda/DeviceSlots.h"
#include "runtime/Cuda/Kernels.h"
#include "runtime/Support/Shared.h"

namespace smallnn::runtime::cuda {

/// Keeps the slots on a device, and runs each stretch as one launch.
class CudaBackend final : public Backend {
public:
  CudaBackend(const snn_artifact &artifact, const Slots &host, const snn_model_options &options);
  ~CudaBackend() override;

  /// It shares the kernels of `sibling`, unless that is null.
  snn_status open(const CudaBackend *sibling, snn_error *error);

  [[nodiscard]] double stepNs() const override { return plans[entry].stepNs; }
  [[nodiscard]] snn_run_info runInfo() const override { return info; }

  snn_status fetch(const snn_slot &slot, snn_error *error) override;
  snn_status store(const snn_slot &slot, snn_error *error) override;
  snn_status bringToHost(snn_role role, snn_tensor &tensor, Buffer<std::byte> &copy,
                         snn_error *error) override;
  snn_status upload(std::span<snn_tensor> inputs, snn_error *error) override;
  snn_status locateLoan(const snn_slot &slot, const snn_tensor &tensor, Loan &loan,
                        snn_error *error) override;
  void noteLoan(const snn_slot &slot) override { slots.point(slot); }
  [[nodiscard]] const void *deviceData(const snn_slot &slot) const override;
  snn_status setStream(void *stream, snn_error *error) override;

  // For a launch that several models share.
  [[nodiscard]] const Gpu &device() const { return gpu; }
  [[nodiscard]] const Kernels &kernels() const { return *code; }
  /// Of a slot that is neither an input nor an output.
  [[nodiscard]] Address addressOf(const snn_slot &slot) const { return slots[slot]; }
  /// These copy what the prepared call uses and the caller has lent on the host.
  snn_status uploadMirrored(snn_error *error);
  snn_status downloadMirrored(snn_error *error);

private:
  struct Plan {
    int64_t batchRows = 0;
    int64_t time = 0;
    int64_t tape = 0;
    int32_t schedule = 0;
    Team team;
    size_t workspaceBytes = 0;
    double stepNs = 0;
  };

  /// What a launch leaves behind.
  struct alignas(SNN_DEVICE_ALIGNMENT) Receipt {
    double lossSum;
    snn_launch_result result;
  };

  snn_status choosePlan(snn_entry entry, const Batching &batching, snn_error *error) override;
  snn_status execute(std::span<Stretch> stretches, Results results, snn_error *error) override;
  snn_status allocate(snn_error *error);
  snn_status makePlan(snn_error *error);
  snn_status bind(bool &isUploading, snn_error *error);
  /// Whether the prepared call uses the slot, and the caller's array for it is on the host.
  [[nodiscard]] bool isMirrored(const snn_slot &slot) const;
  snn_status launch(const Stretch &stretch, Address receipt, snn_error *error);
  snn_status launchAndWait(std::span<Stretch> stretches, snn_error *error);
  snn_status readReceipts(std::span<Stretch> stretches, snn_error *error);
  snn_status download(const snn_slot &slot, snn_error *error);

  const snn_artifact &artifact;
  const Slots &host;
  const snn_slot *lossSlot;
  int32_t wantedBlocks;

  // First, so that the context outlives what is in it.
  Shared<Kernels> code;
  Gpu gpu;
  DeviceSlots slots;
  /// The copies that `upload` gave out.
  Uploads uploads;
  DeviceBuffer workspace;
  DeviceBuffer teamState;
  /// kMaxStretches of them, in mapped host memory. No launch that uses one outlasts its `run`.
  Receipt *receipts = nullptr;
  Address mappedReceipts = 0;
  /// For launches that nobody waits for, which must not disturb the others' receipts.
  DeviceBuffer unreadReceipt;

  /// The latest for each entry.
  std::array<Plan, SNN_ENTRY_PREDICT + 1> plans;
  snn_entry entry = SNN_ENTRY_INITIALIZE;
  /// Whether the prepared call has its memory and its inputs on the device.
  bool isBound = false;
  snn_run_info info{};
};

} // namespace smallnn::runtime::cuda

#endif

#ifndef SMALLNN_RUNTIME_AUTO_AUTOBACKEND_H
#define SMALLNN_RUNTIME_AUTO_AUTOBACKEND_H

#include "runtime/Auto/Choices.h"
#include "runtime/Cpu/CpuBackend.h"

namespace smallnn::runtime {

/// Runs each call where its kind was found to be fastest. A slot stays where it was last used,
/// and moves when a call on the other device needs it.
class AutoBackend final : public Backend {
public:
  /// `artifact` is for the CPU. It and `slots` must outlive the result.
  static snn_status create(const snn_artifact &artifact, const Slots &slots,
                           const snn_model_options &options, const snn_auto_hooks &hooks,
                           std::unique_ptr<Backend> &backend, snn_error *error);
  ~AutoBackend() override;

  [[nodiscard]] double stepNs() const override { return chosen->stepNs(); }
  [[nodiscard]] snn_run_info runInfo() const override;
  [[nodiscard]] const snn_choice *choice(size_t index) const override { return choices.at(index); }

  snn_status fetch(const snn_slot &slot, snn_error *error) override;
  snn_status store(const snn_slot &slot, snn_error *error) override;
  snn_status bringToHost(snn_role role, snn_tensor &tensor, Buffer<std::byte> &copy,
                         snn_error *error) override;
  snn_status locateLoan(const snn_slot &slot, const snn_tensor &tensor, Loan &loan,
                        snn_error *error) override;
  void noteLoan(const snn_slot &slot) override;
  [[nodiscard]] const void *deviceData(const snn_slot &slot) const override;
  snn_status setStream(void *stream, snn_error *error) override;

private:
  AutoBackend(const snn_artifact &artifact, const Slots &slots, const snn_model_options &options,
              const snn_auto_hooks &given);

  snn_status choosePlan(snn_entry entry, const Batching &batching, snn_error *error) override;
  snn_status execute(std::span<Stretch> stretches, Results results, snn_error *error) override;
  [[nodiscard]] Arrays locateArrays();
  /// Gives the workers, or 0 for the GPU.
  snn_status decide(const Occasion &occasion, int32_t &workers, snn_error *error);
  snn_status openGpu(snn_error *error);
  /// Brings the prepared call's slots to the chosen device.
  snn_status gather(snn_error *error);
  [[nodiscard]] bool isOnGpu(const snn_slot &slot) const;

  const snn_artifact &artifact;
  const Slots &slots;
  snn_model_options options;
  snn_auto_hooks hooks;
  int32_t threads;
  GpuCode code;
  Choices choices;

  CpuBackend cpu;
  /// Null until a call needs it.
  std::unique_ptr<Backend> gpu;
  snn_entry entry = SNN_ENTRY_INITIALIZE;
  Backend *chosen = &cpu;
  /// The one that ran last.
  Backend *latest = nullptr;
  /// For each slot, whether the model's own array on the GPU is the one that counts.
  Buffer<bool> wasLeftOnGpu;
  /// For each entry, what its loans alone say, unless one has changed since.
  std::array<std::optional<Arrays>, SNN_ENTRY_PREDICT + 1> loans;
};

} // namespace smallnn::runtime

#endif

#ifndef SMALLNN_RUNTIME_SLOTS_H
#define SMALLNN_RUNTIME_SLOTS_H

#include "runtime/Support/Buffer.h"
#include "runtime/Support/Tensor.h"

namespace smallnn::runtime {

/// The values of SNN_ROWS and SNN_TIME in one call. They are 1 where no input has them.
struct Extents {
  int64_t rows = 1;
  int64_t time = 1;

  bool operator==(const Extents &) const = default;
};

/// A slot's name, type and shape in a call, with no data.
snn_tensor describeSlot(const snn_slot &slot, Extents extents);

constexpr bool isOutput(const snn_slot &slot) { return slot.role == SNN_ROLE_OUTPUT; }
/// Whether the model owns the slot's memory, and that has one size for all calls.
constexpr bool isFixed(const snn_slot &slot) {
  return slot.role != SNN_ROLE_INPUT && !isOutput(slot);
}

/// A pointer for each slot, and the host's memory behind it. Inputs stay where the caller has them.
class Slots {
public:
  /// Allocates every slot but the inputs and outputs.
  snn_status allocate(const snn_artifact &described, snn_error *error);

  /// Checks the inputs that `entry` uses, and points the table at them.
  snn_status bindInputs(snn_entry entry, std::span<const snn_tensor> inputs, Extents &extents,
                        snn_error *error);

  snn_status allocateOutputs(Extents extents, snn_error *error);

  /// Checks that a parameter, state or hyperparameter may take these values.
  snn_status checkValues(const snn_slot &slot, const snn_tensor &tensor, snn_error *error) const;

  [[nodiscard]] size_t indexOf(const snn_slot &slot) const { return &slot - firstSlot; }
  [[nodiscard]] std::span<const snn_slot *const> inputs() const { return inputSlots; }
  /// The first slot with this role, or null.
  [[nodiscard]] const snn_slot *withRole(snn_role role) const;

  [[nodiscard]] void *const *table() const { return pointers.data(); }
  [[nodiscard]] void *data(const snn_slot &slot) const { return pointers[indexOf(slot)]; }
  /// Any slot but an input.
  [[nodiscard]] snn_tensor view(const snn_slot &slot) const;

private:
  static constexpr Extents kNoOutputs = {0, 0};

  template <typename Predicate>
  snn_status place(Predicate isPlaced, Buffer<std::byte> &block, snn_error *error);

  const snn_artifact *artifact = nullptr;
  const snn_slot *firstSlot = nullptr;
  Buffer<void *> pointers;
  /// The inputs' slots, so that a step need not search the others.
  Buffer<const snn_slot *> inputSlots;
  Buffer<std::byte> fixedBlock;
  Buffer<std::byte> outputBlock;
  Extents outputExtents = kNoOutputs;
};

/// Checks a tensor's type and shape against a slot.
snn_status checkTensor(const snn_slot &slot, const snn_tensor &tensor, snn_error *error);

} // namespace smallnn::runtime

#endif

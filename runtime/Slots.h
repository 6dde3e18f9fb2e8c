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

/// Whether calls read what the slot held before them, inputs aside.
constexpr bool isCarried(const snn_slot &slot) {
  return isFixed(slot) && slot.role != SNN_ROLE_GRADIENT && slot.role != SNN_ROLE_LOSS_SUM;
}

constexpr bool isLendable(const snn_slot &slot) {
  return slot.role != SNN_ROLE_INPUT && slot.role != SNN_ROLE_HYPERPARAMETER &&
         slot.role != SNN_ROLE_SEED && slot.role != SNN_ROLE_LOSS_SUM;
}

/// An array of the caller's that stands in for the model's own.
struct Loan {
  /// Null if there is no loan.
  void *data = nullptr;
  /// 0 for an extent that the slot does not have.
  Extents extents = {0, 0};
  bool isOnDevice = false;

  [[nodiscard]] bool isOnHost() const { return data && !isOnDevice; }
};

/// Checks a tensor as `checkTensor` does, and takes its data and its extents.
snn_status describeLoan(const snn_slot &slot, const snn_tensor &tensor, Loan &loan,
                        snn_error *error);

/// A pointer for each slot, and the host's memory behind it. Inputs stay where the caller has them.
class Slots {
public:
  /// Allocates every slot but the inputs and outputs.
  snn_status allocate(const snn_artifact &described, snn_error *error);

  /// Checks the inputs that `entry` uses, and points the table at them.
  snn_status bindInputs(snn_entry entry, std::span<const snn_tensor> inputs, Extents &extents,
                        snn_error *error);

  [[nodiscard]] bool hasOutputs(snn_entry entry) const {
    return ((entriesWithOutputs >> entry) & 1) != 0;
  }
  /// Makes room for the outputs, and checks those that are lent.
  snn_status allocateOutputs(snn_entry entry, Extents extents, snn_error *error);

  void lend(const snn_slot &slot, Loan loan);
  [[nodiscard]] const Loan &loan(const snn_slot &slot) const { return loans[indexOf(slot)]; }

  /// Checks that a parameter, state or hyperparameter may take these values.
  snn_status checkValues(const snn_slot &slot, const snn_tensor &tensor, snn_error *error) const;

  [[nodiscard]] size_t indexOf(const snn_slot &slot) const { return &slot - firstSlot; }
  [[nodiscard]] std::span<const snn_slot *const> inputs() const { return inputSlots; }
  [[nodiscard]] std::span<const snn_slot *const> outputs() const { return outputSlots; }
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

  snn_status list(snn_role role, Buffer<const snn_slot *> &found, snn_error *error) const;
  void point(size_t index);

  const snn_artifact *artifact = nullptr;
  const snn_slot *firstSlot = nullptr;
  Buffer<void *> pointers;
  Buffer<void *> owned;
  Buffer<Loan> loans;
  /// So that a step need not search the other slots.
  Buffer<const snn_slot *> inputSlots;
  Buffer<const snn_slot *> outputSlots;
  uint32_t entriesWithOutputs = 0;
  Buffer<std::byte> fixedBlock;
  Buffer<std::byte> outputBlock;
  Extents outputExtents = kNoOutputs;
};

/// Checks a tensor's type and shape against a slot.
snn_status checkTensor(const snn_slot &slot, const snn_tensor &tensor, snn_error *error);

} // namespace smallnn::runtime

#endif

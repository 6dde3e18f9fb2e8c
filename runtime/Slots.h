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

/// The table of pointers that compiled code takes, and the memory behind it. Everything else
/// reaches a slot's data through this table, wherever the data lives.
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

  [[nodiscard]] void *const *table() const { return pointers.data(); }
  [[nodiscard]] void *data(const snn_slot &slot) const { return pointers[indexOf(slot)]; }
  /// Any slot but an input.
  [[nodiscard]] snn_tensor view(const snn_slot &slot) const;

private:
  static constexpr Extents kNoOutputs = {0, 0};

  [[nodiscard]] size_t indexOf(const snn_slot &slot) const { return &slot - artifact->slots; }
  template <typename Predicate>
  snn_status place(Predicate isPlaced, Buffer<std::byte> &block, snn_error *error);

  const snn_artifact *artifact = nullptr;
  Buffer<void *> pointers;
  /// The inputs' slots, so that a step need not search the others.
  Buffer<const snn_slot *> inputSlots;
  Buffer<std::byte> fixedBlock;
  Buffer<std::byte> outputBlock;
  Extents outputExtents = kNoOutputs;
};

/// Checks a tensor's type and shape against a slot with no run-time extents.
snn_status checkTensor(const snn_slot &slot, const snn_tensor &tensor, snn_error *error);

} // namespace smallnn::runtime

#endif

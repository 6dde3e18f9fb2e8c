#ifndef SMALLNN_PYTHON_NATIVE_CODE_H
#define SMALLNN_PYTHON_NATIVE_CODE_H

#include "python/native/Torch.h"
#include "smallnn/smallnn.hpp"

#include <mutex>
#include <thread>

namespace smallnn::python {

template <typename T>
T must(Result<T> result) {
  if (!result)
    refuse(result.error().message);
  return *std::move(result);
}

/// Loaded machine code, which the recordings with the same text share. It remembers what its slots
/// hold, so that a call passes on only what has changed.
class Code {
public:
  Code(const nb::bytes &image, int32_t threads);
  /// Shares the machine code of `original`, and nothing else.
  Code(const Code &original, int32_t threads);

  /// Locks the code for a call. A thread that has to wait lets go of the GIL, and gets false.
  bool lockAtOnce();
  void unlock();

  /// A slot by its index; null for None.
  [[nodiscard]] const snn_slot *slot(nb::handle index) const;
  /// The role, the name and the mask of entries of each slot.
  [[nodiscard]] nb::list describeSlots() const;

  /// `hooks` is a smallnn.auto.Hooks.
  void makeAuto(nb::handle hooks);
  /// Whether each choice is the GPU, and its explanation. The latest call's comes first.
  [[nodiscard]] nb::list describeChoices();

  /// Makes a parameter or state slot use the memory of a tensor, and keeps that alive.
  void lend(const snn_slot &slot, nb::handle tensor, const View &view);
  /// Sets a hyperparameter or a counter.
  void set(const snn_slot &slot, double value);
  /// Notes what a run has left in a counter.
  void assume(const snn_slot &slot, double value) { held(slot).value = value; }

  Model model;
  /// Whose tensors all slots were last lent, unless some were copies.
  const void *lender = nullptr;

private:
  struct Held {
    const void *data = nullptr;
    /// An alias, since other threads may replace the tensor's memory during a call.
    nb::object owner;
    std::optional<double> value;
  };

  Held &held(const snn_slot &slot) { return holdings[&slot - slots.data()]; }

  std::span<const snn_slot> slots;
  std::vector<Held> holdings;
  std::mutex mutex;
  /// The GIL guards these.
  std::thread::id caller;
  int callerGeneration = 0;
};

/// The array at `data`, with the slot's name and type and with these extents.
snn_tensor describe(const snn_slot &slot, const void *data, std::span<const int64_t> extents);

} // namespace smallnn::python

#endif

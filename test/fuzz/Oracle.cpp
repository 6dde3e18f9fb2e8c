#include "runtime/Support/Tensor.h"
#include "test/fuzz/Runner.h"

#include <algorithm>

namespace smallnn::fuzz {
namespace {

using reference::SlotInfo;

enum class Toward : uint8_t { Batch, Whole };

/// Copies `rows` of `whole` to `batch`, or back. Both have their full size already.
void copyRows(const SlotInfo &slot, std::span<const int64_t> rows, Toward toward, Array &batch,
              Array &whole) {
  const size_t axis = std::ranges::find(slot.shape, SNN_ROWS) - slot.shape.begin();
  const size_t inner =
      runtime::elementCount(std::span<const int64_t>(whole.shape).subspan(axis + 1));
  auto copy = [&](auto &part, auto &all) {
    for (size_t i = 0; i < part.size(); ++i) {
      const size_t outer = i / inner / rows.size();
      const size_t row = rows[i / inner % rows.size()];
      auto &element = all[(outer * whole.shape[axis] + row) * inner + i % inner];
      if (toward == Toward::Batch)
        part[i] = element;
      else
        element = part[i];
    }
  };
  copy(batch.reals, whole.reals);
  copy(batch.integers, whole.integers);
}

Array zeros(const SlotInfo &slot, const Call &call) {
  Array array{call.resolve(slot.shape)};
  const size_t count = runtime::elementCount(array.shape);
  if (slot.dtype == SNN_F32 || slot.dtype == SNN_F64)
    array.reals.resize(count);
  else
    array.integers.resize(count);
  return array;
}

class Oracle : public Runner {
public:
  explicit Oracle(const reference::Evaluator &evaluator) : evaluator(evaluator) {}

  std::string name() const override { return "the oracle"; }

  Result<Slots> run(const Call &call, Slots slots) override {
    const std::vector<int64_t> order = call.order();
    Slots wholes;
    for (const SlotInfo &slot : withRows(SNN_ROLE_INPUT, slots))
      wholes[slot.key] = slots[slot.key];

    for (int64_t first = 0; first < call.rows; first += call.batchRows) {
      Call step = call;
      step.rows = std::min(call.batchRows, call.rows - first);
      const std::span<const int64_t> rows = std::span(order).subspan(first, step.rows);
      for (const SlotInfo &slot : withRows(SNN_ROLE_INPUT, slots))
        copyRows(slot, rows, Toward::Batch, slots[slot.key] = zeros(slot, step), wholes[slot.key]);
      if (const std::optional<reference::Fault> fault = evaluator.run(call.entry, slots))
        return Error{SNN_BAD_DATA, fault->message};
      for (const SlotInfo &slot : withRows(SNN_ROLE_OUTPUT, slots))
        copyRows(slot, rows, Toward::Whole, slots[slot.key],
                 wholes.try_emplace(slot.key, zeros(slot, call)).first->second);
    }
    wholes.merge(slots);
    return wholes;
  }

private:
  std::vector<SlotInfo> withRows(snn_role role, const Slots &present) const {
    std::vector<SlotInfo> found = evaluator.slots();
    std::erase_if(found, [&](const SlotInfo &slot) {
      return slot.key.first != role || !present.contains(slot.key) ||
             std::ranges::count(slot.shape, SNN_ROWS) == 0;
    });
    return found;
  }

  const reference::Evaluator &evaluator;
};

} // namespace

std::unique_ptr<Runner> createOracle(const reference::Evaluator &evaluator) {
  return std::make_unique<Oracle>(evaluator);
}

} // namespace smallnn::fuzz

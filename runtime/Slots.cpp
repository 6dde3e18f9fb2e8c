#include "runtime/Slots.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>

namespace smallnn::runtime {
namespace {

/// Hands out offsets in a block. Addresses that are equal modulo a page share a set of the L1
/// cache, and an update walks a weight and its moments in step, so large arrays of about one size
/// start at different places in a page.
class Layout {
public:
  size_t add(size_t bytes) {
    size_t offset = (end + kCacheLineBytes - 1) & -kCacheLineBytes;
    if (bytes >= kPageBytes) {
      const size_t wanted = arraysOfSize[std::bit_width(bytes)]++ * kStaggerBytes;
      offset += (wanted - offset) % kPageBytes;
    }
    end = offset + bytes;
    return offset;
  }
  [[nodiscard]] size_t bytes() const { return end; }

private:
  static constexpr size_t kPageBytes = 4096;
  /// An odd number of lines reaches every set before it repeats.
  static constexpr size_t kStaggerBytes = 23 * kCacheLineBytes;

  std::array<uint32_t, 64> arraysOfSize{};
  size_t end = 0;
};

/// A run-time extent, which the first input that has it decides.
struct Extent {
  int64_t value = 1;
  const char *decidedBy = nullptr;
};

[[gnu::always_inline]] inline snn_status unify(Extent &extent, const char *input, int64_t value,
                                               const char *unit, snn_error *error) {
  if (value < 1)
    return fail(error, SNN_BAD_ARGUMENT, "input '{}' has {} {}; it needs at least 1", input, value,
                unit);
  if (extent.decidedBy && extent.value != value)
    return fail(error, SNN_BAD_ARGUMENT, "input '{}' has {} {}, but input '{}' has {}", input,
                value, unit, extent.decidedBy, extent.value);
  extent = {value, input};
  return SNN_OK;
}

[[gnu::always_inline]] inline snn_status match(const snn_slot &slot, const snn_tensor &tensor,
                                               Extent &rows, Extent &time, snn_error *error) {
  if (tensor.rank < 0 || tensor.rank > SNN_MAX_RANK)
    return fail(error, SNN_BAD_ARGUMENT, "{} '{}' has rank {}, but the model takes {}",
                roleName(slot.role), slot.name, tensor.rank, Shape(slot));
  bool fits = tensor.dtype == slot.dtype && tensor.rank == slot.rank;
  for (int32_t axis = 0; fits && axis < slot.rank; ++axis) {
    const int64_t extent = tensor.shape[axis];
    if (slot.shape[axis] == SNN_ROWS) {
      if (snn_status status = unify(rows, slot.name, extent, "rows", error))
        return status;
    } else if (slot.shape[axis] == SNN_TIME) {
      if (snn_status status = unify(time, slot.name, extent, "time steps", error))
        return status;
    } else {
      fits = extent == slot.shape[axis];
    }
  }
  if (!fits)
    return fail(error, SNN_BAD_ARGUMENT, "{} '{}' is {}{}, but the model takes {}{}",
                roleName(slot.role), slot.name, dtypeName(tensor.dtype), Shape(tensor),
                dtypeName(slot.dtype), Shape(slot));
  if (!tensor.data)
    return fail(error, SNN_BAD_ARGUMENT, "the data of {} '{}' is NULL", roleName(slot.role),
                slot.name);
  if ((reinterpret_cast<uintptr_t>(tensor.data) & (elementBytes(slot.dtype) - 1)) != 0)
    return fail(error, SNN_BAD_ARGUMENT, "the data of {} '{}' is not aligned to {} bytes",
                roleName(slot.role), slot.name, elementBytes(slot.dtype));
  return SNN_OK;
}

/// The optimizers' hyperparameters lie in [0, limit).
struct Range {
  std::string_view name;
  double limit = INFINITY;

  [[nodiscard]] bool contains(double value) const { return value >= 0 && value < limit; }
};
constexpr auto kRanges = std::to_array<Range>({{"lr"},
                                               {"eps"},
                                               {"weight_decay"},
                                               {"momentum"},
                                               {"alpha"},
                                               {"clip_norm"},
                                               {"clip_value"},
                                               {"beta1", 1},
                                               {"beta2", 1}});

snn_status checkHyperparameter(std::string_view name, double present, double value,
                               snn_error *error) {
  if (!std::isfinite(value))
    return fail(error, SNN_BAD_ARGUMENT, "hyperparameter '{}' must be finite, but is {}", name,
                value);
  // A model whose value is outside the range means something else by the name.
  const auto *range = std::ranges::find(kRanges, name, &Range::name);
  if (range == kRanges.end() || !range->contains(present) || range->contains(value))
    return SNN_OK;
  if (value < 0)
    return fail(error, SNN_BAD_ARGUMENT, "hyperparameter '{}' must be at least 0, but is {}", name,
                value);
  return fail(error, SNN_BAD_ARGUMENT, "hyperparameter '{}' must be below {}, but is {}", name,
              range->limit, value);
}

} // namespace

template <typename Predicate>
snn_status Slots::place(Predicate isPlaced, Buffer<std::byte> &block, snn_error *error) {
  Layout measured;
  for (const snn_slot &slot : slotsOf(*artifact)) {
    if (!isPlaced(slot))
      continue;
    const snn_tensor tensor = view(slot);
    const std::optional<size_t> bytes = checkedBytes(tensor, elementBytes(slot.dtype));
    if (!bytes)
      return fail(error, SNN_NO_MEMORY, "{} '{}' is too large: {}", roleName(slot.role), slot.name,
                  Shape(tensor));
    measured.add(*bytes);
  }
  if (snn_status status = block.resize(measured.bytes(), error))
    return status;
  Layout layout;
  for (const snn_slot &slot : slotsOf(*artifact)) {
    if (!isPlaced(slot))
      continue;
    owned[indexOf(slot)] = block.data() + layout.add(tensorBytes(view(slot)));
    point(indexOf(slot));
  }
  return SNN_OK;
}

void Slots::point(size_t index) {
  pointers[index] = loans[index].isOnHost() ? loans[index].data : owned[index];
}

void Slots::lend(const snn_slot &slot, Loan loan) {
  loans[indexOf(slot)] = loan;
  point(indexOf(slot));
}

snn_status Slots::list(snn_role role, Buffer<const snn_slot *> &found, snn_error *error) const {
  if (snn_status status =
          found.resize(std::ranges::count(slotsOf(*artifact), role, &snn_slot::role), error))
    return status;
  const snn_slot **next = found.begin();
  for (const snn_slot &slot : slotsOf(*artifact))
    if (slot.role == role)
      *next++ = &slot;
  return SNN_OK;
}

snn_status Slots::allocate(const snn_artifact &described, snn_error *error) {
  artifact = &described;
  firstSlot = described.slots;
  for (const snn_status status :
       {pointers.resize(artifact->slot_count, error), owned.resize(artifact->slot_count, error),
        loans.resize(artifact->slot_count, error), list(SNN_ROLE_INPUT, inputSlots, error),
        list(SNN_ROLE_OUTPUT, outputSlots, error)})
    if (status != SNN_OK)
      return status;
  for (const snn_slot *slot : outputSlots)
    entriesWithOutputs |= slot->entries;
  return place(isFixed, fixedBlock, error);
}

snn_status Slots::allocateOutputs(snn_entry entry, Extents extents, snn_error *error) {
  const auto differs = [](int64_t lent, int64_t needed) { return lent != 0 && lent != needed; };
  for (const snn_slot *slot : outputSlots) {
    const Extents lent = loan(*slot).extents;
    if (isUsedBy(*slot, entry) &&
        (differs(lent.rows, extents.rows) || differs(lent.time, extents.time)))
      return fail(error, SNN_BAD_ARGUMENT, "output '{}' is bound to {}, but this call gives {}",
                  slot->name, Shape(describeSlot(*slot, lent)),
                  Shape(describeSlot(*slot, extents)));
  }
  if (extents == outputExtents)
    return SNN_OK;
  outputExtents = extents;
  const snn_status status = place(isOutput, outputBlock, error);
  if (status != SNN_OK)
    outputExtents = kNoOutputs;
  return status;
}

snn_status Slots::bindInputs(snn_entry entry, std::span<const snn_tensor> inputs, Extents &extents,
                             snn_error *error) {
  size_t missing = 0;
  for (const snn_slot *slot : inputSlots) {
    pointers[indexOf(*slot)] = nullptr;
    missing += isUsedBy(*slot, entry) ? 1 : 0;
  }

  Extent rows;
  Extent time;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const snn_tensor &tensor = inputs[i];
    // Callers mostly keep the model's order.
    const snn_slot *slot = i < inputSlots.size() ? inputSlots[i] : nullptr;
    if (!slot || !tensor.name || std::strcmp(slot->name, tensor.name) != 0)
      if (snn_status status = findSlot(*artifact, SNN_ROLE_INPUT, tensor.name, slot, error))
        return status;
    if (!isUsedBy(*slot, entry))
      continue;
    if (data(*slot))
      return fail(error, SNN_BAD_ARGUMENT, "input '{}' is given twice", slot->name);
    if (snn_status status = match(*slot, tensor, rows, time, error))
      return status;
    // Compiled code only reads its inputs.
    pointers[indexOf(*slot)] = const_cast<void *>(tensor.data);
    --missing;
  }

  if (missing > 0) {
    const snn_slot &slot = **std::ranges::find_if(inputSlots, [&](const snn_slot *input) {
      return isUsedBy(*input, entry) && !data(*input);
    });
    return fail(error, SNN_BAD_ARGUMENT, "input '{}' is missing; the model takes {}{}", slot.name,
                dtypeName(slot.dtype), Shape(slot));
  }
  extents = {rows.value, time.value};
  return SNN_OK;
}

const snn_slot *Slots::withRole(snn_role role) const {
  const std::span all = slotsOf(*artifact);
  const auto found = std::ranges::find(all, role, &snn_slot::role);
  return found == all.end() ? nullptr : &*found;
}

snn_tensor describeSlot(const snn_slot &slot, Extents extents) {
  snn_tensor tensor{slot.name, nullptr, static_cast<snn_dtype>(slot.dtype), slot.rank};
  std::ranges::transform(Shape(slot), tensor.shape, [&](int64_t extent) {
    return extent == SNN_ROWS ? extents.rows : extent == SNN_TIME ? extents.time : extent;
  });
  return tensor;
}

snn_tensor Slots::view(const snn_slot &slot) const {
  snn_tensor tensor = describeSlot(slot, outputExtents);
  tensor.data = data(slot);
  return tensor;
}

snn_status checkTensor(const snn_slot &slot, const snn_tensor &tensor, snn_error *error) {
  Extent rows;
  Extent time;
  return match(slot, tensor, rows, time, error);
}

snn_status describeLoan(const snn_slot &slot, const snn_tensor &tensor, Loan &loan,
                        snn_error *error) {
  Extent rows{0};
  Extent time{0};
  const snn_status status = match(slot, tensor, rows, time, error);
  // snn_tensor has one type for arrays that are read and for those that are written.
  loan = {const_cast<void *>(tensor.data), {rows.value, time.value}};
  return status;
}

snn_status Slots::checkValues(const snn_slot &slot, const snn_tensor &tensor,
                              snn_error *error) const {
  if (slot.role == SNN_ROLE_HYPERPARAMETER)
    return checkHyperparameter(slot.name, elementAt(view(slot), 0), elementAt(tensor, 0), error);
  // Integer state counts steps and draws.
  const bool isCounter = slot.role == SNN_ROLE_STATE && slot.dtype == SNN_I64;
  for (size_t i = 0, count = elementCount(tensor); i < count; ++i) {
    const double value = elementAt(tensor, i);
    if (!std::isfinite(value) || (isCounter && value < 0))
      return fail(error, SNN_BAD_ARGUMENT, "{} '{}' must be {}, but its element {} is {}",
                  roleName(slot.role), slot.name, isCounter ? "at least 0" : "finite", i, value);
  }
  return SNN_OK;
}

} // namespace smallnn::runtime

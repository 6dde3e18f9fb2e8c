#include "runtime/Ensemble/Pack.h"

#include "runtime/Cpu/CpuBackend.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace smallnn::runtime {
namespace {

constexpr size_t kLanes = SNN_PACK_MEMBERS;
/// The inputs that are interleaved at a time, which stay in the second cache until they are read.
constexpr size_t kInputBytes = 64 << 10;

/// An input that training does not take could only tell an extent.
bool isUsed(const snn_slot &slot) {
  return isUsedBy(slot, SNN_ENTRY_ENSEMBLE) && isUsedBy(slot, SNN_ENTRY_TRAIN);
}

const snn_schedule *scheduleOf(const Member &member) {
  const snn_artifact &artifact = member.model().artifact();
  const auto lossSum = std::ranges::find(slotsOf(artifact), SNN_ROLE_LOSS_SUM, &snn_slot::role);
  if (lossSum == slotsOf(artifact).end() || !isUsed(*lossSum))
    return nullptr;
  return snn_artifact_schedule(&artifact, SNN_ENTRY_ENSEMBLE, member.batching().batchRows);
}

/// Calls `body` with a word of the size of the slot's elements.
template <typename Body>
void withWord(const snn_slot &slot, Body body) {
  const size_t bytes = elementBytes(slot.dtype);
  if (bytes == sizeof(uint8_t))
    return body(uint8_t());
  if (bytes == sizeof(uint32_t))
    return body(uint32_t());
  body(uint64_t());
}

RowLayout layoutOf(const snn_slot &slot, const Member &member) {
  return rowLayout(slot, describeSlot(slot, member.batching().extents));
}

/// Writes some rows of one member into its lane. `order` may be null.
template <typename Word>
void fillLane(Word *lane, const Word *rows, const int64_t *order, int64_t first, int64_t end,
              int64_t inner) {
  if (!order) {
    for (int64_t i = first * inner; i < end * inner; ++i, lane += kLanes)
      *lane = rows[i];
  } else if (inner == 1) {
    for (int64_t position = first; position < end; ++position, lane += kLanes)
      *lane = rows[order[position]];
  } else {
    for (int64_t position = first; position < end; ++position)
      fillLane(lane + (position - first) * inner * kLanes, rows, nullptr, order[position],
               order[position] + 1, inner);
  }
}

} // namespace

double Pack::estimateStepNs(const Member &member) {
  const snn_schedule *schedule = scheduleOf(member);
  return schedule ? dividedNs(*schedule, member.batching().batchRows, 1) : INFINITY;
}

snn_status Pack::allocate(snn_error *error) {
  const Batching &batching = members.front()->batching();
  const auto bytesOf = [&](const snn_slot &slot, int64_t rows) {
    const size_t bytes = kLanes * tensorBytes(describeSlot(slot, {rows, batching.extents.time}));
    return isUsed(slot) ? bytes : 0;
  };
  size_t batchBytes = 1;
  for (const snn_slot &slot : slotsOf(*artifact))
    batchBytes += rowAxis(slot) ? bytesOf(slot, batching.batchRows) : 0;
  const auto batches = static_cast<int64_t>(std::max<size_t>(kInputBytes / batchBytes, 1));
  call = {.batch_rows = batching.batchRows,
          .data_rows = std::min(batches * batching.batchRows, batching.extents.rows),
          .time = batching.extents.time};

  const auto roomOf = [&](const snn_slot &slot) {
    return (bytesOf(slot, call.data_rows) + kCacheLineBytes - 1) & -kCacheLineBytes;
  };
  size_t bytes = 0;
  for (const snn_slot &slot : slotsOf(*artifact))
    bytes += roomOf(slot);
  for (const snn_status status :
       {table.resize(artifact->slot_count, error), arrays.resize(bytes, error),
        workspace.resize(workspaceBytes(*schedule, batching, 1), error)})
    if (status != SNN_OK)
      return status;
  std::byte *next = arrays.data();
  for (const snn_slot &slot : slotsOf(*artifact))
    table[&slot - artifact->slots] = std::exchange(next, next + roomOf(slot));
  call.slots = table.data();
  call.workspace = workspace.data();
  heldRows = {};
  return SNN_OK;
}

void Pack::copyIn(const snn_slot &slot) {
  const size_t count = layoutOf(slot, *members.front()).inner;
  withWord(slot, [&]<typename Word>(Word) {
    for (size_t lane = 0; lane < kLanes; ++lane)
      fillLane(reinterpret_cast<Word *>(arrayOf(slot)) + lane,
               static_cast<const Word *>(memberIn(lane).model().data(slot)), nullptr, 0, 1, count);
  });
}

void Pack::copyOut(const snn_slot &slot) {
  const size_t count = layoutOf(slot, *members.front()).inner;
  withWord(slot, [&]<typename Word>(Word) {
    for (size_t lane = 0; lane < members.size(); ++lane) {
      const Word *packed = reinterpret_cast<const Word *>(arrayOf(slot)) + lane;
      auto *own = static_cast<Word *>(members[lane]->model().data(slot));
      // A frozen parameter may lie in memory that is shared or read-only.
      for (size_t i = 0; i < count; ++i)
        if (own[i] != packed[i * kLanes])
          own[i] = packed[i * kLanes];
    }
  });
}

snn_status Pack::gather(size_t stretch, int64_t first, int64_t end, snn_error *error) {
  const bool shuffles = members.front()->stretches[stretch].shuffleKey != 0;
  if (!shuffles && heldRows == std::pair(first, end))
    return SNN_OK;
  heldRows = {first, end};

  std::array<const int64_t *, kLanes> orders{};
  for (size_t lane = 0; shuffles && lane < kLanes; ++lane) {
    const Member &member = memberIn(lane);
    if (snn_status status =
            static_cast<CpuBackend &>(member.model().runner())
                .findOrder(member.stretches[stretch].shuffleKey, orders[lane], error))
      return status;
  }
  for (const snn_slot &slot : slotsOf(*artifact)) {
    if (!isUsed(slot) || !rowAxis(slot))
      continue;
    const RowLayout layout = layoutOf(slot, *members.front());
    withWord(slot, [&]<typename Word>(Word) {
      for (size_t outer = 0; outer < layout.outer; ++outer) {
        Word *to = reinterpret_cast<Word *>(arrayOf(slot)) +
                   outer * call.data_rows * layout.inner * kLanes;
        for (size_t lane = 0; lane < kLanes; ++lane) {
          const auto *rows = static_cast<const Word *>(memberIn(lane).model().data(slot));
          fillLane(to + lane, rows + outer * layout.rows * layout.inner, orders[lane], first, end,
                   layout.inner);
        }
      }
    });
  }
  return SNN_OK;
}

snn_status Pack::runStretch(size_t stretch, snn_error *error) {
  const snn_slot &lossSlot =
      *std::ranges::find(slotsOf(*artifact), SNN_ROLE_LOSS_SUM, &snn_slot::role);
  auto *lossSums = reinterpret_cast<double *>(arrayOf(lossSlot));
  for (size_t lane = 0; lane < kLanes; ++lane)
    lossSums[lane] = memberIn(lane).stretches[stretch].lossSum;

  const Stretch &shared = members.front()->stretches[stretch];
  for (int64_t first = shared.first; first < shared.end && !call.fault.message;
       first += call.data_rows) {
    call.end = std::min(call.data_rows, shared.end - first);
    if (snn_status status = gather(stretch, first, first + call.end, error))
      return status;
    schedule->run(&call, 0, 1, nullptr, nullptr);
    for (size_t lane = 0; lane < members.size(); ++lane) {
      members[lane]->stretches[stretch].lossSum = lossSums[lane];
      members[lane]->stretches[stretch].stepsDone += call.steps_done;
    }
  }
  return SNN_OK;
}

snn_status Pack::run(Members running, snn_error *error) {
  members = running;
  artifact = &members.front()->model().artifact();
  schedule = scheduleOf(*members.front());
  if (snn_status status = allocate(error))
    return status;
  for (const snn_slot &slot : slotsOf(*artifact))
    if (isUsed(slot) && !rowAxis(slot))
      copyIn(slot);

  snn_status status = SNN_OK;
  for (size_t stretch = 0;
       stretch < members.front()->stretches.size() && status == SNN_OK && !call.fault.message;
       ++stretch)
    status = runStretch(stretch, error);

  for (const snn_slot &slot : slotsOf(*artifact))
    if (isUsed(slot) && (slot.role == SNN_ROLE_PARAMETER || slot.role == SNN_ROLE_STATE))
      copyOut(slot);
  for (Member *member : members)
    member->needsStepAlone = call.fault.message != nullptr;
  return status;
}

} // namespace smallnn::runtime

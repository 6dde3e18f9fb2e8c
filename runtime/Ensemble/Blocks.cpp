#include "runtime/Ensemble/Blocks.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace smallnn::runtime {
namespace {

using cuda::Address;
using cuda::toPointer;

cuda::CudaBackend &backendOf(const Member &member) {
  return static_cast<cuda::CudaBackend &>(member.model().runner());
}

const snn_schedule *scheduleOf(const Member &member) {
  return snn_artifact_schedule(&member.model().artifact(), SNN_ENTRY_ENSEMBLE,
                               member.batching().batchRows);
}

int32_t scheduleIndexOf(const Member &member) {
  return static_cast<int32_t>(scheduleOf(member) - member.model().artifact().schedules);
}

bool isInput(const snn_slot &slot) {
  return slot.role == SNN_ROLE_INPUT && isUsedBy(slot, SNN_ENTRY_TRAIN);
}

snn_tensor inputOf(const Member &member, const snn_slot &slot) {
  snn_tensor tensor = describeSlot(slot, member.batching().extents);
  tensor.data = member.model().data(slot);
  return tensor;
}

std::pair<uintptr_t, size_t> memoryOf(const snn_tensor &tensor) {
  return {reinterpret_cast<uintptr_t>(tensor.data), tensorBytes(tensor)};
}

template <typename T>
snn_status send(const Buffer<T> &from, cuda::DeviceBuffer &to, const cuda::Gpu &gpu,
                snn_error *error) {
  const size_t bytes = from.size() * sizeof(T);
  if (snn_status status = to.reserve(bytes, error))
    return status;
  return gpu.upload(to.address(), from.data(), bytes, error);
}

} // namespace

double Blocks::estimateStepNs(Members members) {
  double slowest = 0;
  int32_t resident = 1;
  for (const Member *member : members) {
    if (!scheduleOf(*member))
      return INFINITY;
    const int32_t index = scheduleIndexOf(*member);
    slowest =
        std::max(slowest, cuda::estimateStepNs(*scheduleOf(*member),
                                               member->model().artifact().cuda->schedules[index],
                                               member->batching().batchRows, {}));
    resident = backendOf(*member).kernels().capacity(index).multiprocessors;
  }
  return slowest * std::ceil(static_cast<double>(members.size()) / resident);
}

Blocks::Blocks(Members members)
    : members(members), gpu(backendOf(*members.front()).device()), uploads(gpu),
      deviceLaunches(gpu), deviceTables(gpu), deviceStretches(gpu), teamStates(gpu),
      workspace(gpu) {}

snn_status Blocks::uploadInputs(snn_error *error) {
  const std::span slots = slotsOf(members.front()->model().artifact());
  if (snn_status status =
          originals.resize(members.size() * std::ranges::count_if(slots, isInput), error))
    return status;
  snn_tensor *next = originals.begin();
  for (const Member *member : members)
    for (const snn_slot &slot : slots)
      if (isInput(slot))
        *next++ = inputOf(*member, slot);
  std::ranges::sort(originals, {}, memoryOf);
  const size_t distinct = std::ranges::unique(originals, {}, memoryOf).begin() - originals.begin();
  for (Buffer<snn_tensor> *list : {&originals, &uploaded})
    if (snn_status status = list->resize(distinct, error))
      return status;
  std::ranges::copy(originals, uploaded.begin());
  bool isUploading = false;
  const snn_status status = uploads.queue(uploaded, isUploading, error);
  return status == SNN_OK ? gpu.wait(error) : status;
}

snn_status Blocks::open(snn_error *error) {
  return gpu.within(error, [&] {
    for (const Member *member : members) {
      if (snn_status status = backendOf(*member).uploadMirrored(error))
        return status;
      if (snn_status status = backendOf(*member).device().wait(error))
        return status;
    }
    return uploadInputs(error);
  });
}

void Blocks::close() {
  for (const Member *member : members) {
    snn_member &given = *member->given;
    snn_error *error = given.status == SNN_OK ? &given.error : nullptr;
    const snn_status status =
        gpu.within(error, [&] { return backendOf(*member).downloadMirrored(error); });
    if (error)
      given.status = status;
  }
}

void Blocks::fillTable(const Member &member, Address *table) const {
  for (const snn_slot &slot : slotsOf(member.model().artifact())) {
    if (!isInput(slot)) {
      *table++ = backendOf(member).addressOf(slot);
      continue;
    }
    const snn_tensor *original =
        std::ranges::lower_bound(originals, memoryOf(inputOf(member, slot)), {}, memoryOf);
    *table++ = reinterpret_cast<Address>(uploaded[original - originals.begin()].data);
  }
}

snn_status Blocks::describe(Members running, size_t stretchCount, snn_error *error) {
  const size_t slotCount = running.front()->model().artifact().slot_count;
  const auto roomOf = [](const Member *member) {
    return cuda::padded(workspaceBytes(*scheduleOf(*member), member->batching(), 1));
  };
  size_t bytes = 0;
  for (const Member *member : running)
    bytes += roomOf(member);
  for (const snn_status status :
       {launches.resize(running.size(), error), tables.resize(running.size() * slotCount, error),
        stretches.resize(running.size() * stretchCount, error), workspace.reserve(bytes, error),
        teamStates.reserve(running.size() * sizeof(snn_team_state), error)})
    if (status != SNN_OK)
      return status;

  Address room = workspace.address();
  std::ranges::fill(stretches, snn_member_stretch{});
  for (size_t i = 0; i < running.size(); ++i) {
    const Member &member = *running[i];
    const Batching &batching = member.batching();
    launches[i] = {.state = toPointer<snn_team_state>(teamStates.address()) + i,
                   .workspace = toPointer(std::exchange(room, room + roomOf(&member))),
                   .batch_rows = batching.batchRows,
                   .data_rows = batching.extents.rows,
                   .time = batching.extents.time,
                   .schedule = scheduleIndexOf(member),
                   .tape = batching.tape};
    fillTable(member, &tables[i * slotCount]);
    std::ranges::transform(member.stretches, &stretches[i * stretchCount], [](const Stretch &each) {
      return snn_member_stretch{.first = each.first,
                                .end = each.end,
                                .shuffle_key = each.shuffleKey,
                                .loss_sum = each.lossSum,
                                .result = {.fault = SNN_NO_FAULT}};
    });
  }
  for (const snn_status status :
       {teamStates.clear(error), send(launches, deviceLaunches, gpu, error),
        send(tables, deviceTables, gpu, error), send(stretches, deviceStretches, gpu, error)})
    if (status != SNN_OK)
      return status;
  return SNN_OK;
}

snn_status Blocks::readBack(Members running, size_t stretchCount, snn_error *error) {
  if (snn_status status = gpu.download(stretches.data(), deviceStretches.address(),
                                       stretches.size() * sizeof(snn_member_stretch), error))
    return status;
  for (size_t i = 0; i < running.size(); ++i) {
    Member &member = *running[i];
    member.needsStepAlone = false;
    for (const snn_member_stretch *ran = &stretches[i * stretchCount];
         Stretch &stretch : member.stretches) {
      stretch.lossSum = ran->loss_sum;
      stretch.stepsDone = ran->result.steps_done;
      member.needsStepAlone |= ran++->result.fault != SNN_NO_FAULT;
    }
    // Its own back end starts from what the host has.
    if (member.needsStepAlone)
      if (snn_status status = backendOf(member).downloadMirrored(error))
        return status;
  }
  return SNN_OK;
}

snn_status Blocks::run(Members running, snn_error *error) {
  size_t stretchCount = 0;
  for (const Member *member : running)
    stretchCount = std::max(stretchCount, member->stretches.size());
  return gpu.within(error, [&] {
    if (snn_status status = describe(running, stretchCount, error))
      return status;
    if (snn_status status =
            backendOf(*running.front())
                .kernels()
                .launchMembers(
                    launches,
                    {deviceLaunches.address(), deviceTables.address(), deviceStretches.address()},
                    static_cast<int32_t>(stretchCount), gpu.stream(), error))
      return status;
    return readBack(running, stretchCount, error);
  });
}

} // namespace smallnn::runtime

#include "runtime/Ensemble/Group.h"

#include "runtime/Ensemble/Blocks.h"
#include "runtime/Ensemble/Pack.h"

#include <algorithm>
#include <tuple>

namespace smallnn::runtime {
namespace {

bool isOnCuda(const Member &member) { return member.model().artifact().isa == SNN_ISA_CUDA; }

/// What members must agree on to run together. Blocks need not keep in step, as lanes do.
auto kindOf(const Member *member) {
  const auto code = reinterpret_cast<uintptr_t>(&member->model().artifact());
  const Extents extents = member->batching().extents;
  return isOnCuda(*member)
             ? std::tuple(code, int64_t{0}, int64_t{0}, int64_t{0})
             : std::tuple(code, extents.rows, extents.time, member->model().progress().rows_done);
}

double aloneNs(const Member &member) { return member.model().runner().stepNs(); }

/// How many of the first members go to packs, if the others are to run alone.
size_t countPacked(Members alike, int32_t threads) {
  const double packNs = Pack::estimateStepNs(*alike.front());
  const auto timeOf = [&](size_t count, double eachNs) {
    const size_t turns = (count + threads - 1) / threads;
    return static_cast<double>(turns) * eachNs;
  };
  const size_t packs = (alike.size() + SNN_PACK_MEMBERS - 1) / SNN_PACK_MEMBERS;
  if (timeOf(packs, packNs) >= timeOf(alike.size(), aloneNs(*alike.front())))
    return 0;
  const size_t rest = alike.size() % SNN_PACK_MEMBERS;
  return packNs < static_cast<double>(rest) * aloneNs(*alike.front()) ? alike.size()
                                                                      : alike.size() - rest;
}

/// Appends at `next`.
void divide(Members alike, int32_t threads, Group *&next) {
  if (isOnCuda(*alike.front())) {
    double inTurnNs = 0;
    for (const Member *member : alike)
      inTurnNs += aloneNs(*member);
    if (const double blocksNs = Blocks::estimateStepNs(alike); blocksNs < inTurnNs) {
      *next++ = {alike, SNN_PLACE_BLOCK, blocksNs};
      return;
    }
  } else {
    const size_t packed = countPacked(alike, threads);
    for (size_t first = 0; first < packed; first += SNN_PACK_MEMBERS)
      *next++ = {alike.subspan(first, std::min<size_t>(SNN_PACK_MEMBERS, packed - first)),
                 SNN_PLACE_LANE, Pack::estimateStepNs(*alike.front())};
    alike = alike.subspan(packed);
  }
  for (Member *&member : alike)
    *next++ = {{&member, 1}, SNN_PLACE_ALONE, aloneNs(*member)};
}

} // namespace

std::span<Group> formGroups(Members members, int32_t threads, std::span<Group> room) {
  std::ranges::sort(members, {}, [](Member *member) { return std::pair(kindOf(member), member); });
  Group *next = room.data();
  while (!members.empty()) {
    const auto end = std::ranges::upper_bound(members, kindOf(members.front()), {}, kindOf);
    divide({members.begin(), end}, threads, next);
    members = {end, members.end()};
  }
  return {room.data(), next};
}

} // namespace smallnn::runtime

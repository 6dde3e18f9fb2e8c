#ifndef SMALLNN_RUNTIME_ENSEMBLE_GROUP_H
#define SMALLNN_RUNTIME_ENSEMBLE_GROUP_H

#include "runtime/Ensemble/Member.h"

namespace smallnn::runtime {

/// Members that run together: one alone, a pack, or the blocks of a launch.
struct Group {
  Members members;
  snn_place place;
  double estimatedStepNs;
};

/// Reorders the members and divides them among groups, for which `room` has a place each. The
/// choice rests on estimates alone, so that a fit can be repeated to the bit.
std::span<Group> formGroups(Members members, int32_t threads, std::span<Group> room);

} // namespace smallnn::runtime

#endif

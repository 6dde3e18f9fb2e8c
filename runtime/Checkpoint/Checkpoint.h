// Which tensors a checkpoint holds, under which names. docs/api.md gives the format.
#ifndef SMALLNN_RUNTIME_CHECKPOINT_CHECKPOINT_H
#define SMALLNN_RUNTIME_CHECKPOINT_CHECKPOINT_H

#include "runtime/Slots.h"

#include <string_view>

namespace smallnn::runtime {

/// How the key of every tensor but a parameter starts.
constexpr std::string_view kPrefix = "smallnn/";

constexpr bool isSaved(const snn_slot &slot, snn_contents contents) {
  return slot.role == SNN_ROLE_PARAMETER ||
         (contents != SNN_WEIGHTS &&
          (slot.role == SNN_ROLE_STATE || slot.role == SNN_ROLE_HYPERPARAMETER));
}

snn_status checkProgress(const snn_progress &progress, snn_error *error);

snn_status saveCheckpoint(const char *path, snn_contents contents, const snn_artifact &artifact,
                          const Slots &slots, const snn_progress &progress, snn_error *error);

/// Changes neither `slots` nor `progress` unless all of the file is good.
snn_status restoreCheckpoint(const char *path, snn_contents contents, const snn_artifact &artifact,
                             Slots &slots, snn_progress &progress, snn_error *error);

} // namespace smallnn::runtime

#endif

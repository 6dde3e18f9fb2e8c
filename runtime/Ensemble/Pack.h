#ifndef SMALLNN_RUNTIME_ENSEMBLE_PACK_H
#define SMALLNN_RUNTIME_ENSEMBLE_PACK_H

#include "runtime/Ensemble/Member.h"

namespace smallnn::runtime {

/// Runs up to SNN_PACK_MEMBERS members on the lanes of a CPU's vectors. It interleaves their arrays
/// as SNN_ENTRY_ENSEMBLE takes them, and holds nothing of theirs between runs.
class Pack {
public:
  /// The estimated time of a step of all lanes; infinite if the member's code has no such schedule.
  static double estimateStepNs(const Member &member);

  /// Runs the members' stretches, which must differ only in their keys and sums.
  snn_status run(Members running, snn_error *error);

private:
  snn_status allocate(snn_error *error);
  /// Spare lanes repeat the first member, so that they cannot fail by themselves.
  [[nodiscard]] Member &memberIn(size_t lane) const {
    return *members[lane < members.size() ? lane : 0];
  }
  [[nodiscard]] std::byte *arrayOf(const snn_slot &slot) const {
    return static_cast<std::byte *>(table[&slot - artifact->slots]);
  }
  void copyIn(const snn_slot &slot);
  void copyOut(const snn_slot &slot);
  /// Brings the rows at some positions of a stretch into the inputs' arrays.
  snn_status gather(size_t stretch, int64_t first, int64_t end, snn_error *error);
  snn_status runStretch(size_t stretch, snn_error *error);

  Members members;
  const snn_artifact *artifact = nullptr;
  const snn_schedule *schedule = nullptr;
  /// Its `data_rows` are those that the inputs' arrays have room for.
  snn_call call{};
  Buffer<void *> table;
  Buffer<std::byte> arrays;
  Buffer<std::byte> workspace;
  /// The rows that the inputs' arrays hold, if those are in the data's own order.
  std::pair<int64_t, int64_t> heldRows;
};

} // namespace smallnn::runtime

#endif

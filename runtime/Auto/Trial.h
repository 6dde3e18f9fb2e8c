#ifndef SMALLNN_RUNTIME_AUTO_TRIAL_H
#define SMALLNN_RUNTIME_AUTO_TRIAL_H

#include "runtime/Auto/Contest.h"
#include "runtime/Backend.h"

namespace smallnn::runtime {

/// Times a call on the caller's inputs, and on copies of all else. It only reads the model's slots.
class Trial {
public:
  /// The host's copies in `real` must be up to date, and the inputs bound.
  Trial(const snn_artifact &artifact, const Slots &real, snn_entry entry, const Batching &batching)
      : artifact(artifact), real(real), entry(entry), batching(batching) {}

  snn_status allocate(snn_error *error);
  /// What the back ends under trial must work on.
  [[nodiscard]] const Slots &slots() const { return copies; }

  /// It lasts about `lapNs` if a step takes `stepNs`. Each lap starts from the model's state, so
  /// that adaptive solvers do the same work in all.
  snn_status runLap(Backend &backend, double lapNs, double stepNs, Lap &lap, snn_error *error);

private:
  snn_status reset(Backend &backend, snn_error *error);
  /// Repeats the call, or cuts it short, to last about `ns`, and corrects `stepNs`.
  snn_status repeat(Backend &backend, double ns, double &stepNs, snn_error *error);

  const snn_artifact &artifact;
  const Slots &real;
  snn_entry entry;
  Batching batching;
  Slots copies;
};

} // namespace smallnn::runtime

#endif

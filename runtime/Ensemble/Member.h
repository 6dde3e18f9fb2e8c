#ifndef SMALLNN_RUNTIME_ENSEMBLE_MEMBER_H
#define SMALLNN_RUNTIME_ENSEMBLE_MEMBER_H

#include "runtime/Model.h"
#include "smallnn/ensemble.h"

namespace smallnn::runtime {

/// A model during an ensemble's fit.
struct Member {
  [[nodiscard]] Model &model() const { return *given->model; }
  [[nodiscard]] const Batching &batching() const { return model().runner().batching(); }
  [[nodiscard]] bool isActive() const { return given->status == SNN_OK && !fit.isDone(); }

  /// Runs some steps as the model would by itself. A failure ends the member's fit.
  void runAlone(int64_t steps) { given->status = fit.run(model().runner(), steps, &given->error); }

  snn_member *given;
  Fit fit;
  /// What it is to run next, where it runs with others.
  std::span<Stretch> stretches;
  /// Whether that run stopped short, for a reason that only a step by itself can tell or mend.
  bool needsStepAlone;
};

using Members = std::span<Member *>;

} // namespace smallnn::runtime

#endif

#ifndef SMALLNN_TOOLS_RUN_EVALUATE_H
#define SMALLNN_TOOLS_RUN_EVALUATE_H

#include "tools/smallnn-run/DataSet.h"

#include <optional>

namespace smallnn::run {

struct Score {
  double loss = 0;
  /// For a classifier: the share of labels that its largest output picks.
  std::optional<double> accuracy;

  [[nodiscard]] std::string text() const;
};

snn_status evaluate(snn_model *model, const DataSet &data, int64_t batchRows, Score &score,
                    snn_error *error);

} // namespace smallnn::run

#endif

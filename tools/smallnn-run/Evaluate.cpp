#include "tools/smallnn-run/Evaluate.h"

#include "runtime/Support/Tensor.h"

#include <algorithm>

namespace smallnn::run {
namespace {

using namespace runtime;

struct Classifier {
  const snn_slot *scores;
  const snn_slot *labels;
};

template <typename Predicate>
const snn_slot *findOnly(const snn_artifact &artifact, Predicate predicate) {
  const std::span slots = slotsOf(artifact);
  return std::ranges::count_if(slots, predicate) == 1 ? &*std::ranges::find_if(slots, predicate)
                                                      : nullptr;
}

/// A classifier has one output, and one i64 input that only the loss reads and whose shape is the
/// output's without its last axis.
std::optional<Classifier> asClassifier(const snn_artifact &artifact) {
  const snn_slot *scores =
      findOnly(artifact, [](const snn_slot &slot) { return slot.role == SNN_ROLE_OUTPUT; });
  if (!scores || !rowAxis(*scores) || Shape(*scores).back() < 2)
    return std::nullopt;
  const snn_slot *labels = findOnly(artifact, [&](const snn_slot &slot) {
    return slot.role == SNN_ROLE_INPUT && slot.dtype == SNN_I64 &&
           isUsedBy(slot, SNN_ENTRY_EVALUATE) && !isUsedBy(slot, SNN_ENTRY_PREDICT) &&
           std::ranges::equal(Shape(slot), Shape(*scores).first(scores->rank - 1));
  });
  return labels ? std::optional(Classifier{scores, labels}) : std::nullopt;
}

std::optional<double> measureAccuracy(const snn_tensor &scores, const snn_tensor &labels) {
  const int64_t classes = Shape(scores).back();
  int64_t counted = 0;
  int64_t correct = 0;
  for (size_t i = 0, count = elementCount(labels); i < count; ++i) {
    const int64_t label = static_cast<const int64_t *>(labels.data)[i];
    // The loss has accepted it, so it is one that the loss ignores.
    if (label < 0 || label >= classes)
      continue;
    int64_t best = 0;
    for (int64_t k = 1; k < classes; ++k)
      if (elementAt(scores, i * classes + k) > elementAt(scores, i * classes + best))
        best = k;
    ++counted;
    correct += best == label ? 1 : 0;
  }
  if (counted == 0)
    return std::nullopt;
  return static_cast<double>(correct) / static_cast<double>(counted);
}

} // namespace

std::string Score::text() const {
  std::string result = fmt::format("loss {:#.5g}", loss);
  if (accuracy)
    result += fmt::format("  accuracy {:.2f}%", 100 * *accuracy);
  return result;
}

snn_status evaluate(snn_model *model, const DataSet &data, int64_t batchRows, Score &score,
                    snn_error *error) {
  const snn_artifact &artifact = *snn_model_describe(model);
  if (snn_status status = data.require(artifact, SNN_ENTRY_EVALUATE, error))
    return status;
  if (snn_status status =
          snn_model_evaluate(model, data.data(), data.size(), batchRows, &score.loss, error))
    return data.blame(status, error);

  const std::optional<Classifier> classifier = asClassifier(artifact);
  if (!classifier || data.require(artifact, SNN_ENTRY_PREDICT, nullptr) != SNN_OK)
    return SNN_OK;
  if (snn_status status = snn_model_predict(model, data.data(), data.size(), batchRows, error))
    return data.blame(status, error);
  snn_tensor scores;
  if (snn_status status =
          snn_model_get(model, SNN_ROLE_OUTPUT, classifier->scores->name, &scores, error))
    return status;
  score.accuracy = measureAccuracy(scores, *data.find(*classifier->labels));
  return SNN_OK;
}

} // namespace smallnn::run

// A safetensors file, restored into the tests' classifier as weights and as a checkpoint.
#include "runtime/Support/Tensor.h"
#include "smallnn/smallnn.hpp"
#include "test/parsers/Fuzzer.h"

#include <array>

using namespace smallnn;

namespace {

/// The bytes of all that a restore may change.
std::string stateOf(const Model &model) {
  const snn_progress progress = model.progress();
  std::string bytes(reinterpret_cast<const char *>(&progress), sizeof progress);
  for (const snn_slot &slot : model.slots())
    if (slot.role == SNN_ROLE_PARAMETER || slot.role == SNN_ROLE_STATE ||
        slot.role == SNN_ROLE_HYPERPARAMETER) {
      const snn_tensor tensor = *model.get(static_cast<snn_role>(slot.role), slot.name);
      bytes.append(static_cast<const char *>(tensor.data), runtime::tensorBytes(tensor));
    }
  return bytes;
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // As many as the stored checkpoint was trained on, so that a fit can go on in mid-epoch.
  constexpr size_t kRows = 50;
  static constexpr std::array<float, kRows * 4> kPoints{1, 2, 3};
  static constexpr std::array<int64_t, kRows> kLabels{2, 1};
  static Model model = *Model::load(BUILT_INPUTS "classifier.so", {.threads = 1});
  static const std::string fresh = stateOf(model);

  const std::string path = fileOf(data, size);
  for (const snn_contents contents : {SNN_WEIGHTS, SNN_CHECKPOINT}) {
    if (!model.restore(path.c_str(), contents)) {
      require(stateOf(model) == fresh, "a refused file changes nothing");
      continue;
    }
    require(model.fit({tensor("x", kPoints.data(), kRows, 4), tensor("y", kLabels.data(), kRows)},
                      {.epochs = 1, .batch_rows = 5, .shuffle = true}) &&
                model.initialize(0),
            "training goes on from an accepted file");
  }
  return 0;
}

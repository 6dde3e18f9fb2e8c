#ifndef SMALLNN_TOOLS_RUN_OPTIONS_H
#define SMALLNN_TOOLS_RUN_OPTIONS_H

#include "smallnn/jit.h"
#include "tools/smallnn-run/DataSet.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace smallnn::run {

struct Options {
  std::string model;
  snn_model_options modelOptions{};
  snn_target target = SNN_TARGET_CPU;
  /// 90 for sm_90; 0 for this machine's.
  int32_t gpuArchitecture = 0;
  bool tf32 = false;
  Files inputs;
  Files validation;
  Files predictions;
  /// One value, or one for each member.
  std::map<std::string, std::vector<double>> hyperparameters;
  std::optional<size_t> members;
  std::optional<int64_t> epochs;
  int64_t batchRows = 64;
  bool shuffle = true;
  std::optional<std::string> save;
  std::optional<std::string> resume;
  std::optional<std::string> weights;
  bool checkGradients = false;
  bool describe = false;

  [[nodiscard]] bool isSource() const { return model.ends_with(".mlir"); }
  /// With that member's seed, hyperparameters and files.
  [[nodiscard]] Options forMember(size_t index) const;
};

/// Returns an exit status if the program is done: after --help, or a mistake that it has printed.
std::optional<int> parseOptions(int argc, char **argv, Options &options);

} // namespace smallnn::run

#endif

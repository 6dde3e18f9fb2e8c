#ifndef SMALLNN_TOOLS_RUN_OPTIONS_H
#define SMALLNN_TOOLS_RUN_OPTIONS_H

#include "smallnn/smallnn.h"

#include <map>
#include <optional>
#include <string>

namespace smallnn::run {

/// Paths by the name of an input or output.
using Files = std::map<std::string, std::string>;

struct Options {
  std::string model;
  snn_model_options modelOptions{};
  Files inputs;
  Files validation;
  Files predictions;
  std::map<std::string, double> hyperparameters;
  std::optional<int64_t> epochs;
  int64_t batchRows = 64;
  bool shuffle = true;
  std::optional<std::string> save;
  std::optional<std::string> resume;
  std::optional<std::string> weights;
  bool checkGradients = false;
  bool describe = false;
};

/// Returns an exit status if the program is done: after --help, or a mistake that it has printed.
std::optional<int> parseOptions(int argc, char **argv, Options &options);

} // namespace smallnn::run

#endif

#ifndef SMALLNN_TEST_RUNTIME_FIXTURES_H
#define SMALLNN_TEST_RUNTIME_FIXTURES_H

#include "smallnn/smallnn.hpp"

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

namespace smallnn {

template <typename T>
void PrintTo(const Result<T> &result, std::ostream *out) { // NOLINT(readability-identifier-naming)
  *out << (result ? "success" : result.error().message);
}

MATCHER_P2(FailsWith, status, text, "") {
  return !arg && arg.error().status == status &&
         arg.error().message.find(text) != std::string::npos;
}

/// The value of a call that the rest of the test cannot do without.
template <typename T>
T must(Result<T> result) {
  if (!result) {
    ADD_FAILURE() << result.error().message;
    std::abort();
  }
  return *std::move(result);
}

inline Model loadClassifier(snn_model_options options = {}) {
  return must(Model::load(BUILT_INPUTS "classifier.so", options));
}

inline Model loadProbe(snn_model_options options = {}) {
  return must(Model::load(BUILT_INPUTS "probe.so", options));
}

/// Data for the classifier, in which the label is the largest of the first three features.
struct Points {
  explicit Points(size_t rows) : x(rows * 4), y(rows) {
    for (size_t i = 0; i < x.size(); ++i)
      x[i] = static_cast<float>(std::sin(i * i));
    for (size_t row = 0; row < rows; ++row)
      y[row] = std::max_element(&x[row * 4], &x[row * 4 + 3]) - &x[row * 4];
  }

  [[nodiscard]] std::array<snn_tensor, 2> rows(size_t first, size_t count) const {
    return {tensor("x", x.data() + first * 4, count, 4), tensor("y", y.data() + first, count)};
  }
  [[nodiscard]] std::array<snn_tensor, 2> all() const { return rows(0, y.size()); }

  std::vector<float> x;
  std::vector<int64_t> y;
};

/// Data for the probe: 1, 2, 3 and so on.
struct Ramp {
  explicit Ramp(size_t rows) {
    while (x.size() < rows)
      x.push_back(static_cast<double>(x.size() + 1));
  }

  [[nodiscard]] std::array<snn_tensor, 1> all() const { return {tensor("x", x.data(), x.size())}; }

  std::vector<double> x;
};

inline size_t countElements(const snn_tensor &view) {
  size_t count = 1;
  for (int32_t axis = 0; axis < view.rank; ++axis)
    count *= view.shape[axis];
  return count;
}

template <typename T>
std::vector<T> values(const Model &model, snn_role role, const char *name) {
  const snn_tensor view = must(model.get(role, name));
  const auto *first = static_cast<const T *>(view.data);
  return {first, first + countElements(view)};
}

inline double digest(const Model &probe) {
  return values<double>(probe, SNN_ROLE_PARAMETER, "digest")[0];
}

/// The bytes of every parameter, state and hyperparameter.
inline std::map<std::string, std::string> snapshot(const Model &model) {
  std::map<std::string, std::string> bytes;
  for (const snn_slot &slot : model.slots()) {
    const auto role = static_cast<snn_role>(slot.role);
    if (role != SNN_ROLE_PARAMETER && role != SNN_ROLE_STATE && role != SNN_ROLE_HYPERPARAMETER)
      continue;
    const snn_tensor view = must(model.get(role, slot.name));
    bytes[slot.name].assign(static_cast<const char *>(view.data),
                            countElements(view) * (slot.dtype == SNN_F32 ? 4 : 8));
  }
  return bytes;
}

inline std::string readFile(const std::string &path) {
  std::stringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

/// Gives each test a path in an empty directory.
class FileTest : public testing::Test {
protected:
  FileTest() { path = std::string(mkdtemp(directory.data())) + "/file"; }
  ~FileTest() override { std::filesystem::remove_all(directory); }

  void write(const std::string &contents) const { std::ofstream(path) << contents; }

  std::string directory = testing::TempDir() + "smallnn-XXXXXX";
  std::string path;
};

} // namespace smallnn

#endif

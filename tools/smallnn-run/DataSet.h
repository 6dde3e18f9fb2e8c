#ifndef SMALLNN_TOOLS_RUN_DATASET_H
#define SMALLNN_TOOLS_RUN_DATASET_H

#include "runtime/Support/Buffer.h"

#include <map>
#include <string>
#include <vector>

namespace smallnn::run {

/// Paths by the name of an input or output.
using Files = std::map<std::string, std::string>;

/// An array for each of some inputs, in the types and shapes that the model takes.
class DataSet {
public:
  /// `option` is the one that named the files, for messages.
  explicit DataSet(const char *option) : option(option) {}

  snn_status read(const snn_artifact &artifact, const Files &files, snn_error *error);
  /// Makes up every input: floats between 0 and 1, and integers that are 0 or 1, since those suit
  /// every loss.
  snn_status generate(const snn_artifact &artifact, int64_t rows, uint64_t seed, snn_error *error);
  snn_status copyFirstRows(const DataSet &source, int64_t maxRows, snn_error *error);

  /// Checks that every input that `entry` uses is here.
  snn_status require(const snn_artifact &artifact, snn_entry entry, snn_error *error) const;

  /// Passes on the status of a call on this data, adding the file's name to a fault.
  snn_status blame(snn_status status, snn_error *error) const;

  [[nodiscard]] const snn_tensor *find(const snn_slot &slot) const;
  [[nodiscard]] const snn_tensor *data() const { return tensors.data(); }
  [[nodiscard]] size_t size() const { return tensors.size(); }
  [[nodiscard]] bool empty() const { return tensors.empty(); }

private:
  struct Origin {
    const snn_slot *slot;
    std::string path;
    runtime::Buffer<std::byte> storage;
  };

  snn_status add(const snn_slot &slot, const std::string &path, std::span<const int64_t> shape,
                 snn_error *error);
  snn_status readInput(const snn_slot &slot, const std::string &path, snn_error *error);
  snn_status checkExtents(const snn_slot &slot, std::span<const int64_t> shape,
                          snn_error *error) const;

  const char *option;
  /// In step with each other; the API takes the tensors as one array.
  std::vector<snn_tensor> tensors;
  std::vector<Origin> origins;
};

} // namespace smallnn::run

#endif

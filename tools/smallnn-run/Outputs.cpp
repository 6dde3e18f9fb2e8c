#include "tools/smallnn-run/Outputs.h"

#include "runtime/Support/Tensor.h"
#include "tools/smallnn-run/Console.h"
#include "tools/smallnn-run/Npy.h"

#include <algorithm>
#include <filesystem>

namespace smallnn::run {
namespace {

using namespace runtime;

/// Gives every spelling of a path the same form, whether or not the file exists.
std::filesystem::path resolve(const std::string &path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

/// The files that are spoken for, and by which option.
class Claims {
public:
  void add(const std::optional<std::string> &path, const char *owner) {
    if (path)
      owners.emplace(resolve(*path), owner);
  }

  snn_status addOutput(const std::string &path, const char *owner, snn_error *error) {
    if (snn_status status = AtomicFile().create(path.c_str(), error))
      return locate(status, path, error);
    const auto [claim, isNew] = owners.emplace(resolve(path), owner);
    if (isNew)
      return SNN_OK;
    return fail(error, SNN_BAD_ARGUMENT, "{}: {} would overwrite the file of {}", path, owner,
                claim->second);
  }

private:
  std::map<std::filesystem::path, const char *> owners;
};

} // namespace

snn_status checkOutputs(const snn_artifact &artifact, std::span<const Options> members,
                        snn_error *error) {
  Claims claims;
  for (const Options &options : members) {
    claims.add(options.model, "the model");
    claims.add(options.weights, "--weights");
    for (const auto &[name, path] : options.inputs)
      claims.add(path, "--input");
    for (const auto &[name, path] : options.validation)
      claims.add(path, "--validation");
    // --save may carry on in the file that it resumes from.
    if (options.resume && (!options.save || resolve(*options.resume) != resolve(*options.save)))
      claims.add(options.resume, "--resume");
  }
  for (const Options &options : members) {
    if (options.save)
      if (snn_status status = claims.addOutput(*options.save, "--save", error))
        return status;
    for (const auto &[name, path] : options.predictions) {
      const snn_slot *slot = nullptr;
      if (snn_status status = findSlot(artifact, SNN_ROLE_OUTPUT, name.c_str(), slot, error))
        return locate(status, "--predict", error);
      if (snn_status status = claims.addOutput(path, "--predict", error))
        return status;
    }
  }
  return SNN_OK;
}

snn_status writePredictions(snn_model *model, const DataSet &data, const Options &options,
                            snn_error *error) {
  const bool needsOneBatch =
      std::ranges::any_of(slotsOf(*snn_model_describe(model)), [](const snn_slot &slot) {
        return slot.role == SNN_ROLE_OUTPUT && !rowAxis(slot);
      });
  if (snn_status status = snn_model_predict(model, data.data(), data.size(),
                                            needsOneBatch ? 0 : options.batchRows, error))
    return data.blame(status, error);

  // No file appears until all are written.
  std::map<std::string, AtomicFile> files;
  std::string report;
  for (const auto &[name, path] : options.predictions) {
    snn_tensor output;
    if (snn_status status = snn_model_get(model, SNN_ROLE_OUTPUT, name.c_str(), &output, error))
      return status;
    if (snn_status status = files[path].create(path.c_str(), error))
      return locate(status, path, error);
    if (snn_status status = writeNpy(files[path], output, error))
      return locate(status, path, error);
    report += fmt::format("wrote {}: {}{}\n", path, dtypeName(output.dtype), Shape(output));
  }
  for (auto &[path, file] : files)
    if (snn_status status = file.commit(error))
      return locate(status, path, error);
  print(report);
  return SNN_OK;
}

} // namespace smallnn::run

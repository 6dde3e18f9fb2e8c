#include "tools/smallnn-run/Console.h"
#include "tools/smallnn-run/Describe.h"
#include "tools/smallnn-run/Ensemble.h"
#include "tools/smallnn-run/Evaluate.h"
#include "tools/smallnn-run/Jit.h"
#include "tools/smallnn-run/Outputs.h"
#include "tools/smallnn-run/Train.h"

#include <csignal>
#include <cstdio>

using namespace smallnn::run;
using smallnn::runtime::fail;
using smallnn::runtime::locate;

namespace {

snn_status openModel(const Options &options, snn_model **model, snn_error *error) {
  if (snn_status status = options.isSource() ? compileFile(options, model, error)
                                             : snn_model_load(options.model.c_str(),
                                                              &options.modelOptions, model, error))
    return status;
  if (options.modelOptions.blocks > 0 && options.target != SNN_TARGET_AUTO &&
      snn_model_describe(*model)->isa != SNN_ISA_CUDA)
    return fail(error, SNN_BAD_ARGUMENT, "--blocks: {} runs on the CPU, which takes --threads",
                options.model);
  return SNN_OK;
}

snn_status printScore(snn_model *model, const DataSet &data, const char *prefix, int64_t batchRows,
                      snn_error *error) {
  if (data.empty())
    return SNN_OK;
  Score score;
  if (snn_status status = evaluate(model, data, batchRows, score, error))
    return status;
  print(prefix + score.text() + '\n');
  return SNN_OK;
}

snn_status runModel(snn_model *model, const Options &options, snn_error *error) {
  if (snn_status status = restore(model, options, error))
    return status;
  if (snn_status status = setHyperparameters(model, options, error))
    return status;
  const snn_artifact &artifact = *snn_model_describe(model);
  const bool predicts = !options.predictions.empty();
  const bool hasTask = options.epochs || predicts || options.checkGradients;
  if (options.describe || (!hasTask && options.inputs.empty() && options.validation.empty()))
    describe(model);

  if (snn_status status = checkOutputs(artifact, {&options, 1}, error))
    return status;
  DataSet data("--input");
  if (snn_status status = data.read(artifact, options.inputs, error))
    return status;
  DataSet validation("--validation");
  if (snn_status status = validation.read(artifact, options.validation, error))
    return status;
  if (predicts)
    if (snn_status status = data.require(artifact, SNN_ENTRY_PREDICT, error))
      return status;

  if (options.checkGradients)
    if (snn_status status = checkGradients(model, data, options.batchRows, error))
      return status;
  if (!hasTask)
    if (snn_status status = printScore(model, data, "", options.batchRows, error))
      return status;
  if (snn_status status =
          options.epochs ? train(model, data, validation, *options.epochs, options, error)
                         : printScore(model, validation, "validation ", options.batchRows, error))
    return status;
  return predicts ? writePredictions(model, data, options, error) : SNN_OK;
}

} // namespace

int main(int argc, char **argv) {
  Options options;
  if (const std::optional<int> status = parseOptions(argc, argv, options))
    return *status;
  // A write past the limit on file size then fails like any other, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);

  snn_model *model = nullptr;
  snn_error error;
  snn_status status = openModel(options, &model, &error);
  if (status == SNN_OK)
    status =
        options.members ? runEnsemble(model, options, &error) : runModel(model, options, &error);
  for (size_t i = 0; status == SNN_OK && snn_model_choice(model, i); ++i)
    print(snn_model_choice(model, i)->explanation);
  snn_model_destroy(model);
  if (status == SNN_OK)
    return 0;
  std::fprintf(stderr, "smallnn-run: error: %s\n", error.message);
  return 1;
}

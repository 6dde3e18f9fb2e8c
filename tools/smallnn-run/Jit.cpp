#include "tools/smallnn-run/Jit.h"

#include "compiler/Driver/Compile.h"
#include "runtime/Support/File.h"
#include "smallnn/jit.h"
#include "tools/smallnn-run/Console.h"

#include <cstdio>
#include <cstdlib>

#include <dlfcn.h>

namespace smallnn::run {
namespace {

using namespace runtime;

template <typename Function>
snn_status findInJit(const char *name, Function *&function, snn_error *error) {
  void *library = dlopen(SMALLNN_JIT_LIBRARY, RTLD_LAZY);
  function = library ? reinterpret_cast<Function *>(dlsym(library, name)) : nullptr;
  return function ? SNN_OK
                  : fail(error, SNN_SYSTEM_ERROR, "cannot load the compiler: {}", dlerror());
}

} // namespace

snn_status compileFile(const Options &options, snn_model **model, snn_error *error) {
  Buffer<std::byte> text;
  if (snn_status status = readFile(options.model.c_str(), text, error, kSourceBytesToRead))
    return locate(status, options.model, error);
  decltype(snn_model_compile) *compile = nullptr;
  if (snn_status status = findInJit("snn_model_compile", compile, error))
    return status;

  const snn_compile_options compileOptions{.file_name = options.model.c_str(),
                                           .target = options.target,
                                           .gpu_architecture = options.gpuArchitecture,
                                           .tf32 = options.tf32,
                                           .ensemble = options.members.has_value(),
                                           .model = options.modelOptions};
  char *messages = nullptr;
  const snn_status status = compile(reinterpret_cast<const char *>(text.data()), text.size(),
                                    &compileOptions, model, &messages, error);
  if (!messages)
    return status;
  std::fputs(messages, stderr);
  std::free(messages);
  return fail(error, status, "{}: does not compile", options.model);
}

snn_status checkGradients(snn_model *model, const DataSet &data, int64_t batchRows,
                          snn_error *error) {
  const snn_artifact &artifact = *snn_model_describe(model);
  DataSet batch("--input");
  if (snn_status status =
          data.empty() ? batch.generate(artifact, batchRows, snn_model_progress(model).seed, error)
                       : batch.copyFirstRows(data, batchRows, error))
    return status;
  if (snn_status status = batch.require(artifact, SNN_ENTRY_GRADIENTS, error))
    return status;
  decltype(snn_model_check_gradients) *check = nullptr;
  if (snn_status status = findInJit("snn_model_check_gradients", check, error))
    return status;

  bool passed = false;
  char *table = nullptr;
  if (snn_status status = check(model, batch.data(), batch.size(), &passed, &table, error))
    return batch.blame(status, error);
  print(table);
  std::free(table);
  return passed ? SNN_OK : fail(error, SNN_BAD_MODEL, "the gradients do not pass the check");
}

} // namespace smallnn::run

#include "jit/AutoHooks.h"

#include "runtime/Cuda/Driver.h"

#include <mutex>
#include <tuple>

namespace smallnn::jit {
namespace {

struct Context {
  static Context &of(void *context) { return *static_cast<Context *>(context); }

  std::string text;
  std::string fileName;
  CompileOptions options;
  /// What the latest hook gave.
  std::string given;
};

/// The records of all models. Two texts with one hash would only share their choices.
struct Memory {
  using Key = std::tuple<size_t, std::string, bool, std::string>;

  static Key keyOf(const Context &code, const char *call) {
    return {std::hash<std::string>()(code.text), code.options.cpu, code.options.tf32, call};
  }

  std::mutex mutex;
  std::map<Key, std::string> records;
} memory;

snn_status compileForGpu(void *context, const void **bytes, size_t *size, snn_error *error) {
  Context &code = Context::of(context);
  CompileOptions options = code.options;
  options.target = Target::Cuda;
  if (options.gpuArchitecture == 0 &&
      runtime::cuda::findArchitecture(options.gpuArchitecture, error) != SNN_OK)
    return SNN_BAD_MODEL;
  Compilation result = compile({code.text, code.fileName}, options);
  if (!result.errors.empty())
    return runtime::fail(error, SNN_BAD_MODEL, "{}", result.errors);
  code.given = std::move(result.output);
  *bytes = code.given.data();
  *size = code.given.size();
  return SNN_OK;
}

snn_status recall(void *context, const char *key, const char **record, snn_error *) {
  Context &code = Context::of(context);
  const std::scoped_lock lock(memory.mutex);
  if (const auto found = memory.records.find(Memory::keyOf(code, key));
      found != memory.records.end()) {
    code.given = found->second;
    *record = code.given.c_str();
  }
  return SNN_OK;
}

snn_status remember(void *context, const char *key, const char *record, bool, snn_error *) {
  const std::scoped_lock lock(memory.mutex);
  memory.records[Memory::keyOf(Context::of(context), key)] = record;
  return SNN_OK;
}

void release(void *context) { delete &Context::of(context); }

} // namespace

snn_status makeAuto(snn_model *model, Source source, const CompileOptions &options,
                    snn_error *error) {
  auto *context = new Context{std::string(source.text), std::string(source.name), options};
  const snn_auto_hooks hooks{compileForGpu, recall, remember, release, context};
  const snn_status status = snn_model_make_auto(model, &hooks, error);
  if (status != SNN_OK)
    release(context);
  return status;
}

} // namespace smallnn::jit

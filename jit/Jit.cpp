#include "smallnn/jit.h"

#include "compiler/Driver/Compile.h"
#include "compiler/Reference/GradientCheck.h"
#include "jit/AutoHooks.h"
#include "runtime/Cuda/Driver.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Tensor.h"

#include <cstring>
#include <utility>

using namespace smallnn;
using namespace smallnn::runtime;

namespace {

constexpr const char *kDefaultFileName = "model.mlir";

snn_status failWithMessages(std::string_view messages, snn_error *error) {
  // `fail` shortens a first line that is too long, and keeps its end.
  size_t end = messages.rfind('\n', SNN_MESSAGE_BYTES - 1);
  if (end == std::string_view::npos)
    end = messages.find('\n');
  if (messages.size() < SNN_MESSAGE_BYTES && !messages.ends_with('\n'))
    end = messages.size();
  return fail(error, SNN_BAD_MODEL, "{}", messages.substr(0, end));
}

snn_status translate(const snn_compile_options &given, CompileOptions &options, snn_error *error) {
  if (given.target < SNN_TARGET_CPU || given.target > SNN_TARGET_AUTO)
    return fail(error, SNN_BAD_ARGUMENT, "there is no target {}", static_cast<int>(given.target));
  options.ensemble = given.ensemble;
  if (given.cpu)
    options.cpu = given.cpu;
  options.tf32 = given.tf32;
  options.gpuArchitecture = given.gpu_architecture;
  if (given.target != SNN_TARGET_CUDA)
    return SNN_OK;
  options.target = Target::Cuda;
  // The model is loaded at once, so without a device there is no use in compiling it.
  return given.gpu_architecture == 0
             ? runtime::cuda::findArchitecture(options.gpuArchitecture, error)
             : runtime::cuda::requireDriver(error);
}

/// The float64 evaluation runs on the host.
snn_status requireOnHost(const snn_tensor &input, snn_error *error) {
  runtime::cuda::Residence residence;
  if (snn_status status = runtime::cuda::requireDriver(error))
    return status;
  if (snn_status status = runtime::cuda::findResidence(input.data, residence, error))
    return status;
  if (residence.isDeviceOnly())
    return fail(error, SNN_BAD_ARGUMENT,
                "input '{}' is on the GPU, but a gradient check reads it on the host", input.name);
  return SNN_OK;
}

void addArray(reference::Slots &slots, snn_role role, const snn_tensor &tensor) {
  reference::Array &array = slots[{role, tensor.name}];
  array.shape.assign(tensor.shape, tensor.shape + tensor.rank);
  const size_t count = elementCount(tensor);
  if (tensor.dtype == SNN_I64)
    array.integers.assign(static_cast<const int64_t *>(tensor.data),
                          static_cast<const int64_t *>(tensor.data) + count);
  else if (tensor.dtype == SNN_BOOL)
    array.integers.assign(static_cast<const uint8_t *>(tensor.data),
                          static_cast<const uint8_t *>(tensor.data) + count);
  else
    for (size_t i = 0; i < count; ++i)
      array.reals.push_back(elementAt(tensor, i));
}

} // namespace

snn_status snn_model_compile(const char *text, size_t size, const snn_compile_options *options,
                             snn_model **model, char **messages, snn_error *error) {
  if (messages)
    *messages = nullptr;
  if (!model)
    return failNull("model", error);
  *model = nullptr;
  if (!text)
    return failNull("text", error);
  const snn_compile_options given = options ? *options : snn_compile_options{};

  CompileOptions compileOptions;
  if (snn_status status = translate(given, compileOptions, error))
    return status;
  const Source source{{text, size}, given.file_name ? given.file_name : kDefaultFileName};
  const Compilation result = compile(source, compileOptions);
  if (!result.errors.empty()) {
    if (messages)
      *messages = strdup(result.errors.c_str());
    return failWithMessages(result.errors, error);
  }
  snn_status status =
      snn_model_load_bytes(result.output.data(), result.output.size(), &given.model, model, error);
  if (status == SNN_OK && given.target == SNN_TARGET_AUTO)
    status = jit::makeAuto(*model, source, compileOptions, error);
  if (status != SNN_OK)
    snn_model_destroy(std::exchange(*model, nullptr));
  return status;
}

snn_status snn_model_check_gradients(snn_model *model, const snn_tensor *inputs, size_t input_count,
                                     bool *passed, char **table, snn_error *error) {
  if (!passed || !table)
    return failNull(passed ? "table" : "passed", error);
  *passed = false;
  *table = nullptr;
  double loss = 0;
  if (snn_status status = snn_model_gradients(model, inputs, input_count, &loss, error))
    return status;

  const snn_artifact &artifact = *snn_model_describe(model);
  const snn_choice *choice = snn_model_choice(model, 0);
  reference::Slots before;
  reference::Slots compiled;
  for (const snn_slot &slot : slotsOf(artifact)) {
    const auto role = static_cast<snn_role>(slot.role);
    if (role == SNN_ROLE_INPUT) {
      for (const snn_tensor &input : std::span(inputs, input_count)) {
        if (!isUsedBy(slot, SNN_ENTRY_GRADIENTS) || std::strcmp(input.name, slot.name) != 0)
          continue;
        if (artifact.isa == SNN_ISA_CUDA || (choice && choice->on_gpu))
          if (snn_status status = requireOnHost(input, error))
            return status;
        addArray(before, role, input);
      }
    } else if (role != SNN_ROLE_OUTPUT && role != SNN_ROLE_LOSS_SUM) {
      snn_tensor tensor;
      if (snn_status status = snn_model_get(model, role, slot.name, &tensor, error))
        return status;
      addArray(role == SNN_ROLE_GRADIENT ? compiled : before, role, tensor);
    }
  }

  const reference::GradientCheck check = reference::checkGradients(
      {artifact.source, artifact.name}, before, loss, compiled, snn_model_progress(model).seed);
  if (!check.errors.empty())
    return failWithMessages(check.errors, error);
  *passed = check.passed;
  *table = strdup(check.table.c_str());
  return *table ? SNN_OK : fail(error, SNN_NO_MEMORY, "out of memory");
}

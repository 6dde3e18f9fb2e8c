// The C functions: each checks its pointers and calls the model.
#include "runtime/Ensemble/Ensemble.h"
#include "runtime/Model.h"

#include <new>

using namespace smallnn::runtime;

namespace {

/// `code` is an image, or a model to share with.
template <typename Code>
snn_status create(const Code &code, const snn_model_options *given, snn_model **result,
                  snn_error *error) {
  const snn_model_options options = given ? *given : snn_model_options{};
  if (options.threads < 0)
    return fail(error, SNN_BAD_ARGUMENT, "cannot run on {} threads", options.threads);
  if (options.blocks < 0)
    return fail(error, SNN_BAD_ARGUMENT, "cannot run on {} blocks", options.blocks);
  std::unique_ptr<snn_model> model(new (std::nothrow) snn_model);
  if (!model)
    return fail(error, SNN_NO_MEMORY, "out of memory");
  if (snn_status status = model->load(code, options, error))
    return status;
  *result = model.release();
  return SNN_OK;
}

snn_status checkRun(const snn_model *model, const snn_tensor *inputs, size_t inputCount,
                    snn_error *error) {
  if (!model)
    return failNull("model", error);
  return !inputs && inputCount > 0 ? failNull("inputs", error) : SNN_OK;
}

} // namespace

snn_status snn_model_load(const char *path, const snn_model_options *options, snn_model **model,
                          snn_error *error) {
  if (!model)
    return failNull("model", error);
  *model = nullptr;
  if (!path)
    return failNull("path", error);
  Buffer<std::byte> image;
  if (snn_status status = readFile(path, image, error))
    return locate(status, path, error);
  return locate(create(Bytes(image), options, model, error), path, error);
}

snn_status snn_model_load_bytes(const void *bytes, size_t size, const snn_model_options *options,
                                snn_model **model, snn_error *error) {
  if (!model)
    return failNull("model", error);
  *model = nullptr;
  if (!bytes && size > 0)
    return failNull("bytes", error);
  const Bytes image(static_cast<const std::byte *>(bytes), size);
  return locate(create(image, options, model, error), "model in memory", error);
}

snn_status snn_model_spawn(const snn_model *original, const snn_model_options *options,
                           snn_model **model, snn_error *error) {
  if (!model)
    return failNull("model", error);
  *model = nullptr;
  return original ? create(*original, options, model, error) : failNull("original", error);
}

void snn_model_destroy(snn_model *model) { delete model; }

const snn_artifact *snn_model_describe(const snn_model *model) {
  return model ? &model->artifact() : nullptr;
}

snn_progress snn_model_progress(const snn_model *model) {
  return model ? model->progress() : snn_progress{};
}

snn_status snn_model_set_progress(snn_model *model, const snn_progress *progress,
                                  snn_error *error) {
  if (!model || !progress)
    return failNull(model ? "progress" : "model", error);
  return model->setProgress(*progress, error);
}

snn_status snn_model_initialize(snn_model *model, uint64_t seed, snn_error *error) {
  return model ? model->initialize(seed, error) : failNull("model", error);
}

snn_status snn_model_set_stream(snn_model *model, void *stream, snn_error *error) {
  return model ? model->setStream(stream, error) : failNull("model", error);
}

snn_run_info snn_model_run_info(const snn_model *model) {
  return model ? model->runInfo() : snn_run_info{};
}

snn_status snn_model_make_auto(snn_model *model, const snn_auto_hooks *hooks, snn_error *error) {
  return model ? model->makeAuto(hooks ? *hooks : snn_auto_hooks{}, error)
               : failNull("model", error);
}

snn_status snn_model_choose(snn_model *model, snn_entry entry, const snn_tensor *inputs,
                            size_t input_count, int64_t batch_rows, int64_t epochs,
                            snn_error *error) {
  if (snn_status status = checkRun(model, inputs, input_count, error))
    return status;
  return model->choose(entry, {inputs, input_count}, batch_rows, epochs, error);
}

const snn_choice *snn_model_choice(const snn_model *model, size_t index) {
  return model ? model->choice(index) : nullptr;
}

snn_status snn_model_step(snn_model *model, const snn_tensor *inputs, size_t input_count,
                          double *loss, snn_error *error) {
  if (snn_status status = checkRun(model, inputs, input_count, error))
    return status;
  return model->step({inputs, input_count}, loss, error);
}

snn_status snn_model_gradients(snn_model *model, const snn_tensor *inputs, size_t input_count,
                               double *loss, snn_error *error) {
  if (snn_status status = checkRun(model, inputs, input_count, error))
    return status;
  return model->gradients({inputs, input_count}, loss, error);
}

snn_status snn_model_evaluate(snn_model *model, const snn_tensor *inputs, size_t input_count,
                              int64_t batch_rows, double *loss, snn_error *error) {
  if (snn_status status = checkRun(model, inputs, input_count, error))
    return status;
  return model->evaluate({inputs, input_count}, batch_rows, loss, error);
}

snn_status snn_model_predict(snn_model *model, const snn_tensor *inputs, size_t input_count,
                             int64_t batch_rows, snn_error *error) {
  if (snn_status status = checkRun(model, inputs, input_count, error))
    return status;
  return model->predict({inputs, input_count}, batch_rows, error);
}

snn_status snn_model_upload(snn_model *model, snn_tensor *inputs, size_t input_count,
                            snn_error *error) {
  if (snn_status status = checkRun(model, inputs, input_count, error))
    return status;
  return model->upload({inputs, input_count}, error);
}

snn_status snn_model_fit(snn_model *model, const snn_tensor *inputs, size_t input_count,
                         const snn_fit_options *options, snn_error *error) {
  if (snn_status status = checkRun(model, inputs, input_count, error))
    return status;
  return options ? model->fit({inputs, input_count}, *options, error) : failNull("options", error);
}

snn_status snn_ensemble_fit(snn_member *members, size_t member_count,
                            const snn_ensemble_options *options, snn_error *error) {
  if (!members || !options)
    return failNull(members ? "options" : "members", error);
  if (member_count < 1 || member_count > SNN_MAX_MEMBERS)
    return fail(error, SNN_BAD_ARGUMENT, "an ensemble has 1 to {} members, but this one has {}",
                int{SNN_MAX_MEMBERS}, member_count);
  return fitEnsemble({members, member_count}, *options, error);
}

snn_status snn_model_get(const snn_model *model, snn_role role, const char *name,
                         snn_tensor *tensor, snn_error *error) {
  if (!model || !tensor)
    return failNull(model ? "tensor" : "model", error);
  return model->get(role, name, *tensor, error);
}

snn_status snn_model_get_on_device(const snn_model *model, snn_role role, const char *name,
                                   snn_tensor *tensor, snn_error *error) {
  if (!model || !tensor)
    return failNull(model ? "tensor" : "model", error);
  return model->getOnDevice(role, name, *tensor, error);
}

snn_status snn_model_set(snn_model *model, snn_role role, const snn_tensor *tensor,
                         snn_error *error) {
  if (!model || !tensor)
    return failNull(model ? "tensor" : "model", error);
  return model->set(role, *tensor, error);
}

snn_status snn_model_bind(snn_model *model, snn_role role, const snn_tensor *tensor,
                          snn_error *error) {
  if (!model || !tensor)
    return failNull(model ? "tensor" : "model", error);
  return model->bind(role, *tensor, error);
}

snn_status snn_model_get_hyperparameter(const snn_model *model, const char *name, double *value,
                                        snn_error *error) {
  if (!value)
    return failNull("value", error);
  snn_tensor tensor;
  if (snn_status status = snn_model_get(model, SNN_ROLE_HYPERPARAMETER, name, &tensor, error))
    return status;
  *value = elementAt(tensor, 0);
  return SNN_OK;
}

snn_status snn_model_set_hyperparameter(snn_model *model, const char *name, double value,
                                        snn_error *error) {
  const snn_tensor tensor{name, &value, SNN_F64};
  return snn_model_set(model, SNN_ROLE_HYPERPARAMETER, &tensor, error);
}

snn_status snn_model_save(const snn_model *model, const char *path, snn_contents contents,
                          snn_error *error) {
  if (!model || !path)
    return failNull(model ? "path" : "model", error);
  return model->save(path, contents, error);
}

snn_status snn_model_restore(snn_model *model, const char *path, snn_contents contents,
                             snn_error *error) {
  if (!model || !path)
    return failNull(model ? "path" : "model", error);
  return model->restore(path, contents, error);
}

/* The benchmark's loops as a C program has them, for compare.jl. Each makes `calls` calls. */
#include "smallnn/smallnn.h"

SNN_API snn_status stepLoop(snn_model *model, const snn_tensor *inputs, size_t input_count,
                            int64_t calls, double *loss, snn_error *error) {
  snn_status status = SNN_OK;
  for (int64_t i = 0; i < calls && status == SNN_OK; ++i)
    status = snn_model_step(model, inputs, input_count, loss, error);
  return status;
}

SNN_API snn_status predictLoop(snn_model *model, const snn_tensor *inputs, size_t input_count,
                               int64_t calls, const char *name, snn_tensor *output,
                               snn_error *error) {
  snn_status status = SNN_OK;
  for (int64_t i = 0; i < calls && status == SNN_OK; ++i) {
    status = snn_model_predict(model, inputs, input_count, 0, error);
    if (status == SNN_OK)
      status = snn_model_get(model, SNN_ROLE_OUTPUT, name, output, error);
  }
  return status;
}

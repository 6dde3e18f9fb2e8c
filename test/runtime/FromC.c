/* Trains the classifier named on the command line, through the C API as C sees it. */
#include "smallnn/smallnn.h"

#include <stdio.h>

#define CHECK(condition)                                                                           \
  if (!(condition))                                                                                \
  return fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, error.message), 1

int main(int argc, char **argv) {
  static const float kX[3][4] = {{1, 0, 0, 1}, {0, 1, 0, 1}, {0, 0, 1, 1}};
  static const int64_t kY[3] = {2, 0, 1};
  const snn_tensor inputs[] = {{"x", kX, SNN_F32, 2, {3, 4}}, {"y", kY, SNN_I64, 1, {3}}};
  snn_error error = {""};
  snn_model *model = NULL;
  CHECK(argc == 2);
  CHECK(snn_model_load(argv[1], NULL, &model, &error) == SNN_OK);

  double before = 0;
  double after = 0;
  const snn_fit_options fit = {.epochs = 100, .batch_rows = 2, .shuffle = true};
  CHECK(snn_model_step(model, inputs, 2, &before, &error) == SNN_OK);
  CHECK(snn_model_fit(model, inputs, 2, &fit, &error) == SNN_OK);
  CHECK(snn_model_evaluate(model, inputs, 2, 0, &after, &error) == SNN_OK);
  CHECK(after < before / 10);
  CHECK(snn_model_progress(model).steps == 201);

  snn_tensor logits;
  CHECK(snn_model_predict(model, inputs, 1, 0, &error) == SNN_OK);
  CHECK(snn_model_get(model, SNN_ROLE_OUTPUT, "logits", &logits, &error) == SNN_OK);
  CHECK(((const float *)logits.data)[2] > ((const float *)logits.data)[0]);

  CHECK(snn_model_step(model, inputs, 1, NULL, NULL) == SNN_BAD_ARGUMENT);
  CHECK(snn_model_step(model, NULL, 2, NULL, &error) == SNN_BAD_ARGUMENT);
  CHECK(snn_model_step(NULL, inputs, 2, NULL, &error) == SNN_BAD_ARGUMENT);
  CHECK(snn_model_fit(model, inputs, 2, NULL, &error) == SNN_BAD_ARGUMENT);
  CHECK(snn_model_save(model, NULL, SNN_CHECKPOINT, &error) == SNN_BAD_ARGUMENT);
  CHECK(snn_model_set_hyperparameter(model, NULL, 1, &error) == SNN_BAD_ARGUMENT);
  snn_model_destroy(model);

  CHECK(snn_model_load(NULL, NULL, &model, &error) == SNN_BAD_ARGUMENT && model == NULL);
  snn_model_destroy(NULL);
  return 0;
}

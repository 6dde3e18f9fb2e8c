/* Trains through libsmallnn, which owns the memory, checks the inputs, shuffles and uses threads.
 *
 *   smallnnc model.mlir -o step.so
 *   cc with_runtime.c -lsmallnn -o with_runtime && ./with_runtime step.so
 *
 * docs/api.md tells how to install the library.
 */
#include <smallnn/smallnn.h>

#include <stdio.h>

enum { ROWS = 256, BATCH_ROWS = 32, EPOCHS = 200 };

static snn_status train(snn_model *model, snn_error *error) {
  float x[ROWS];
  float y[ROWS];
  for (int row = 0; row < ROWS; ++row) {
    x[row] = (float)row * 2 / ROWS - 1;
    y[row] = x[row] * x[row];
  }
  const snn_tensor inputs[] = {
      {.name = "x", .data = x, .dtype = SNN_F32, .rank = 2, .shape = {ROWS, 1}},
      {.name = "y", .data = y, .dtype = SNN_F32, .rank = 2, .shape = {ROWS, 1}}};

  double losses[EPOCHS];
  const snn_fit_options options = {
      .epochs = EPOCHS, .batch_rows = BATCH_ROWS, .shuffle = true, .epoch_losses = losses};
  const snn_status status = snn_model_fit(model, inputs, 2, &options, error);
  if (status == SNN_OK)
    printf("epoch 1: loss %f\nepoch %d: loss %f\n", losses[0], EPOCHS, losses[EPOCHS - 1]);
  return status;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: with_runtime step.so\n");
    return 2;
  }
  snn_model *model;
  snn_error error;
  snn_status status = snn_model_load(argv[1], NULL, &model, &error);
  if (status == SNN_OK)
    status = train(model, &error);
  snn_model_destroy(model);
  if (status == SNN_OK)
    return 0;
  fprintf(stderr, "%s\n", error.message);
  return 1;
}

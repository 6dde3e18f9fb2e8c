/* Trains with nothing but the compiled model and its header.
 *
 *   smallnnc model.mlir -o step.so
 *   cc -I. standalone.c ./step.so -o standalone && ./standalone
 */
#include "step.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 256, BATCH_ROWS = 32, EPOCHS = 200 };

static void require(const char *problem) {
  if (problem) {
    fprintf(stderr, "%s\n", problem);
    exit(1);
  }
}

/* The caller owns all memory. Eight bytes hold an element of any type. */
static void *allocate(const snn_slot *slot) {
  size_t elements = 1;
  for (int axis = 0; axis < slot->rank; ++axis)
    elements *= slot->shape[axis] == SNN_ROWS ? ROWS : slot->shape[axis];
  void *memory = calloc(elements, 8);
  require(memory ? NULL : "out of memory");
  return memory;
}

static void run(snn_entry entry, void *const *slots, int64_t rows, int64_t batchRows) {
  static _Alignas(SNN_WORKSPACE_ALIGNMENT) char workspace[1 << 20];
  snn_call call = {.slots = slots,
                   .workspace = workspace,
                   .end = rows,
                   .batch_rows = batchRows,
                   .data_rows = ROWS};
  require(snn_artifact_run(&parabola_artifact, entry, &call, sizeof workspace));
}

int main(void) {
  void *slots[PARABOLA_SLOT_COUNT];
  for (int i = 0; i < PARABOLA_SLOT_COUNT; ++i)
    slots[i] = allocate(&parabola_artifact.slots[i]);

  float *x = slots[PARABOLA_INPUT_X];
  float *y = slots[PARABOLA_INPUT_Y];
  for (int row = 0; row < ROWS; ++row) {
    /* A stride spreads each batch over the whole interval. */
    x[row] = (float)(row * 37 % ROWS) * 2 / ROWS - 1;
    y[row] = x[row] * x[row];
  }

  *(int64_t *)slots[PARABOLA_SEED] = 1;
  run(SNN_ENTRY_INITIALIZE, slots, 1, 1);

  double *lossSum = slots[PARABOLA_LOSS_SUM];
  for (int epoch = 1; epoch <= EPOCHS; ++epoch) {
    *lossSum = 0;
    run(SNN_ENTRY_TRAIN, slots, ROWS, BATCH_ROWS);
    if (epoch == 1 || epoch == EPOCHS)
      printf("epoch %d: loss %f\n", epoch, *lossSum / ROWS);
  }

  for (int i = 0; i < PARABOLA_SLOT_COUNT; ++i)
    free(slots[i]);
  return 0;
}

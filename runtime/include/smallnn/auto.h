/* Models that choose their own device and thread count. The conventions of smallnn.h hold.
 *
 * The first call of each kind times the candidates on its inputs and on a copy of the model's
 * state. Calls are of one kind if they have the same entry, their arrays lie in the same places,
 * and their batch size, length and number of steps are near each other. */
#ifndef SMALLNN_AUTO_H
#define SMALLNN_AUTO_H

#include "smallnn/smallnn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Any of these may be NULL, and none may use the model. What one gives is copied before the next is
 * called. If one fails, it fills `error`, which is never NULL, and the model's call fails. */
typedef struct snn_auto_hooks {
  /* Gives the same model with the same entries, compiled for CUDA. It is called only when a GPU is
   * there and may be faster. After SNN_BAD_MODEL the call goes on, and the model does without. */
  snn_status (*compile_for_gpu)(void *context, const void **bytes, size_t *size, snn_error *error);
  /* Gives what `remember` got for `key`, or else leaves *record NULL. A key names the kind of call,
   * the cores and the GPU, but neither the code nor the processor. */
  snn_status (*recall)(void *context, const char *key, const char **record, snn_error *error);
  /* A record is not lasting if the machine was busy or the GPU failed: keep it only in memory. */
  snn_status (*remember)(void *context, const char *key, const char *record, bool is_lasting,
                         snn_error *error);
  /* Called when the model is destroyed. */
  void (*release)(void *context);
  void *context;
} snn_auto_hooks;

/* Makes a model for the CPU choose from now on, within its options' `threads`. `hooks` is copied,
 * and may be NULL. After a failure, none of them is called. */
SNN_API snn_status snn_model_make_auto(snn_model *model, const snn_auto_hooks *hooks,
                                       snn_error *error);

/* Makes the choice that a call on these inputs would, and runs nothing on the model's own state.
 * `epochs` is a fit's, and 1 for any other call. Outputs cannot be read until they are next
 * computed. A model that does not choose only checks the arguments. */
SNN_API snn_status snn_model_choose(snn_model *model, snn_entry entry, const snn_tensor *inputs,
                                    size_t input_count, int64_t batch_rows, int64_t epochs,
                                    snn_error *error);

typedef struct snn_choice {
  bool on_gpu;
  int32_t threads; /* 0 on the GPU */
  /* Lines of text: the kind of call, the choice, and each candidate's time or why it has none. */
  const char *explanation;
} snn_choice;

/* The model's choices, with that of the latest call at 0; NULL past the last. The result lasts
 * until the model next runs or chooses. */
SNN_API const snn_choice *snn_model_choice(const snn_model *model, size_t index);

#ifdef __cplusplus
}
#endif
#endif

/* The parts of the API that need the compiler. Link with libsmallnn-jit.so and libsmallnn.so.
 * The conventions of smallnn.h hold. Several threads may compile at once. */
#ifndef SMALLNN_JIT_H
#define SMALLNN_JIT_H

#include "smallnn/auto.h"
#include "smallnn/smallnn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* SNN_TARGET_AUTO gives a model that chooses, as auto.h describes. It compiles for CUDA when it
 * first needs to, and all such models of one text share their choices for the life of the process.
 */
typedef enum snn_target { SNN_TARGET_CPU, SNN_TARGET_CUDA, SNN_TARGET_AUTO } snn_target;

/* Passing NULL for the options is the same as passing zeros. */
typedef struct snn_compile_options {
  /* The file name in messages; NULL for "model.mlir". */
  const char *file_name;
  /* As smallnnc's --cpu; NULL for this machine's. */
  const char *cpu;
  snn_target target;
  /* CUDA: 90 for sm_90; 0 for that of the GPU that the model will run on. */
  int32_t gpu_architecture;
  /* CUDA: as smallnnc's --tf32. */
  bool tf32;
  /* As smallnnc's --ensemble. */
  bool ensemble;
  snn_model_options model;
} snn_compile_options;

/* Compiles and loads a model's text. Destroy *model when done; it is NULL on failure.
 *
 * With SNN_BAD_MODEL, `error` holds as many whole lines of the compiler's messages as fit. Unless
 * `messages` is NULL, *messages is then all of them, to be passed to free; otherwise it is NULL. */
SNN_API snn_status snn_model_compile(const char *text, size_t size,
                                     const snn_compile_options *options, snn_model **model,
                                     char **messages, snn_error *error);

/* Checks one batch's compiled gradients against a float64 evaluation of the model's source, and
 * that against finite differences. Success says that the check ran: *passed is its verdict, and
 * *table, to be passed to free, has a line for each parameter. The host must be able to read the
 * inputs. */
SNN_API snn_status snn_model_check_gradients(snn_model *model, const snn_tensor *inputs,
                                             size_t input_count, bool *passed, char **table,
                                             snn_error *error);

#ifdef __cplusplus
}
#endif
#endif

/* Trains many models in one call. The conventions of smallnn.h hold. */
#ifndef SMALLNN_ENSEMBLE_H
#define SMALLNN_ENSEMBLE_H

#include "smallnn/smallnn.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { SNN_MAX_MEMBERS = 65535 };

/* Gives the model that loading the code of `original` with these options would, but the two share
 * that code, and on CUDA their context. Either may be destroyed first. */
SNN_API snn_status snn_model_spawn(const snn_model *original, const snn_model_options *options,
                                   snn_model **model, snn_error *error);

/* What a member was trained on. */
typedef enum snn_place {
  SNN_PLACE_ALONE, /* as by snn_model_fit, on one of the call's threads */
  SNN_PLACE_LANE,  /* a lane of the CPU's vectors */
  SNN_PLACE_BLOCK  /* a block of a launch that it shared */
} snn_place;

typedef struct snn_member {
  snn_model *model;
  /* Members may share arrays, and may differ in their rows. */
  const snn_tensor *inputs;
  size_t input_count;
  /* As in snn_fit_options. */
  double *epoch_losses;
  /* Results. `error` is filled if `status` is not SNN_OK. */
  snn_place place;
  snn_status status;
  snn_error error;
} snn_member;

typedef struct snn_ensemble_options {
  /* As in snn_fit_options, for each member. */
  int64_t epochs;
  int64_t batch_rows;
  bool shuffle;
  /* The most threads for all members together; 0 for the cores that this thread may run on. */
  int32_t threads;
  /* NULL, or called on the caller's thread about every 25 ms, with the part of all steps that is
   * done. Returning false stops the fit. Of the members it may only ask their progress. */
  bool (*on_progress)(double done, void *context);
  void *context;
} snn_ensemble_options;

/* Does for each member what snn_model_fit would, to rounding. Members share vectors or launches if
 * they were spawned from one model that was compiled with --ensemble.
 *
 * A member that fails keeps its completed steps, and the others go on. The call then ends with the
 * status and error of the first such member. If no member has failed but the call has, then an
 * argument was refused and none was trained. */
SNN_API snn_status snn_ensemble_fit(snn_member *members, size_t member_count,
                                    const snn_ensemble_options *options, snn_error *error);

#ifdef __cplusplus
}
#endif
#endif

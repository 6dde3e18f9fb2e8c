/* Loads compiled models, trains them and runs them. Link with libsmallnn.so.
 *
 * Errors: a function that can fail returns a status and, on failure, fills `error` unless it is
 * NULL. Nothing here prints, throws or exits.
 * Ownership: only snn_model_bind keeps a pointer of the caller's after it returns.
 * Threads: use a model from one thread at a time. Separate models share nothing.
 * CUDA: a model lives in the context that was current when it was loaded, or else in the primary
 * context of device 0, and every call leaves the thread's current context as it found it. All work
 * goes to the model's stream, and a call waits for it only to give something back. */
#ifndef SMALLNN_SMALLNN_H
#define SMALLNN_SMALLNN_H

#include "smallnn/abi.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SNN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum snn_status {
  SNN_OK,
  SNN_BAD_ARGUMENT,
  SNN_BAD_FILE,    /* damaged, of another kind, or for another model */
  SNN_BAD_VERSION, /* for another ABI, checkpoint format, CPU or GPU */
  SNN_BAD_MODEL,   /* refused by the compiler */
  SNN_BAD_DATA,    /* a value that the model refuses, such as a label out of range */
  SNN_NO_MEMORY,
  SNN_SYSTEM_ERROR, /* a file or a thread was not to be had, or a call of CUDA failed */
  SNN_NO_DEVICE     /* CUDA was asked for, but this process has no driver or no GPU */
} snn_status;

enum { SNN_MESSAGE_BYTES = 1024 };

typedef struct snn_error {
  char message[SNN_MESSAGE_BYTES];
  /* With SNN_BAD_DATA, the refused value and its row in the caller's arrays; otherwise row is -1.
   */
  int64_t row;
  double value;
} snn_error;

/* A named view of a contiguous array in C order, aligned to its element. A CUDA model takes arrays
 * in the host's memory and in its own device's. */
typedef struct snn_tensor {
  const char *name;
  const void *data;
  snn_dtype dtype;
  int32_t rank;
  int64_t shape[SNN_MAX_RANK];
} snn_tensor;

/* Compiled code with its own parameters, optimizer state, hyperparameters and workspace. */
typedef struct snn_model snn_model;

/* Loading ------------------------------------------------------------------------------------- */

/* Passing NULL for the options is the same as passing zeros. */
typedef struct snn_model_options {
  /* Decides the initial parameters, the dropout masks and the shuffles. */
  uint64_t seed;
  /* The most threads that a call may use; 0 for the cores that this thread may run on. */
  int32_t threads;
  /* CUDA: 0 to choose the number of blocks for each call. Otherwise calls run on this many, or on
   * as many as the device and the schedule hold at once, which is for measuring and testing. */
  int32_t blocks;
  /* CUDA: the CUstream or cudaStream_t to work on; NULL for the default stream. Keep it until the
   * model is destroyed or has another. */
  void *stream;
} snn_model_options;

/* Loads and initialises a compiled model. Destroy *model when done; it is NULL on failure.
 * A compiled model is machine code: load only those that you trust. */
SNN_API snn_status snn_model_load(const char *path, const snn_model_options *options,
                                  snn_model **model, snn_error *error);
SNN_API snn_status snn_model_load_bytes(const void *bytes, size_t size,
                                        const snn_model_options *options, snn_model **model,
                                        snn_error *error);
/* `model` may be NULL. */
SNN_API void snn_model_destroy(snn_model *model);

/* The model's name, source and slots. The result lives as long as the model. */
SNN_API const snn_artifact *snn_model_describe(const snn_model *model);

/* Puts the model in the state that loading it with this seed gives. */
SNN_API snn_status snn_model_initialize(snn_model *model, uint64_t seed, snn_error *error);

/* Replaces the options' `stream`. Later work waits, on the device, for the work queued so far.
 * A model for the CPU ignores it. */
SNN_API snn_status snn_model_set_stream(snn_model *model, void *stream, snn_error *error);

/* Running -------------------------------------------------------------------------------------
 * Inputs are matched by name, and those that a call does not use may be left out. `loss` may be
 * NULL. Where there is a `batch_rows`, 0 takes all rows as one batch.
 *
 * On CUDA, a call that gives no loss, has no data to check and has all its inputs on the device
 * returns once its kernel is queued. The kernel reads the inputs in the stream's order. */

/* Trains on one batch, and gives its loss before the update. A failed step changes nothing. */
SNN_API snn_status snn_model_step(snn_model *model, const snn_tensor *inputs, size_t input_count,
                                  double *loss, snn_error *error);

/* Computes one batch's loss and gradients, for snn_model_get, and updates nothing. */
SNN_API snn_status snn_model_gradients(snn_model *model, const snn_tensor *inputs,
                                       size_t input_count, double *loss, snn_error *error);

/* Gives the mean of the batches' losses, weighted by their rows, without dropout. */
SNN_API snn_status snn_model_evaluate(snn_model *model, const snn_tensor *inputs,
                                      size_t input_count, int64_t batch_rows, double *loss,
                                      snn_error *error);

/* Computes every output for every row, for snn_model_get, without dropout. */
SNN_API snn_status snn_model_predict(snn_model *model, const snn_tensor *inputs, size_t input_count,
                                     int64_t batch_rows, snn_error *error);

/* Copies inputs to a CUDA model's device, so that several calls need not upload them each, and
 * points `inputs` at the copies. These last until the next snn_model_upload. Inputs that are on the
 * device already, and all those of a model for the CPU, stay as they are. */
SNN_API snn_status snn_model_upload(snn_model *model, snn_tensor *inputs, size_t input_count,
                                    snn_error *error);

/* How far training has come. Checkpoints hold it. */
typedef struct snn_progress {
  uint64_t seed;
  int64_t steps;  /* completed by snn_model_step and snn_model_fit */
  int64_t epochs; /* completed by snn_model_fit */
  /* The unfinished epoch has done `rows_done` of `rows`, at a mean loss of loss_sum / rows_done. */
  int64_t rows_done;
  int64_t rows;
  double loss_sum;
} snn_progress;

SNN_API snn_progress snn_model_progress(const snn_model *model);

/* Replaces the progress, and with it the seed of later random values and shuffles. */
SNN_API snn_status snn_model_set_progress(snn_model *model, const snn_progress *progress,
                                          snn_error *error);

typedef struct snn_fit_options {
  /* The number of epochs to finish, counting one that an earlier call left unfinished. */
  int64_t epochs;
  int64_t batch_rows;
  /* An epoch's order depends only on the model's seed, the epoch's number and the row count. */
  bool shuffle;
  /* NULL, or `epochs` elements. Each finished epoch writes its mean loss, weighted by rows. */
  double *epoch_losses;
  /* NULL, or called between steps about every 25 ms. Returning false stops the fit, with SNN_OK.
   * It may read and save the model, but not run, initialise, restore or destroy it. */
  bool (*on_progress)(const snn_progress *progress, void *context);
  void *context;
} snn_fit_options;

/* Trains over a data set; an epoch's last batch may be short. A fit that fails or is stopped keeps
 * its completed steps, and the next one goes on from there. If that has another number of rows, it
 * begins the unfinished epoch again. */
SNN_API snn_status snn_model_fit(snn_model *model, const snn_tensor *inputs, size_t input_count,
                                 const snn_fit_options *options, snn_error *error);

/* How the latest call that ran compiled code did so; all zero before the first. */
typedef struct snn_run_info {
  int32_t schedule; /* an index into the artifact's schedules */
  int32_t workers;  /* the CPU's shares of the work, or CUDA's blocks */
  bool clustered;   /* whether the blocks were one cluster */
  int64_t launches; /* the kernels that this model has launched in all */
} snn_run_info;

SNN_API snn_run_info snn_model_run_info(const snn_model *model);

/* Reading and writing ------------------------------------------------------------------------- */

/* Gives a view of a parameter, state, hyperparameter, gradient or output. The model owns the
 * memory, and later calls change it. A view of an output ends at the next call that computes
 * outputs; the others live as long as the model. Gradients and outputs are there only if the latest
 * call that computes them succeeded. On CUDA the view is of a copy in the host's memory: to see
 * what later calls did, get it again. */
SNN_API snn_status snn_model_get(const snn_model *model, snn_role role, const char *name,
                                 snn_tensor *tensor, snn_error *error);

/* As snn_model_get, but the view is of a CUDA model's own memory on the device. It does not wait:
 * the values are there in the order of the model's stream. */
SNN_API snn_status snn_model_get_on_device(const snn_model *model, snn_role role, const char *name,
                                           snn_tensor *tensor, snn_error *error);

/* Copies finite values into the parameter, state or hyperparameter that `tensor` names. */
SNN_API snn_status snn_model_set(snn_model *model, snn_role role, const snn_tensor *tensor,
                                 snn_error *error);

/* Makes the model work on the caller's array, in place of its own parameter, state, gradient or
 * output of that name. Nothing is copied and no value is checked: each later call reads the array
 * as it then is, and writes to it. Keep it until the model is destroyed or the slot is bound again;
 * NULL data goes back to the model's own array. An array that is written may overlap no other, and
 * an output must have the extents of the calls that compute it.
 *
 * A CUDA model works in place on its device's memory, which for all but outputs must be aligned to
 * 16 bytes. It copies the host's memory in and out for each call, and waits. */
SNN_API snn_status snn_model_bind(snn_model *model, snn_role role, const snn_tensor *tensor,
                                  snn_error *error);

SNN_API snn_status snn_model_get_hyperparameter(const snn_model *model, const char *name,
                                                double *value, snn_error *error);
SNN_API snn_status snn_model_set_hyperparameter(snn_model *model, const char *name, double value,
                                                snn_error *error);

typedef enum snn_contents {
  SNN_CHECKPOINT, /* parameters, state, hyperparameters and progress */
  SNN_WEIGHTS     /* parameters alone, as in a PyTorch state_dict */
} snn_contents;

/* Writes a safetensors file. On failure, whatever was at `path` is still there. */
SNN_API snn_status snn_model_save(const snn_model *model, const char *path, snn_contents contents,
                                  snn_error *error);

/* Reads `contents` from a safetensors file. On failure, the model is unchanged. */
SNN_API snn_status snn_model_restore(snn_model *model, const char *path, snn_contents contents,
                                     snn_error *error);

#ifdef __cplusplus
}
#endif
#endif

/* The contract between a compiled model (an "artifact", such as step.so) and its caller.
 *
 * An artifact exports one constant, `smallnn_artifact`. It owns no memory and keeps no state:
 * the caller passes a table of pointers, one for each slot, and a workspace. */
#ifndef SMALLNN_ABI_H
#define SMALLNN_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  SNN_ABI_VERSION = 1,
  SNN_MAX_RANK = 8,
  SNN_WORKSPACE_ALIGNMENT = 64,
  /* Extents in a slot's shape that are chosen at run time. */
  SNN_ROWS = -1,
  SNN_TIME = -2,
  /* The `row` of a fault that asks for the step again, with a longer `tape`. */
  SNN_TAPE_IS_FULL = -2,
  SNN_FIRST_TAPE = 32,
  SNN_PACK_MEMBERS = 16
};

/* A bool takes one byte. */
typedef enum snn_dtype { SNN_F32, SNN_F64, SNN_I64, SNN_BOOL } snn_dtype;

typedef enum snn_role {
  SNN_ROLE_INPUT,
  SNN_ROLE_OUTPUT,
  SNN_ROLE_PARAMETER,      /* frozen ones too */
  SNN_ROLE_GRADIENT,       /* named as its parameter; absent where the loss does not reach it */
  SNN_ROLE_STATE,          /* the optimizer's moments and step count, and the random counter */
  SNN_ROLE_HYPERPARAMETER, /* an f64 scalar */
  SNN_ROLE_SEED,           /* an i64 scalar that the caller sets before SNN_ENTRY_INITIALIZE */
  SNN_ROLE_LOSS_SUM        /* an f64 scalar; each step adds its loss times its rows */
} snn_role;

typedef enum snn_entry {
  SNN_ENTRY_INITIALIZE, /* writes parameters, state and hyperparameters; call it with one row */
  SNN_ENTRY_TRAIN,      /* loss, gradients and update */
  SNN_ENTRY_GRADIENTS,  /* loss and gradients as in training; changes no state */
  SNN_ENTRY_EVALUATE,   /* loss, without dropout */
  SNN_ENTRY_PREDICT,    /* outputs, without dropout */
  /* Trains several copies of the model, and writes no outputs. On the CPU, every slot's array has
   * one more axis, last, of SNN_PACK_MEMBERS, and a fault of one member stops them all. On CUDA,
   * see smallnn/launch.h. */
  SNN_ENTRY_ENSEMBLE
} snn_entry;

/* The instructions that an artifact needs. */
typedef enum snn_isa {
  SNN_ISA_X86_64,    /* SSE2 */
  SNN_ISA_X86_64_V3, /* AVX2 and FMA */
  SNN_ISA_X86_64_V4, /* AVX-512 F, BW, CD, DQ and VL */
  SNN_ISA_ARM64,     /* NEON */
  SNN_ISA_CUDA
} snn_isa;

/* A contiguous array in C order, aligned to its element. Role and name identify it. */
typedef struct snn_slot {
  const char *name;
  int32_t role;     /* snn_role */
  int32_t dtype;    /* snn_dtype */
  uint32_t entries; /* bit `snn_entry` is set if that entry reads or writes the slot */
  int32_t rank;
  int64_t shape[SNN_MAX_RANK];
} snn_slot;

/* A condition on the data that did not hold. */
typedef struct snn_fault {
  const char *message; /* "model.mlir:7:11: label is outside 0 to 9"; lives with the artifact */
  int64_t row;         /* in the caller's arrays, or -1 */
  double value;
} snn_fault;

/* One step for each `batch_rows` positions of [first, end); the last step may be shorter. */
typedef struct snn_call {
  void *const *slots;   /* one for each slot; those that the entry does not use may be NULL */
  void *workspace;      /* need not be initialised, and holds nothing between calls */
  const int64_t *order; /* position -> row, each below data_rows; NULL for the identity */
  int64_t first;
  int64_t end;
  int64_t batch_rows; /* at least 1 */
  int64_t data_rows;  /* the SNN_ROWS extent of the caller's arrays */
  int64_t time;       /* their SNN_TIME extent */
  /* Results. A step that faults changes no parameter or state, and ends the call. */
  int64_t steps_done;
  snn_fault fault; /* its message is NULL if every step completed */
  /* Not a result: the most steps that an adaptive solver has room for. Other models ignore it. */
  int64_t tape;
} snn_call;

/* Returns once every worker of the call has entered it, and orders their memory accesses. */
typedef void snn_barrier(void *team, int32_t worker);

/* One way to run an entry. For a given batch, use the entry's first schedule that fits. */
typedef struct snn_schedule {
  int32_t entry; /* snn_entry */
  int32_t max_workers;
  int64_t max_rows;
  /* A step's estimated time with w workers, in nanoseconds, is
   *   (fixed_ns + row_ns * max(rows, worker_rows * w)) / w + (w > 1 ? team_ns * log2(w) : 0).
   * If worker_rows is 0, the results are the same for every w. */
  int64_t worker_rows;
  double fixed_ns;
  double row_ns;
  double team_ns;
  /* Reads only the call's `batch_rows`, `time` and `tape`. INT64_MAX stands for a size that is
   * too large to count. */
  int64_t (*workspace_bytes)(const snn_call *call, int32_t workers);
  /* Each of `workers` threads calls this with the same arguments and its own `worker`. The call's
   * results are complete when all have returned. One worker needs no barrier. NULL for CUDA. */
  void (*run)(snn_call *call, int32_t worker, int32_t workers, snn_barrier *barrier, void *team);
} snn_schedule;

/* What a schedule has besides on CUDA, where a worker is a block of threads. */
typedef struct snn_cuda_schedule {
  const char *kernel;   /* all schedules of an entry have the same one */
  int32_t shared_bytes; /* dynamic shared memory */
  int32_t has_checks;   /* whether it can fault */
  /* A step's estimated time with w workers is that of `snn_schedule`, with its last term replaced
   * by `serial_ns`, plus `cluster_ns` for a cluster or `team_ns` for any other team. */
  double serial_ns;
  double cluster_ns;
} snn_cuda_schedule;

/* Kernels that follow smallnn/launch.h. */
typedef struct snn_cuda_code {
  const void *cubin;
  int64_t cubin_bytes;
  int64_t architecture;               /* 90 for sm_90 */
  const snn_cuda_schedule *schedules; /* one for each of the artifact's */
  const char *const *messages;        /* of the checks */
} snn_cuda_code;

typedef struct snn_artifact {
  int32_t abi_version; /* the first field in every version */
  int32_t isa;         /* snn_isa */
  int32_t slot_count;
  int32_t schedule_count;
  const snn_slot *slots;
  const snn_schedule *schedules;
  const char *name;
  const char *source;        /* the model's text */
  const snn_cuda_code *cuda; /* NULL unless isa is SNN_ISA_CUDA */
} snn_artifact;

/* Whether this machine can run code for `isa`. */
static inline int snn_isa_is_supported(int32_t isa) {
#if defined(__x86_64__)
  const int v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                 __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const int v4 = v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                 __builtin_cpu_supports("avx512vl");
  return isa == SNN_ISA_X86_64 || (isa == SNN_ISA_X86_64_V3 && v3) ||
         (isa == SNN_ISA_X86_64_V4 && v4);
#elif defined(__aarch64__)
  return isa == SNN_ISA_ARM64;
#else
  return 0;
#endif
}

/* The schedule that runs `entry` on batches of `batch_rows`; NULL if the model has none. */
static inline const snn_schedule *snn_artifact_schedule(const snn_artifact *artifact,
                                                        snn_entry entry, int64_t batch_rows) {
  for (int32_t i = 0; i < artifact->schedule_count; ++i) {
    const snn_schedule *schedule = &artifact->schedules[i];
    if (schedule->entry == (int32_t)entry && batch_rows <= schedule->max_rows)
      return schedule;
  }
  return 0;
}

/* Runs `entry` on the calling thread. Returns NULL, or a message that says what went wrong. */
static inline const char *snn_artifact_run(const snn_artifact *artifact, snn_entry entry,
                                           snn_call *call, int64_t workspace_bytes) {
  if (artifact->abi_version != SNN_ABI_VERSION)
    return "the model was compiled for another ABI version; compile it again";
  if (artifact->isa == SNN_ISA_CUDA)
    return "the model was compiled for CUDA; run it with snn_model_load";
  if (!snn_isa_is_supported(artifact->isa))
    return "the model was compiled for instructions that this CPU lacks; compile it again";
  if (call->batch_rows < 1 || call->first < 0 || call->end <= call->first)
    return "a batch needs at least one row";
  const snn_schedule *schedule = snn_artifact_schedule(artifact, entry, call->batch_rows);
  if (!schedule)
    return "the model has no such entry for a batch of this size";
  if (workspace_bytes < schedule->workspace_bytes(call, 1) ||
      (uintptr_t)call->workspace % SNN_WORKSPACE_ALIGNMENT != 0)
    return "the workspace is too small, or is not aligned to SNN_WORKSPACE_ALIGNMENT";
  schedule->run(call, 0, 1, 0, 0);
  return call->fault.message;
}

#ifdef __cplusplus
}
#endif
#endif

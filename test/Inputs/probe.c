/* An artifact that records how the runtime calls it. Its loss is the mean of `x`, and it refuses a
 * negative `x`. The bits of `digest` depend on the order of the rows and on the worker count. */
#include "smallnn/abi.h"

#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

#ifndef PROBE_ABI_VERSION
#define PROBE_ABI_VERSION SNN_ABI_VERSION
#endif
#ifndef PROBE_RANK
#define PROBE_RANK 1
#endif
#ifndef PROBE_FIRST_ENTRY
#define PROBE_FIRST_ENTRY SNN_ENTRY_INITIALIZE
#endif
#ifndef PROBE_ISA
#ifdef __x86_64__
#define PROBE_ISA SNN_ISA_X86_64
#else
#define PROBE_ISA SNN_ISA_ARM64
#endif
#endif

enum { X, DIGEST, BIG, BIG_MOMENT, WORKERS, THREADS, TRAIL, DELAY, LOSS_SUM, SLOT_COUNT };
enum { TRAIL_ROWS = 8, TRAIN = 1 << SNN_ENTRY_TRAIN };

static const snn_slot kSlots[SLOT_COUNT] = {
    [X] = {"x", SNN_ROLE_INPUT, SNN_F64, TRAIN, PROBE_RANK, {SNN_ROWS}},
    [DIGEST] = {"digest", SNN_ROLE_PARAMETER, SNN_F64, TRAIN},
    [BIG] = {"big", SNN_ROLE_PARAMETER, SNN_F32, 0, 1, {4096}},
    [BIG_MOMENT] = {"big.moment", SNN_ROLE_STATE, SNN_F32, 0, 1, {4096}},
    [WORKERS] = {"workers", SNN_ROLE_STATE, SNN_I64, TRAIN},
    [THREADS] = {"threads", SNN_ROLE_STATE, SNN_I64, TRAIN},
    /* The rows at an epoch's first positions. */
    [TRAIL] = {"trail", SNN_ROLE_STATE, SNN_I64, TRAIN, 1, {TRAIL_ROWS}},
    [DELAY] = {"delay_us", SNN_ROLE_HYPERPARAMETER, SNN_F64, TRAIN},
    [LOSS_SUM] = {"loss_sum", SNN_ROLE_LOSS_SUM, SNN_F64, TRAIN},
};

typedef struct Share {
  double sum;
  double digest;
  int64_t bad_row;
  pthread_t thread;
} Share;

static int64_t workspaceBytes(const snn_call *call, int32_t workers) {
  return (int64_t)sizeof(Share) * (workers + call->batch_rows);
}

static void initialize(snn_call *call, int32_t worker, int32_t workers, snn_barrier *barrier,
                       void *team) {
  *(double *)call->slots[DIGEST] = 0;
  *(double *)call->slots[DELAY] = 0;
}

static Share computeShare(const snn_call *call, int64_t first, int64_t end, int32_t stride) {
  Share share = {.bad_row = -1, .thread = pthread_self()};
  for (int64_t position = first; position < end; position += stride) {
    const int64_t row = call->order ? call->order[position] : position;
    const double x = ((const double *)call->slots[X])[row];
    share.sum += x;
    share.digest = share.digest / 3 + x;
    share.bad_row = x < 0 ? row : share.bad_row;
    if (position < TRAIL_ROWS)
      ((int64_t *)call->slots[TRAIL])[position] = row;
  }
  return share;
}

static void commit(snn_call *call, const Share *shares, int32_t workers) {
  double sum = 0;
  double digest = *(double *)call->slots[DIGEST];
  int64_t threads = 1;
  for (int32_t i = 0; i < workers; ++i) {
    const int64_t row = shares[i].bad_row;
    if (row >= 0) {
      call->fault = (snn_fault){"x is negative", row, ((const double *)call->slots[X])[row]};
      return;
    }
    sum += shares[i].sum;
    digest += shares[i].digest;
    threads += !pthread_equal(shares[i].thread, shares[0].thread);
  }
  *(double *)call->slots[LOSS_SUM] += sum;
  *(double *)call->slots[DIGEST] = digest;
  *(int64_t *)call->slots[WORKERS] = workers;
  *(int64_t *)call->slots[THREADS] = threads;
  ++call->steps_done;
  const double delay = *(double *)call->slots[DELAY];
  if (delay > 0)
    usleep((useconds_t)delay);
}

static void train(snn_call *call, int32_t worker, int32_t workers, snn_barrier *barrier,
                  void *team) {
  Share *shares = call->workspace;
  for (int64_t first = call->first; first < call->end && !call->fault.message;
       first += call->batch_rows) {
    const int64_t end = first + call->batch_rows < call->end ? first + call->batch_rows : call->end;
    shares[worker] = computeShare(call, first + worker, end, workers);
    if (workers > 1)
      barrier(team, worker);
    if (worker == 0)
      commit(call, shares, workers);
    if (workers > 1)
      barrier(team, worker);
  }
}

static const snn_schedule kSchedules[] = {
    {PROBE_FIRST_ENTRY, 1, INT64_MAX, 1, 1, 0, 0, workspaceBytes, initialize},
    {SNN_ENTRY_TRAIN, 8, INT64_MAX, 1, 0, 100, 500, workspaceBytes, train},
};

const snn_artifact smallnn_artifact = {PROBE_ABI_VERSION, PROBE_ISA, SLOT_COUNT, 2, kSlots,
                                       kSchedules,        "probe",   ""};

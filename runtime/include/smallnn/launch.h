/* The contract between a model's CUDA kernels and whoever launches them. Every generated CUDA
 * source begins with this file, so it includes nothing.
 *
 * A kernel takes two arguments by value: an `snn_launch`, and an array with a device pointer for
 * each of the artifact's slots. Its grid has one dimension, and one block for each worker. Several
 * blocks wait for each other, so they must be one cluster or a cooperative launch. */
#ifndef SMALLNN_LAUNCH_H
#define SMALLNN_LAUNCH_H

enum {
  SNN_BLOCK_THREADS = 256,
  SNN_MAX_BLOCKS = 1024,
  SNN_MAX_CLUSTER_BLOCKS = 8,
  /* Of the workspace and of every slot but inputs and outputs. */
  SNN_DEVICE_ALIGNMENT = 16
};

/* In device memory. Zero it before its first launch, and again after a fault. Until then, every
 * launch that has checks completes no step, so launches may be queued without waiting. */
typedef struct snn_team_state {
  unsigned long long fault;
  unsigned long long arrivals;
} snn_team_state;

enum { SNN_NO_FAULT = -1, SNN_EARLIER_FAULT = -2 };

/* Written once, as the kernel ends, so it may lie in mapped host memory. So may the loss sum's
 * slot, which is read once and written once. */
typedef struct snn_launch_result {
  long long steps_done;
  long long fault; /* an index into the artifact's messages, SNN_NO_FAULT or SNN_EARLIER_FAULT */
  long long fault_row;
  double fault_value;
} snn_launch_result;

/* Fields that an `snn_call` has too mean the same. */
typedef struct snn_launch {
  snn_team_state *state;
  snn_launch_result *result;
  void *workspace;
  const long long *order;
  /* If not 0, and `order` is NULL: the kernel shuffles the rows, in an order that depends only on
   * this and on `data_rows`. */
  unsigned long long shuffle_key;
  long long first;
  long long end;
  long long batch_rows;
  long long data_rows;
  long long time;
  int schedule;   /* an index into the artifact's schedules */
  int is_cluster; /* whether the whole grid is one cluster */
  long long tape;
} snn_launch;

/* The kernel of SNN_ENTRY_ENSEMBLE runs one block for each member, along the grid's second
 * dimension. It takes three device pointers and an int: an `snn_launch` for each member, a table of
 * slots for each, `count` of these for each, and `count`. A member runs its own in order, each in
 * place of the launch's fields of the same names, and stops at an empty one or after a fault. */
typedef struct snn_member_stretch {
  long long first;
  long long end;
  unsigned long long shuffle_key;
  double loss_sum; /* before and after; it passes through the member's slot */
  snn_launch_result result;
} snn_member_stretch;

#endif

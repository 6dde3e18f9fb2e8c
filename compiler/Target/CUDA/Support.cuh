// What every model's kernels are written with.
using i64 = long long;
using u32 = unsigned;
using u64 = unsigned long long;

#define DEVICE __device__ __forceinline__
#define OUTLINED __device__ __noinline__
/// Loops that are unrolled whole, so that the arrays they index are registers.
#define EACH_RUN(j, count, length) _Pragma("unroll") for (int j = 0; j < (count); j += (length))
#define EACH(j, count) EACH_RUN(j, count, 1)

enum { WARP_THREADS = 32, BLOCK_WARPS = SNN_BLOCK_THREADS / WARP_THREADS };

DEVICE int ceil_div(u32 a, u32 b) { return (a + b - 1) / b; }

/// Keeps the compiler from moving what is computed from `x` out of a loop.
DEVICE int pinned(int x) {
  asm volatile("" : "+r"(x));
  return x;
}

/// These keep a NaN, which fmax and fmin would drop.
template <typename T>
DEVICE T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}
template <typename T>
DEVICE T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}

/// Calls a long function of the math library without copying it to every point of a block.
#define OUT_OF_LINE(function)                                                                      \
  template <typename T, typename... Others>                                                        \
  OUTLINED T call_##function(T x, Others... others) {                                              \
    return function(x, others...);                                                                 \
  }
// clang-format off
OUT_OF_LINE(sinf) OUT_OF_LINE(cosf) OUT_OF_LINE(powf) OUT_OF_LINE(sin) OUT_OF_LINE(cos)
OUT_OF_LINE(pow) OUT_OF_LINE(exp) OUT_OF_LINE(expm1) OUT_OF_LINE(log) OUT_OF_LINE(log1p)
OUT_OF_LINE(tanh) OUT_OF_LINE(erf)
    // clang-format on

    // Threads
    // ---------------------------------------------------------------------------------------

    /// This thread's number, counting from the warp that starts a nest: within its block, within
    /// the grid block by block, or within the grid with neighbouring warps on different blocks.
    DEVICE u32 block_thread(u32 first_warp) {
  // Or else NVRTC computes every nest's indices ahead of the steps, and runs out of registers.
  return (pinned(threadIdx.x) - first_warp * WARP_THREADS) % SNN_BLOCK_THREADS;
}
DEVICE u32 grid_thread(u32 first_warp) {
  return blockIdx.x * SNN_BLOCK_THREADS + block_thread(first_warp);
}
DEVICE u32 scattered_thread(u32 first_warp) {
  const u32 thread = block_thread(first_warp);
  return (thread / WARP_THREADS * gridDim.x + blockIdx.x) * WARP_THREADS + thread % WARP_THREADS;
}

/// A thread's points along one axis: runs of `Run` neighbours, `stride` apart. A point past the end
/// stands for the thread's own first one, so it can be read with no test and races with nobody.
template <int Run, bool MayOverrun>
struct Points {
  DEVICE int place(int j) const { return first + j / Run * stride + j % Run; }
  DEVICE bool has(int j) const { return !MayOverrun || place(j) < extent; }
  DEVICE int operator[](int j) const { return has(j) ? place(j) : has(0) ? first : 0; }

  int first, stride, extent;
};

template <int Length, typename T>
struct __align__(Length * sizeof(T)) Vector {
  T at[Length];
};

template <int Length, typename T>
DEVICE void load(T *registers, const T *memory) {
  const Vector<Length, T> vector = *reinterpret_cast<const Vector<Length, T> *>(memory);
  EACH(j, Length) registers[j] = vector.at[j];
}

template <int Length, typename T>
DEVICE void store(T *memory, const T *registers) {
  Vector<Length, T> vector;
  EACH(j, Length) vector.at[j] = registers[j];
  *reinterpret_cast<Vector<Length, T> *>(memory) = vector;
}

/// The value that the thread `distance` away has. All of a warp must call it.
template <typename T>
DEVICE T exchange(T value, int distance) {
  return __shfl_xor_sync(0xffffffff, value, distance);
}

// Blocks ----------------------------------------------------------------------------------------

/// Waits for every thread of the grid. Their earlier writes are visible afterwards.
DEVICE void sync_team(const snn_launch &launch) {
  if (gridDim.x > 1 && launch.is_cluster)
    return sync_cluster();
  __syncthreads();
  if (gridDim.x == 1)
    return;
  // Release and acquire are cumulative, so thread 0 orders the whole block's accesses. One
  // barrier's arrivals add up to 2^32, so the high half counts barriers whatever the size of the
  // grid.
  if (threadIdx.x == 0) {
    const u64 share = blockIdx.x == 0 ? (1ULL << 32) - (gridDim.x - 1) : 1;
    const u64 before = add_release(&launch.state->arrivals, share);
    while (load_acquire(&launch.state->arrivals) >> 32 == before >> 32) {
    }
  }
  __syncthreads();
}

/// This block's positions in a batch. All but the last block's are whole granules.
struct Share {
  DEVICE Share(int batch_rows, int granule) {
    const int each = ceil_div(ceil_div(batch_rows, granule), gridDim.x) * granule;
    begin = min(each * int(blockIdx.x), batch_rows);
    end = min(begin + each, batch_rows);
  }

  int begin, end;
};

// Rows ------------------------------------------------------------------------------------------

DEVICE u32 scramble(u32 x, u64 key, u32 round) {
  x = (x ^ (u32(key) + round * 0x9e3779b9)) * 0x85ebca6b;
  x = ((x ^ (x >> 15)) + u32(key >> 32)) * 0xc2b2ae35;
  return x ^ (x >> 16);
}

/// A permutation of the rows that needs no memory: a Feistel network on a rectangle that is less
/// than one line larger than they are, applied again in the rare case that it leads outside them.
OUTLINED i64 shuffled(i64 position, i64 rows, u64 key) {
  const int low_bits = (64 - __clzll(rows)) / 2;
  const u32 low_mask = (1U << low_bits) - 1;
  const u32 lines = (rows + low_mask) >> low_bits;
  do {
    u32 low = position & low_mask;
    u32 high = position >> low_bits;
#pragma unroll 1
    for (u32 round = 0; round < 8; round += 2) {
      low = (low + scramble(high, key, round)) & low_mask;
      high += __umulhi(scramble(low, key, round + 1), lines);
      high -= high < lines ? 0 : lines;
    }
    position = i64(high) << low_bits | low;
  } while (position >= rows);
  return position;
}

/// The row of the caller's arrays at a position of the call.
DEVICE i64 data_row(const snn_launch &launch, i64 position) {
  if (launch.order)
    return launch.order[position];
  return launch.shuffle_key ? shuffled(position, launch.data_rows, launch.shuffle_key) : position;
}

// Faults ----------------------------------------------------------------------------------------
// The team's fault word is 0, or the key of the earliest fault, or FAULT_REPORTED. An earlier
// position, check and thread give a greater key. Each thread has a record in the workspace.

struct Fault {
  i64 row;
  double value;
};

enum : u64 { CHECK_BITS = 15, THREAD_BITS = 18, FAULT_REPORTED = ~0ULL, LAST_KEY = ~0ULL >> 1 };

/// `position` is within the batch.
DEVICE void record_fault(const snn_launch &launch, Fault *records, u64 check, u64 position,
                         Fault fault) {
  const u32 thread = grid_thread(0);
  const u64 key = LAST_KEY - ((position << CHECK_BITS | check) << THREAD_BITS | thread);
  if (atomicMax(&launch.state->fault, key) < key)
    records[thread] = fault;
}

/// After a barrier it is the same on every thread.
DEVICE u64 fault_key(const snn_launch &launch) {
  return *const_cast<volatile u64 *>(&launch.state->fault);
}

/// `records` is null if the schedule has no checks.
DEVICE void write_result(const snn_launch &launch, i64 steps_done, const Fault *records) {
  if (grid_thread(0) != 0)
    return;
  snn_launch_result result = {steps_done, SNN_NO_FAULT, -1, 0};
  const u64 key = records ? fault_key(launch) : 0;
  if (key == FAULT_REPORTED) {
    result.fault = SNN_EARLIER_FAULT;
  } else if (key != 0) {
    const u64 place = LAST_KEY - key;
    const Fault fault = records[place % (1 << THREAD_BITS)];
    result = {steps_done, i64((place >> THREAD_BITS) % (1 << CHECK_BITS)), fault.row, fault.value};
    atomicMax(&launch.state->fault, u64(FAULT_REPORTED));
  }
  *launch.result = result;
}

// Ensembles -------------------------------------------------------------------------------------

/// Runs one member's stretches. The grid is one block wide, so that each member is a team of one.
template <typename Run>
DEVICE void run_member(snn_launch launch, double *loss_sum, snn_member_stretch *stretch, int count,
                       Run run) {
#pragma unroll 1
  for (; count > 0 && stretch->first < stretch->end; --count, ++stretch) {
    launch.first = stretch->first;
    launch.end = stretch->end;
    launch.shuffle_key = stretch->shuffle_key;
    launch.result = &stretch->result;
    if (threadIdx.x == 0)
      *loss_sum = stretch->loss_sum;
    __syncthreads();
    run(launch);
    __syncthreads();
    if (threadIdx.x == 0)
      stretch->loss_sum = *loss_sum;
    if (stretch->result.fault != SNN_NO_FAULT)
      return;
  }
}

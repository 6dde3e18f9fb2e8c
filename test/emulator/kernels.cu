// Small kernels for test_emulator.py. Each takes an array of 4096 floats, and a number.
#define KERNEL_ARGUMENTS float *data, int n

__device__ void sync_grid(unsigned long long *arrivals, unsigned long long expected) {
  __syncthreads();
  if (threadIdx.x == 0) {
    add_release(arrivals, 1);
    while (load_acquire(arrivals) < expected) {
    }
  }
  __syncthreads();
}

extern "C" __global__ void __launch_bounds__(256) take_tickets(KERNEL_ARGUMENTS) {
  data[1 + blockIdx.x * 256 + threadIdx.x] = data[0]++;
}

/// Thread 0 tells the others, with a barrier if `n`.
extern "C" __global__ void broadcast(KERNEL_ARGUMENTS) {
  float *shared = (float *)shared_memory();
  if (threadIdx.x == 0)
    *shared = blockIdx.x + 7;
  if (n)
    __syncthreads();
  data[blockIdx.x * 256 + threadIdx.x] = *shared;
}

/// The last thread of block 0 tells all blocks, with no barrier, a cluster's or a grid's.
extern "C" __global__ void broadcast_to_team(KERNEL_ARGUMENTS) {
  if (blockIdx.x == 0 && threadIdx.x == 255)
    data[2] = 7;
  __syncthreads();
  if (n == 1)
    sync_cluster();
  if (n == 2)
    sync_grid((unsigned long long *)data, gridDim.x);
  data[4 + blockIdx.x * 256 + threadIdx.x] = data[2];
}

extern "C" __global__ void shuffle(KERNEL_ARGUMENTS) {
  double sum = threadIdx.x;
  for (int distance = 16; distance; distance /= 2)
    sum += __shfl_xor_sync(~0u, sum, distance);
  data[threadIdx.x] = sum;
  data[256 + threadIdx.x] = __shfl_sync(~0u, (float)threadIdx.x, n);
}

/// The first warp adds a[16][8] times b[8][8] to c[16][8].
extern "C" __global__ void multiply(KERNEL_ARGUMENTS) {
  if (threadIdx.x >= 32)
    return;
  auto a = (float (*)[8])data, b = a + 16, c = b + 8;
  const int g = threadIdx.x / 4, t = threadIdx.x % 4;
  multiply_tiles(c[g][2 * t], c[g][2 * t + 1], c[g + 8][2 * t], c[g + 8][2 * t + 1],
                 to_tf32(a[g][t]), to_tf32(a[g + 8][t]), to_tf32(a[g][t + 4]),
                 to_tf32(a[g + 8][t + 4]), to_tf32(b[t][g]), to_tf32(b[t + 4][g]));
}

extern "C" __global__ void halve(KERNEL_ARGUMENTS) { data[threadIdx.x] *= 0.5f; }

extern "C" __global__ void write_global(KERNEL_ARGUMENTS) { data[n] = 1; }

extern "C" __global__ void write_shared(KERNEL_ARGUMENTS) { ((float *)shared_memory())[n] = 1; }

extern "C" __global__ void write_local(KERNEL_ARGUMENTS) {
  float registers[4] = {};
  registers[n] = 1;
  data[0] = registers[3];
}

extern "C" __global__ void read_vector(KERNEL_ARGUMENTS) {
  const float4 vector = *reinterpret_cast<float4 *>(data + n);
  data[0] = vector.w;
}

extern "C" __global__ void read_double(KERNEL_ARGUMENTS) { data[0] = *(double *)(data + n); }

extern "C" __global__ void diverge(KERNEL_ARGUMENTS) {
  const bool isFirst = threadIdx.x == 0;
  if (n == 0 && !isFirst)
    __syncthreads();
  if (n == 1 && isFirst)
    __syncthreads();
  else if (n == 1)
    __syncthreads();
  if (n == 2 && !isFirst)
    __syncwarp();
  if (n == 3)
    __syncwarp(1);
  while (n == 4 && *(volatile float *)data == 0) {
  }
}

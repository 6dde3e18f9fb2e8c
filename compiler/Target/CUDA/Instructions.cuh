// The instructions that CUDA C++ has no header-free spelling for.
#ifdef __CUDA_ARCH__

/// The dynamic shared memory.
__device__ __forceinline__ char *shared_memory() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}

/// Releases and acquires memory among all threads of the cluster.
__device__ __forceinline__ void sync_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" ::: "memory");
#endif
}

__device__ __forceinline__ unsigned long long add_release(unsigned long long *counter,
                                                          unsigned long long amount) {
  unsigned long long before;
  asm volatile("atom.add.release.gpu.u64 %0, [%1], %2;"
               : "=l"(before)
               : "l"(counter), "l"(amount)
               : "memory");
  return before;
}

__device__ __forceinline__ unsigned long long load_acquire(const unsigned long long *counter) {
  unsigned long long value;
  asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(counter) : "memory");
  return value;
}

/// Rounds to the nearest value with a 10-bit mantissa.
__device__ __forceinline__ unsigned to_tf32(float x) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}

/// A whole warp adds a 16 x 8 by 8 x 8 product to `c`. With g = lane / 4 and t = lane % 4, a lane
/// holds a[g][t], a[g + 8][t], a[g][t + 4], a[g + 8][t + 4]; b[t][g], b[t + 4][g]; and c[g][2t],
/// c[g][2t + 1], c[g + 8][2t], c[g + 8][2t + 1].
__device__ __forceinline__ void multiply_tiles(float &c0, float &c1, float &c2, float &c3,
                                               unsigned a0, unsigned a1, unsigned a2, unsigned a3,
                                               unsigned b0, unsigned b1) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

#endif

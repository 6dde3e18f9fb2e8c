// The part of CUDA C++ that generated kernels use, for a host compiler. It precedes every source,
// and includes no standard header because those would take most of the compile time.
#include "Image.h"

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#ifdef __OPTIMIZE__
#define __forceinline__ inline __attribute__((always_inline))
#else
#define __forceinline__ inline
#endif

#define EMULATED_EXPORT extern "C" __attribute__((visibility("default")))
EMULATED_EXPORT smallnn::emulator::Image emulated_image;
smallnn::emulator::Image emulated_image = {EMULATED_ARCHITECTURE};

#define threadIdx (emulated_image.machine->threadIdx)
#define blockIdx (emulated_image.machine->blockIdx)
#define gridDim (emulated_image.machine->gridDim)

namespace smallnn::emulator {

template <auto &Function>
struct Entry;

template <typename... Arguments, void (&Function)(Arguments...)>
struct Entry<Function> {
  template <typename, unsigned... Position>
  struct Call {
    static void run(void *const *arguments) {
      Function(*static_cast<const Arguments *>(arguments[Position])...);
    }
  };
  static constexpr unsigned kBytes[] = {sizeof(Arguments)..., 0};
  static constexpr Kernel kKernel = {__make_integer_seq<Call, unsigned, sizeof...(Arguments)>::run,
                                     sizeof...(Arguments), kBytes};
};

} // namespace smallnn::emulator

/// Follows the source, once for each kernel.
#define EMULATED_KERNEL(name)                                                                      \
  EMULATED_EXPORT const smallnn::emulator::Kernel emulated_kernel_##name =                         \
      smallnn::emulator::Entry<name>::kKernel;

struct __align__(8) float2 {
  float x, y;
};
struct __align__(16) float4 {
  float x, y, z, w;
};
struct __align__(16) double2 {
  double x, y;
};

// A GPU traps on a misaligned vector. The sanitizer does not check the copy of a whole struct, so
// the cast that precedes it does.
template <typename Pointer>
__forceinline__ Pointer aligned_cast(const volatile void *address) {
  if ((unsigned long)address % alignof(decltype(*Pointer())))
    __builtin_trap();
  return (Pointer)address;
}
#define reinterpret_cast aligned_cast

// Barriers and collectives.

inline void __syncwarp(unsigned mask = ~0u, int line = __builtin_LINE()) {
  emulated_image.machine->syncWarp(mask, line);
}
inline void __syncthreads(int line = __builtin_LINE()) { emulated_image.machine->syncBlock(line); }
inline void __threadfence() {}

template <typename T>
T __shfl_sync(unsigned mask, T value, int lane, unsigned width = 32, int line = __builtin_LINE()) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  const unsigned source = (threadIdx.x & -width) | (lane & (width - 1));
  bits = emulated_image.machine->shuffle(mask, bits, source, line);
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int laneMask, int line = __builtin_LINE()) {
  return __shfl_sync(mask, value, threadIdx.x ^ laneMask, 32, line);
}

// Threads switch only in the machine's functions, so plain accesses are atomic.
inline unsigned long long atomicMax(unsigned long long *address, unsigned long long value) {
  const unsigned long long before = *address;
  *address = before > value ? before : value;
  return before;
}

// The functions of compiler/Target/CUDA/Instructions.cuh.

__forceinline__ char *shared_memory() { return emulated_image.machine->sharedMemory; }

inline void sync_cluster(int line = __builtin_LINE()) { emulated_image.machine->syncCluster(line); }

inline unsigned long long add_release(unsigned long long *counter, unsigned long long amount) {
  return (*counter += amount) - amount;
}

inline unsigned long long load_acquire(const unsigned long long *counter,
                                       int line = __builtin_LINE()) {
  emulated_image.machine->poll(line);
  return *counter;
}

/// Ties round away from zero.
inline unsigned to_tf32(float x) {
  return x != x ? 0x7fffe000 : (__builtin_bit_cast(unsigned, x) + 0x1000) & 0xffffe000;
}

inline void multiply_tiles(float &c0, float &c1, float &c2, float &c3, unsigned a0, unsigned a1,
                           unsigned a2, unsigned a3, unsigned b0, unsigned b1,
                           int line = __builtin_LINE()) {
  float sums[] = {c0, c1, c2, c3};
  emulated_image.machine->multiplyTiles(sums, {a0, a1, a2, a3, b0, b1}, line);
  c0 = sums[0], c1 = sums[1], c2 = sums[2], c3 = sums[3];
}

// Arithmetic.

inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline int __clz(int x) { return __builtin_clzg((unsigned)x, 32); }
inline int __clzll(long long x) { return __builtin_clzg((unsigned long long)x, 64); }

inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }

template <typename A, typename B>
__forceinline__ auto min(A a, B b) -> decltype(a | b) {
  return b < a ? b : a;
}
template <typename A, typename B>
__forceinline__ auto max(A a, B b) -> decltype(a | b) {
  return a < b ? b : a;
}

#define EMULATED_MATH(T, f)                                                                        \
  extern "C" T exp##f(T), exp2##f(T), expm1##f(T), log##f(T), log2##f(T), log1p##f(T), tanh##f(T), \
      erf##f(T), erfc##f(T), sin##f(T), cos##f(T), sqrt##f(T), fabs##f(T), ceil##f(T),             \
      floor##f(T), trunc##f(T), rint##f(T), round##f(T), pow##f(T, T), fmin##f(T, T),              \
      fmax##f(T, T), fmod##f(T, T), copysign##f(T, T), fma##f(T, T, T);
EMULATED_MATH(float, f)
EMULATED_MATH(double, )

// The contract between the emulated driver and an image: the host shared object that stands for a
// cubin. Every image is compiled with this file, so it includes nothing.
#ifndef SMALLNN_TEST_EMULATOR_IMAGE_H
#define SMALLNN_TEST_EMULATOR_IMAGE_H

namespace smallnn::emulator {

constexpr unsigned kWarpLanes = 32;

struct Index {
  unsigned x;
  unsigned y;
};

/// One lane's part of a tensor-core product's factors, as TF32 bits.
struct Fragments {
  unsigned a0, a1, a2, a3, b0, b1;
};

/// What the running CUDA thread sees. Each function may switch to another thread; `line` is its
/// caller's in the CUDA source.
struct Machine {
  Index threadIdx;
  Index blockIdx;
  Index gridDim;
  char *sharedMemory;
  void (*syncWarp)(unsigned mask, int line);
  void (*syncBlock)(int line);
  void (*syncCluster)(int line);
  /// Lets every other resident thread run.
  void (*poll)(int line);
  unsigned long long (*shuffle)(unsigned mask, unsigned long long bits, unsigned lane, int line);
  /// Adds to the lane's four `sums`.
  void (*multiplyTiles)(float *sums, const Fragments &fragments, int line);
};

/// Exported as `emulated_image`.
struct Image {
  int architecture;
  /// Set by the driver.
  const Machine *machine;
};

/// Exported as `emulated_kernel_NAME`.
struct Kernel {
  void (*run)(void *const *arguments);
  unsigned argumentCount;
  const unsigned *argumentBytes;
};

} // namespace smallnn::emulator

#endif

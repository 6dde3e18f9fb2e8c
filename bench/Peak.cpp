// Prints one core's limits: f32 flops a second, then bytes read and written a second while it
// updates a buffer of the given size in place.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

// The chains hide the latency of an FMA on every pipe, and still fit in the registers.
#ifdef __AVX512F__
constexpr int kLanes = 16;
constexpr int kChains = 24;
#elif defined(__AVX__)
constexpr int kLanes = 8;
constexpr int kChains = 12;
#else
constexpr int kLanes = 4;
constexpr int kChains = 24;
#endif

using Vector [[gnu::vector_size(kLanes * sizeof(float))]] = float;

/// Makes the optimizer assume that `memory` is read and changed.
void touch(void *memory) { asm volatile("" : : "r"(memory) : "memory"); }

/// The best of many short trials, since whatever else the machine does can only slow one down.
template <typename Trial>
double bestRate(double amount, Trial trial) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(50);
  Clock::duration best = Clock::duration::max();
  for (int count = 0; count < 5 || Clock::now() < end; ++count) {
    const Clock::time_point start = Clock::now();
    trial();
    best = std::min(best, Clock::now() - start);
  }
  return amount / std::chrono::duration<double>(best).count();
}

double measureFlops() {
  constexpr int kRounds = 100'000;
  std::array<Vector, kChains> memory{};
  Vector factor{};
  return bestRate(2.0 * kLanes * kChains * kRounds, [&] {
    touch(&memory);
    touch(&factor);
    std::array<Vector, kChains> sums = memory;
    for (int round = 0; round < kRounds; ++round)
#pragma unroll
      for (Vector &sum : sums)
        sum = sum * factor + factor;
    memory = sums;
  });
}

double measureBandwidth(int64_t footprintBytes) {
  // A sweep of less would time the latency from each store to its next load.
  constexpr int64_t kSmallestBytes = 16 << 10;
  constexpr int64_t kTrialBytes = 32 << 20;
  const int64_t bytes = std::max(footprintBytes, kSmallestBytes);
  const int64_t sweeps = kTrialBytes / bytes + 1;
  std::vector<Vector> buffer(bytes / sizeof(Vector));
  return bestRate(2.0 * static_cast<double>(bytes * sweeps), [&] {
    for (int64_t sweep = 0; sweep < sweeps; ++sweep) {
#pragma unroll 8
      for (Vector &value : buffer)
        value += 1.0f;
      touch(buffer.data());
    }
  });
}

} // namespace

int main(int argc, char **argv) {
  const int64_t footprintBytes = argc == 2 ? std::strtoll(argv[1], nullptr, 10) : 0;
  if (footprintBytes < 1) {
    std::fputs("usage: smallnn-peak FOOTPRINT_BYTES\n", stderr);
    return 2;
  }
  std::printf("%g %g\n", measureFlops(), measureBandwidth(footprintBytes));
  return 0;
}

#ifndef SMALLNN_COMPILER_ANALYSIS_THREADCOST_H
#define SMALLNN_COMPILER_ANALYSIS_THREADCOST_H

#include "compiler/Analysis/ThreadPlan.h"

namespace smallnn {

/// The GPU that estimates assume. They rank plans; they do not promise times.
inline constexpr double kGpuCyclesPerNanosecond = 1.7;

/// Estimates the cycles that a nest takes on a GPU's multiprocessor under a thread plan. It is the
/// longest of three times: to issue the instructions, to pass the accesses through the banks of
/// shared memory and the lines of the first cache, and one warp's own waits.
class ThreadCost {
public:
  /// A split nest is divided among `workers`.
  ThreadCost(kernel::NestOp nest, int64_t rows, int64_t workers);

  /// The fastest plan that fits the registers, with a price on the length of its code.
  ThreadPlan best(double cyclesPerInstructionOfCode) const;
  double cycles(const ThreadPlan &plan) const;
  /// The warps of work that one worker gets.
  int64_t warps(const ThreadPlan &plan) const;
  /// The most passes that an access of shared memory in the reduction takes, over the least that
  /// its bytes could take. 1 means no bank conflicts.
  int64_t bankConflicts(const ThreadPlan &plan) const;

private:
  struct Operand {
    uint64_t axes = 0;
    /// For each loop axis.
    llvm::SmallVector<int64_t> strideBytes;
    int64_t elementBytes = 0;
    std::optional<Run> run;
    bool isFast = false;
    bool isLoad = false;
  };
  /// The ops inside the reduction, or those after it.
  struct Part {
    llvm::SmallVector<Operand> operands;
    /// The instructions of the ops that vary with each set of axes.
    llvm::SmallDenseMap<uint64_t, double> arithmetic;
    /// Of its slowest load.
    double latency = 0;
  };
  /// What one warp needs for one pass through a part.
  struct Demand {
    double instructions = 0;
    double registers = 0;
  };
  using Addresses = std::array<int64_t, kWarpThreads>;

  Operand describe(const Access &access) const;
  int64_t groups(const ThreadPlan &plan, int64_t axis) const;
  static int64_t instances(const ThreadPlan &plan, uint64_t axes);
  static int64_t runLength(const ThreadPlan &plan, const Operand &operand);
  Addresses firstWarpAddresses(const ThreadPlan &plan, const Operand &operand) const;
  static Demand demand(const ThreadPlan &plan, const Part &part);
  double memoryCycles(const ThreadPlan &plan, const Part &part) const;
  /// Infinite if it is clear early that they exceed `bound`.
  double cycles(const ThreadPlan &plan, double bound) const;
  int64_t longestRunAlong(int64_t axis) const;
  void forEachBlock(llvm::function_ref<void(const ThreadPlan &)> visit) const;
  void forEachSharing(ThreadPlan plan, llvm::function_ref<void(const ThreadPlan &)> visit) const;
  std::optional<ThreadPlan> planForTensorCores() const;

  NestLoops loops;
  kernel::TargetAttr target;
  /// The assumed extent of each loop.
  llvm::SmallVector<int64_t> sizes;
  /// Those that divide the nest.
  int64_t workers;
  Part inReduction;
  Part afterReduction;
};

} // namespace smallnn

#endif

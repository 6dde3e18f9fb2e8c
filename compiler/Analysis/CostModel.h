#ifndef SMALLNN_COMPILER_ANALYSIS_COSTMODEL_H
#define SMALLNN_COMPILER_ANALYSIS_COSTMODEL_H

#include "compiler/Analysis/NestLoops.h"

namespace smallnn {

/// The core that estimates assume. They rank plans; they do not promise times.
inline constexpr double kMultipliersPerCycle = 2;
inline constexpr double kCyclesPerNanosecond = 3;

/// Estimates the cycles that a nest takes under a register plan, with its data in cache.
class NestCost {
public:
  /// Whether buffers have their layouts yet. Until then, any axis is assumed to be contiguous.
  enum class Layouts : uint8_t { Open, Chosen };

  NestCost(kernel::NestOp nest, Layouts layouts);

  /// Each way to place lanes, with no block.
  llvm::SmallVector<RegisterPlan> lanePlacements() const;
  /// The fastest plan with those lane axes that fits the registers, and its cycles.
  std::pair<RegisterPlan, double> bestBlock(RegisterPlan placement) const;
  double cycles(const RegisterPlan &plan, int64_t rows) const;

  const NestLoops loops;

private:
  /// One op of the body.
  struct Work {
    uint64_t axes;
    double arithmetic = 0;
    bool divides = false;
    bool loads = false;
    bool stores = false;
    /// For an access, the loop axes that step through it contiguously.
    uint64_t contiguousAxes = 0;
  };
  /// The work of a block, in instructions.
  struct Demand {
    double arithmetic = 0;
    double loads = 0;
    double stores = 0;
    double divisions = 0;
    double control = 0;
    /// The busiest unit sets the time.
    double cycles() const;
    void add(const Demand &other, double times);
    double instructions() const { return arithmetic + loads + stores; }
  };
  struct Estimate {
    double cycles = 0;
    double instructions = 0;
  };

  Work describe(mlir::Operation *op, Layouts layouts) const;
  bool canPad(int64_t axis) const;
  int64_t fullLanes(int64_t axis) const;
  bool fitsRegisters(const RegisterPlan &plan) const;
  Demand demand(llvm::ArrayRef<Work> work, llvm::ArrayRef<int64_t> counts,
                std::optional<int64_t> laneAxis, int64_t lanes) const;
  Estimate estimateBlock(const RegisterPlan &plan, llvm::ArrayRef<int64_t> points,
                         int64_t rows) const;
  Estimate estimate(const RegisterPlan &plan, int64_t rows) const;

  kernel::TargetAttr target;
  int64_t typicalRows;
  std::optional<int64_t> rowCapacity;
  int64_t vectorLanes;
  double pricePerInstruction;
  /// Whether computing on rows past the end of the batch would be visible.
  bool needsExactRows = false;
  bool checks = false;
  llvm::SmallVector<Work> inReduction;
  llvm::SmallVector<Work> afterReduction;
};

} // namespace smallnn

#endif

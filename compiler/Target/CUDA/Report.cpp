#include "compiler/Target/CUDA/Report.h"

#include "compiler/Analysis/StepCost.h"
#include "compiler/Analysis/ThreadCost.h"
#include "compiler/Target/CUDA/Program.h"
#include "smallnn/launch.h"

#include <fmt/format.h>

using namespace mlir;

namespace smallnn::cuda {
namespace {

constexpr int64_t kMultiprocessors = 108;
/// To launch a kernel and to wait for it.
constexpr double kLaunchMicroseconds = 8;

double microseconds(double cycles) { return cycles / kGpuCyclesPerNanosecond / 1000; }

/// A step of one schedule on some number of blocks.
class Step {
public:
  Step(kernel::ScheduleOp schedule, const Gpu &gpu, int64_t rows, int64_t blocks)
      : blocks(blocks), isCluster(gpu.hasClusters && blocks <= SNN_MAX_CLUSTER_BLOCKS) {
    walk(*schedule.getSteps().getBody(), rows, /*repeats=*/1);
    endPhase();
    TeamEstimate team = estimateTeam(schedule);
    if (blocks > 1)
      total += (isCluster ? team.clusterNs : team.teamNs) / 1000;
  }

  std::string describeTeam() const {
    if (blocks == 1)
      return "one block";
    return fmt::format("{} of {} blocks", isCluster ? "a cluster" : "a cooperative grid", blocks);
  }

  int64_t blocks;
  bool isCluster;
  /// In microseconds.
  double total = 0;
  int64_t blockBarriers = 0;
  int64_t teamBarriers = 0;
  std::string phases;

private:
  void walk(Block &block, int64_t rows, int64_t repeats) {
    for (Operation &op : block) {
      if (auto nest = dyn_cast<kernel::NestOp>(op)) {
        add(nest, rows, repeats);
      } else if (auto tiles = dyn_cast<kernel::TilesOp>(op)) {
        int64_t granule = kernel::TargetAttr::of(tiles).getRowGranule();
        int64_t share = std::min(rows, llvm::divideCeilSigned(rows, blocks * granule) * granule);
        int64_t count = llvm::divideCeilSigned(
            share, *op.getParentOfType<kernel::ScheduleOp>().getRowCapacity());
        phases += fmt::format("   on {} tile(s) in each block:\n", count);
        walk(*tiles.getBody(), llvm::divideCeilSigned(share, count), count);
        phases += "   after the tiles:\n";
      } else if (auto loop = dyn_cast<kernel::LoopOp>(op)) {
        walk(*loop.getBody(), rows, repeats * assumedExtent(loop.getExtent(), rows));
      } else if (isa<kernel::SyncOp, kernel::BarrierOp>(op)) {
        endPhase();
        bool ofTeam = isa<kernel::BarrierOp>(op);
        (ofTeam ? teamBarriers : blockBarriers) += repeats;
        phases += fmt::format("    -- {} barrier\n", ofTeam ? "team" : "block");
      }
    }
  }

  void add(kernel::NestOp nest, int64_t rows, int64_t repeats) {
    ThreadCost cost(nest, rows, blocks);
    ThreadPlan plan = ThreadPlan::of(nest);
    double time = microseconds(cost.cycles(plan)) * static_cast<double>(repeats);
    longest = std::max(longest, time);
    busy += time * std::min(1.0, static_cast<double>(cost.warps(plan) * kWarpThreads) /
                                     int{SNN_BLOCK_THREADS});
    if (isSingleThreaded(nest))
      return;
    std::string threads =
        "block " + prim::toString(prim::Shape(plan.block.begin(), plan.block.end()));
    if (plan.usesTensorCores)
      threads += ", TF32";
    else if (plan.sharers > 1)
      threads += fmt::format(", {} sharers", plan.sharers);
    if (int64_t ways = cost.bankConflicts(plan); ways > 1 && !plan.usesTensorCores)
      threads += fmt::format(", {}-way bank conflict", ways);
    phases += fmt::format("    line {:<4} {:<34} {:<36} {:>9.3f} us\n", lineOf(nest),
                          NestLoops(nest).describe(), threads, time);
  }

  /// The nests of a phase run side by side while there are warps for them.
  void endPhase() { total += std::max(std::exchange(longest, 0), std::exchange(busy, 0)); }

  double longest = 0;
  double busy = 0;
};

Step fastestStep(kernel::ScheduleOp schedule, const Gpu &gpu, int64_t rows) {
  Step best(schedule, gpu, rows, 1);
  for (int64_t blocks = 2; blocks < 2 * std::min(kMultiprocessors, schedule.getMaxWorkers());
       blocks *= 2)
    if (Step step(schedule, gpu, rows, std::min(blocks, kMultiprocessors)); step.total < best.total)
      best = step;
  return best;
}

std::string compareWithCpu(double gpuTime, double cpuTime) {
  const char *verdict = "the GPU is likely to be faster";
  if (cpuTime < gpuTime)
    verdict = "the CPU is likely to be faster";
  else if (cpuTime < gpuTime + kLaunchMicroseconds)
    verdict = "the CPU is likely to be faster, unless each launch runs many steps";
  return fmt::format("about {:.3f} us on one core, so {}", cpuTime, verdict);
}

} // namespace

std::string writeReport(ModuleOp schedules, const Gpu &gpu, const Cubin &cubin, int64_t rows,
                        CpuEstimate onCpu) {
  std::string text = fmt::format(
      "{} for {}. Times are estimates for {} multiprocessors at {} GHz, without the launch.\n",
      schedules.getName().value_or("model").str(), gpu.name(), kMultiprocessors,
      kGpuCyclesPerNanosecond);
  for (prim::EntryKind kind : {prim::EntryKind::Train, prim::EntryKind::Predict}) {
    kernel::ScheduleOp schedule = scheduleFor(schedules, kind, rows);
    if (!schedule)
      continue;
    Resources resources = cubin.resources.lookup(kernelName(kind));
    Step step = fastestStep(schedule, gpu, rows);
    text += fmt::format("\n{}, one step of {} rows\n"
                        "  kernel     {}: {} registers for each of {} threads, {} bytes spilled\n"
                        "  flops      {:.0f} in contractions\n"
                        "  memory     {} bytes of shared memory for each block{}\n"
                        "  barriers   {} within a block, {} among all blocks\n"
                        "  estimate   {:.3f} us on {}\n"
                        "  CPU        {}\n{}",
                        stringifyEntryKind(kind).str(), rows, kernelName(kind), resources.registers,
                        int{SNN_BLOCK_THREADS}, resources.spillBytes, stepFlops(schedule, rows),
                        schedule.getFastBytes(),
                        schedule.getResident() ? ", with weights and optimizer state" : "",
                        step.blockBarriers, step.teamBarriers, step.total, step.describeTeam(),
                        compareWithCpu(step.total, onCpu(kind)), step.phases);
  }
  return text;
}

} // namespace smallnn::cuda

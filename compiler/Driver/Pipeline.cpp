#include "compiler/Driver/Pipeline.h"

#include "compiler/Passes.h"
#include "dialects/Snn/SnnOps.h"
#include "mlir/Dialect/Func/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace smallnn {

void registerDialects(DialectRegistry &registry) {
  registry.insert<snn::SnnDialect, prim::PrimDialect>();
}

static void addDecomposition(OpPassManager &pm) { pm.addPass(createSnnToPrim()); }

static void addDifferentiation(OpPassManager &pm) {
  pm.addPass(createNarrowSlices());
  pm.addPass(createDifferentiate());
  // After differentiation, which finds the parameters that the optimizer must skip.
  pm.addPass(createExpandOptimizer());
  pm.addPass(createExpandRandom());
}

void addFrontEndPasses(OpPassManager &pm) {
  addDecomposition(pm);
  addDifferentiation(pm);
}

void addPrimitiveCleanupPasses(OpPassManager &pm) {
  pm.addPass(createExpandComposites());
  pm.addPass(createSimplify());
  pm.addPass(createOptimizeScans());
  pm.addPass(createSimplify());
}

static void addLoops(OpPassManager &pm) { pm.addPass(createPrimToKernel()); }

static void addLoopsWithEnsemble(OpPassManager &pm) {
  addLoops(pm);
  pm.addPass(createAddEnsemble());
}

static void addTiling(OpPassManager &pm) {
  pm.addNestedPass<kernel::ScheduleOp>(createHoistInvariants());
  pm.addPass(createSpecialize());
  // Before fusion, which must not join nests that belong to different passes over the tiles.
  pm.addNestedPass<kernel::ScheduleOp>(createTileRows());
}

static void addFusion(OpPassManager &pm) {
  OpPassManager &schedules = pm.nest<kernel::ScheduleOp>();
  schedules.addPass(createFuse());
  schedules.addPass(createCSEPass());
}

static void addLayouts(OpPassManager &pm) {
  OpPassManager &schedules = pm.nest<kernel::ScheduleOp>();
  schedules.addPass(createPackMembers());
  schedules.addPass(createChooseLayouts());
  schedules.addPass(createBlockRegisters());
}

static void addPlacement(OpPassManager &pm) {
  OpPassManager &schedules = pm.nest<kernel::ScheduleOp>();
  schedules.addPass(createDistribute());
  // After distribution, which reorders nests and decides which buffers are shared.
  schedules.addPass(createPlanMemory());
}

static void addTilingForThreads(OpPassManager &pm) {
  pm.addNestedPass<kernel::ScheduleOp>(createSplitReductions());
  addTiling(pm);
}

static void addStaging(OpPassManager &pm) { pm.addPass(createStageOperands()); }

static void addPlacementForThreads(OpPassManager &pm) {
  OpPassManager &schedules = pm.nest<kernel::ScheduleOp>();
  schedules.addPass(createDistribute());
  schedules.addPass(createSynchronize());
  schedules.addPass(createPadBuffers());
  // After synchronisation: buffers that one phase uses are all alive at once.
  schedules.addPass(createPlanMemory());
  schedules.addPass(createMapThreads());
}

static void addVectorCode(OpPassManager &pm) {
  pm.addPass(createKernelToVector());
  // Entries share their forward pass, and equal layers their nests.
  pm.addPass(func::createDuplicateFunctionEliminationPass());
}

static void addLlvmDialect(OpPassManager &pm) {
  pm.addPass(createExpandMath());
  pm.addPass(createVectorToLlvm());
}

SmallVector<Stage> schedulingStages(Target target, bool ensemble) {
  SmallVector<Stage> stages = {{"primitives", addDecomposition},
                               {"gradients", addDifferentiation},
                               {"simplified", addPrimitiveCleanupPasses},
                               {"loops", ensemble ? addLoopsWithEnsemble : addLoops}};
  if (target == Target::Cpu)
    stages.append({{"tiled", addTiling},
                   {"fused", addFusion},
                   {"layouts", addLayouts},
                   {"scheduled", addPlacement}});
  else
    stages.append({{"tiled", addTilingForThreads},
                   {"fused", addFusion},
                   {"staged", addStaging},
                   {"scheduled", addPlacementForThreads}});
  return stages;
}

ArrayRef<Stage> cpuStages() {
  static constexpr auto kStages = std::to_array<Stage>({
      {"vector", addVectorCode},
      {"llvm-dialect", addLlvmDialect},
  });
  return kStages;
}

} // namespace smallnn

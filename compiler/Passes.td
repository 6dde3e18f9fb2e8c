#ifndef SMALLNN_COMPILER_PASSES_TD
#define SMALLNN_COMPILER_PASSES_TD

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// From layers to primitives
//===----------------------------------------------------------------------===//

def SnnToPrim : Pass<"snn-to-prim", "mlir::ModuleOp"> {
  let summary = "Decomposes a model into slots and entries of primitives";
  let description = [{
    Infers every type and shape, and reports those that do not fit. Each entry gets only the ops
    and checks that it needs. Gradients stay `prim.grad`, and the update `prim.optimize`. A module
    that is already made of entries is left alone.
    Example: test/compiler/Conversion/SnnToPrim/entries.mlir
  }];
}

def ExpandOptimizer : Pass<"snn-expand-optimizer", "mlir::ModuleOp"> {
  let summary = "Replaces `prim.optimize` with its arithmetic and its state";
  let description = [{
    Runs after differentiation: a parameter whose gradient is `prim.unreached` gets no update, no
    state and no gradient slot. The `initialize` entry zeroes the new state.
    Example: test/compiler/Transforms/expand-optimizer.mlir
  }];
}

//===----------------------------------------------------------------------===//
// On primitives
//===----------------------------------------------------------------------===//

def NarrowSlices : Pass<"snn-narrow-slices", "mlir::ModuleOp"> {
  let summary = "Computes only the part of a contraction that a slice keeps";
  let description = [{
    Runs before differentiation, so that the gradients shrink too.
    Example: test/compiler/Transforms/narrow-slices.mlir
  }];
}

def Differentiate : Pass<"snn-differentiate", "mlir::ModuleOp"> {
  let summary = "Replaces each prim.grad with the primitives that compute it";
  let description = [{
    Works in program order, so gradients nest. A gradient that no differentiable path reaches
    becomes `prim.unreached`. Leaves no `prim.grad` and no `prim.stop_gradient`. An op on such a
    path that has no derivative rule is an error.
    Example: test/compiler/Autodiff/differentiate.mlir
  }];
}

def ExpandRandom : Pass<"snn-expand-random", "mlir::ModuleOp"> {
  let summary = "Replaces prim.random with a hash of each element's index";
  let description = [{
    The work for each element is in 32 bits, so a tensor's values repeat after 2^32 elements.
    Example: test/compiler/Transforms/expand-random.mlir
  }];
}

def ExpandComposites : Pass<"snn-expand-composites", "mlir::ModuleOp"> {
  let summary = "Spells sigmoid, softplus and binary cross-entropy with arith and math";
  let description = [{
    Also turns `prim.unreached` into zeros, so it runs after the optimizer is expanded.
    Example: test/compiler/Transforms/expand-composites.mlir
  }];
}

def Simplify : Pass<"snn-simplify", "mlir::ModuleOp"> {
  let summary = "Removes redundant work, and does the rest at the lowest rank";
  let description = [{
    Results may change by rounding and in the sign of a zero: the broadcast factors of a product
    are multiplied first, and a division by a broadcast may become a multiplication. Nothing assumes
    that values are finite, so `x * 0` stays.
    Example: test/compiler/Transforms/simplify.mlir
  }];
}

def OptimizeScans : Pass<"snn-optimize-scans", "mlir::ModuleOp"> {
  let summary = "Leaves in each scan only the work that has to be done in order";
  let description = [{
    A contraction of the sequences alone moves ahead of the scan, and one that no carried value
    needs moves behind it; either then covers all of time at once. A sum over the iterations, such
    as a weight's gradient, becomes one contraction. Results and sequences that nothing needs go.
    Example: test/compiler/Transforms/optimize-scans.mlir
  }];
}

//===----------------------------------------------------------------------===//
// On kernels
//===----------------------------------------------------------------------===//

def PrimToKernel : Pass<"snn-prim-to-kernel", "mlir::ModuleOp"> {
  let summary = "Turns each entry into a schedule with one nest for each computing op";
  let description = [{
    Views become index arithmetic, and axes of size one vanish. Scans, and sums into overlapping
    places, become loops of nests. Slots are written last.
    Example: test/compiler/Conversion/prim-to-kernel.mlir
  }];
  let dependentDialects = ["smallnn::kernel::KernelDialect"];
}

def AddEnsemble : Pass<"snn-add-ensemble", "mlir::ModuleOp"> {
  let summary = "Copies the training schedule as that of an ensemble's member";
  let description = [{
    The copy computes no outputs, since a fit gives none.
    Example: test/compiler/Schedule/add-ensemble.mlir
  }];
}

class SchedulePass<string name> : Pass<name, "smallnn::kernel::ScheduleOp">;

def HoistInvariants : SchedulePass<"snn-hoist-invariants"> {
  let summary = "Moves the nests that every step would repeat ahead of the steps";
  let description = [{
    Runs before fusion, which would tie them to nests that vary.
    Example: test/compiler/Schedule/hoist-invariants.mlir
  }];
}

def Specialize : Pass<"snn-specialize", "mlir::ModuleOp"> {
  let summary = "Copies a schedule for each range of batch sizes that needs its own plan";
  let description = [{
    A copy whose `row_capacity` is less than its `max_rows` will be tiled. The others keep their
    batch whole. An ensemble's schedule goes, if its members could not share vectors.
    Example: test/compiler/Schedule/specialize.mlir
  }];
}

def TileRows : SchedulePass<"snn-tile-rows"> {
  let summary = "Groups the work on rows into as few passes over tiles as possible";
  let description = [{
    A reduction across rows becomes a partial result for each worker, and a nest that combines
    those. It starts another pass over the tiles only if work on rows needs its result. Runs before
    fusion, while each nest has one store.
    Example: test/compiler/Schedule/tile-rows.mlir
  }];
}

def Fuse : SchedulePass<"snn-fuse"> {
  let summary = "Merges nests, so that values pass in registers";
  let description = [{
    An elementwise nest with one reader is computed inside that reader. Any other joins the nest
    that produces its operand, as a contraction's epilogue does. Only a cheap value that would
    not fit the first cache is computed again by each of its readers.
    Example: test/compiler/Schedule/fuse.mlir
  }];
}

def PackMembers : SchedulePass<"snn-pack-members"> {
  let summary = "Gives an ensemble's nests and buffers a last axis, over the members of a pack";
  let description = [{
    Later passes find it as they find any static axis, and put lanes on it. Constants stay as they
    are. Runs after fusion, to which a scalar is not like an array.
    Example: test/compiler/Schedule/pack-members.mlir
  }];
}

def ChooseLayouts : SchedulePass<"snn-choose-layouts"> {
  let summary = "Chooses each nest's lane axis and each buffer's contiguous axis together";
  let description = [{
    Where neighbours disagree, it adds a transposing copy. State that is best updated in another
    layout is copied in before the steps and back after them.
    Example: test/compiler/Schedule/choose-layouts.mlir
  }];
}

def BlockRegisters : SchedulePass<"snn-block-registers"> {
  let summary = "Chooses how many points of each nest are computed together in registers";
  let description = [{
    Also cuts a tile's long sums into chunks that fit the first cache.
    Example: test/compiler/Schedule/block-registers.mlir
  }];
}

def Distribute : SchedulePass<"snn-distribute"> {
  let summary = "Gives each nest its owners, and places the barriers and the commit";
  let description = [{
    A step too short for threads gets neither owners nor barriers.
    Example: test/compiler/Schedule/distribute.mlir
  }];
}

def PlanMemory : SchedulePass<"snn-plan-memory"> {
  let summary = "Assigns each temporary an offset in the workspace";
  let description = [{
    Runs last, once the order of nests is final. A worker's buffers share space when their lives do
    not overlap. Where workers have threads, as many of a worker's own buffers as fit become `fast`.
    Example: test/compiler/Schedule/plan-memory.mlir
  }];
}

//===----------------------------------------------------------------------===//
// On kernels whose workers have threads
//===----------------------------------------------------------------------===//

def SplitReductions : SchedulePass<"snn-split-reductions"> {
  let summary = "Reduces over several axes in two steps, where there are too few results";
  let description = [{
    At most a warp shares one result, so a sum of a whole matrix would leave the other warps idle.
    Runs before tiling and fusion.
    Example: test/compiler/Schedule/GPU/split-reductions.mlir
  }];
}

def StageOperands : Pass<"snn-stage-operands", "mlir::ModuleOp"> {
  let summary = "Copies the caller's arrays to temporaries that can stay on chip";
  let description = [{
    A resident schedule keeps all state for the whole call, and tiles get their weights once a step.
    If those do not all fit, each loop gets its own as it begins.
    Inputs are gathered as a tile begins. The loss sum is touched only at a call's two ends.
    Example: test/compiler/Schedule/GPU/stage-operands.mlir
  }];
}

def PadBuffers : SchedulePass<"snn-pad-buffers"> {
  let summary = "Pads temporaries for vector accesses, and against bank conflicts";
  let description = [{
    Example: test/compiler/Schedule/GPU/pad-buffers.mlir
  }];
}

def Synchronize : SchedulePass<"snn-synchronize"> {
  let summary = "Sorts a worker's nests into phases, with a `kernel.sync` between them";
  let description = [{
    Runs after distribution, and moves nothing across a barrier or the commit.
    Example: test/compiler/Schedule/GPU/synchronize.mlir
  }];
}

def MapThreads : SchedulePass<"snn-map-threads"> {
  let summary = "Chooses each nest's register block, and how its points are spread over threads";
  let description = [{
    Runs after memory is planned, since banks and cache lines favour different plans.
    Example: test/compiler/Schedule/GPU/map-threads.mlir
  }];
}

//===----------------------------------------------------------------------===//
// For the CPU
//===----------------------------------------------------------------------===//

def KernelToVector : Pass<"snn-kernel-to-vector", "mlir::ModuleOp"> {
  let summary = "Emits each schedule as the functions of an `snn_schedule`";
  let description = [{
    Example: test/compiler/Target/CPU/kernel-to-vector.mlir
  }];
  let dependentDialects = ["mlir::func::FuncDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::scf::SCFDialect", "mlir::vector::VectorDialect"];
}

def ExpandMath : Pass<"snn-expand-math", "mlir::ModuleOp"> {
  let summary = "Replaces math functions by polynomials or by calls of the C library";
  let description = [{
    Example: test/compiler/Target/CPU/expand-math.mlir
  }];
  let dependentDialects = ["mlir::func::FuncDialect", "mlir::vector::VectorDialect"];
}

def VectorToLlvm : Pass<"snn-vector-to-llvm", "mlir::ModuleOp"> {
  let summary = "Converts what is left to the LLVM dialect";
  let description = [{
    Example: test/compiler/Target/CPU/vector-to-llvm.mlir
  }];
  let dependentDialects = ["mlir::cf::ControlFlowDialect", "mlir::LLVM::LLVMDialect"];
}

#endif

# The decompositions are built apart, so that only they load the model language's long header.
add_library(SmallnnDecompositions OBJECT
  Conversion/SnnToPrim/Axes.cpp
  Conversion/SnnToPrim/Convolutions.cpp
  Conversion/SnnToPrim/Declarations.cpp
  Conversion/SnnToPrim/Einsum.cpp
  Conversion/SnnToPrim/Elementwise.cpp
  Conversion/SnnToPrim/Formulas.cpp
  Conversion/SnnToPrim/Indexing.cpp
  Conversion/SnnToPrim/Layer.cpp
  Conversion/SnnToPrim/Layers.cpp
  Conversion/SnnToPrim/Losses.cpp
  Conversion/SnnToPrim/Lowering.cpp
  Conversion/SnnToPrim/Norms.cpp
  Conversion/SnnToPrim/Ode/Control.cpp
  Conversion/SnnToPrim/Ode/Equation.cpp
  Conversion/SnnToPrim/Ode/LinearSolver.cpp
  Conversion/SnnToPrim/Ode/Odeint.cpp
  Conversion/SnnToPrim/Ode/Step.cpp
  Conversion/SnnToPrim/Ode/Tableau.cpp
  Conversion/SnnToPrim/Optimizers.cpp
  Conversion/SnnToPrim/Pooling.cpp
  Conversion/SnnToPrim/Recurrent.cpp
  Conversion/SnnToPrim/Reductions.cpp
  Conversion/SnnToPrim/Sampling.cpp
  Conversion/SnnToPrim/Scan.cpp
  Conversion/SnnToPrim/SnnToPrim.cpp
  Conversion/SnnToPrim/Surface.cpp
  Conversion/SnnToPrim/Trigonometry.cpp
  Conversion/SnnToPrim/Views.cpp
  Conversion/SnnToPrim/Windows.cpp
)
target_link_libraries(SmallnnDecompositions PRIVATE SmallnnDialects SmallnnAbi fmt::fmt-header-only)
smallnn_precompile_mlir(SmallnnDecompositions <dialects/Snn/SnnOps.h>)
smallnn_tablegen(SmallnnDecompositions Passes.td Passes.h.inc -gen-pass-decls -name Smallnn)

add_library(SmallnnCompiler STATIC
  $<TARGET_OBJECTS:SmallnnDecompositions>
  Analysis/Access.cpp
  Analysis/CostModel.cpp
  Analysis/Layout.cpp
  Analysis/NestLoops.cpp
  Analysis/StepCost.cpp
  Analysis/ThreadCost.cpp
  Analysis/ThreadPlan.cpp
  Autodiff/Activity.cpp
  Autodiff/Differentiate.cpp
  Autodiff/Pullback.cpp
  Autodiff/Rules.cpp
  Conversion/PrimToKernel/Accesses.cpp
  Conversion/PrimToKernel/Converter.cpp
  Conversion/PrimToKernel/Elements.cpp
  Conversion/PrimToKernel/Ordered.cpp
  Driver/Compile.cpp
  Driver/Parse.cpp
  Driver/Pipeline.cpp
  Reference/Elementwise.cpp
  Reference/Evaluator.cpp
  Reference/GradientCheck.cpp
  Reference/Interpreter.cpp
  Schedule/AddEnsemble.cpp
  Schedule/BlockRegisters.cpp
  Schedule/ChooseLayouts.cpp
  Schedule/Distribute.cpp
  Schedule/FormsForCores.cpp
  Schedule/Fuse.cpp
  Schedule/GPU/FormsForBlocks.cpp
  Schedule/GPU/MapThreads.cpp
  Schedule/GPU/PadBuffers.cpp
  Schedule/GPU/SplitReductions.cpp
  Schedule/GPU/StageOperands.cpp
  Schedule/GPU/Synchronize.cpp
  Schedule/HoistInvariants.cpp
  Schedule/NestBuilder.cpp
  Schedule/PackMembers.cpp
  Schedule/Phases.cpp
  Schedule/PlanMemory.cpp
  Schedule/Specialize.cpp
  Schedule/TileRows.cpp
  Target/Artifact/Descriptor.cpp
  Target/Artifact/Header.cpp
  Target/Artifact/Link.cpp
  Target/Artifact/Records.cpp
  Target/CPU/BodyEmitter.cpp
  Target/CPU/CodeBuilder.cpp
  Target/CPU/Cpu.cpp
  Target/CPU/ExpandMath.cpp
  Target/CPU/KernelToVector.cpp
  Target/CPU/MachineCode.cpp
  Target/CPU/NestEmitter.cpp
  Target/CPU/Report.cpp
  Target/CPU/RowOrder.cpp
  Target/CPU/Shuffles.cpp
  Target/CPU/VectorToLlvm.cpp
  Target/CPU/Workspace.cpp
  Target/CUDA/BodyWriter.cpp
  Target/CUDA/Gpu.cpp
  Target/CUDA/Memory.cpp
  Target/CUDA/NestWriter.cpp
  Target/CUDA/Nvrtc.cpp
  Target/CUDA/Program.cpp
  Target/CUDA/Report.cpp
  Target/CUDA/SharedObject.cpp
  Target/CUDA/Spelling.cpp
  Transforms/EmbedWeights.cpp
  Transforms/ExpandComposites.cpp
  Transforms/ExpandOptimizer.cpp
  Transforms/ExpandRandom.cpp
  Transforms/NarrowSlices.cpp
  Transforms/OptimizeScans.cpp
  Transforms/Simplify.cpp
  Transforms/SimplifyElementwise.cpp
  Transforms/SimplifyProducts.cpp
  Transforms/SimplifyViews.cpp
  Transforms/Stacking.cpp
)
target_link_libraries(SmallnnCompiler PUBLIC SmallnnDialects SmallnnAbi fmt::fmt-header-only
                      PRIVATE ${CMAKE_DL_LIBS})
smallnn_precompile_mlir(SmallnnCompiler <dialects/Kernel/KernelOps.h>)
# Generated headers and CUDA sources embed files of this tree.
target_compile_options(SmallnnCompiler PRIVATE --embed-dir=${PROJECT_SOURCE_DIR} -Wno-c23-extensions)

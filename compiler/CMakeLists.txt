add_library(SmallnnCompiler STATIC
  Autodiff/Activity.cpp
  Autodiff/Differentiate.cpp
  Autodiff/Pullback.cpp
  Autodiff/Rules.cpp
  Conversion/SnnToPrim/Axes.cpp
  Conversion/SnnToPrim/Declarations.cpp
  Conversion/SnnToPrim/Elementwise.cpp
  Conversion/SnnToPrim/Formulas.cpp
  Conversion/SnnToPrim/Layers.cpp
  Conversion/SnnToPrim/Losses.cpp
  Conversion/SnnToPrim/Lowering.cpp
  Conversion/SnnToPrim/Optimizers.cpp
  Conversion/SnnToPrim/SnnToPrim.cpp
  Driver/Compile.cpp
  Driver/Parse.cpp
  Driver/Pipeline.cpp
  Reference/Elementwise.cpp
  Reference/Evaluator.cpp
  Reference/GradientCheck.cpp
  Reference/Interpreter.cpp
  Transforms/ExpandComposites.cpp
  Transforms/ExpandOptimizer.cpp
  Transforms/ExpandRandom.cpp
  Transforms/Simplify.cpp
  Transforms/SimplifyElementwise.cpp
  Transforms/SimplifyProducts.cpp
  Transforms/SimplifyViews.cpp
)
target_link_libraries(SmallnnCompiler PUBLIC SmallnnDialects SmallnnAbi fmt::fmt)
smallnn_precompile_mlir(SmallnnCompiler)
smallnn_tablegen(SmallnnCompiler Passes.td Passes.h.inc -gen-pass-decls -name Smallnn)

target_sources(SmallnnCompiler PRIVATE
  Analysis/Access.cpp
  Analysis/CostModel.cpp
  Analysis/Layout.cpp
  Analysis/NestLoops.cpp
  Analysis/StepCost.cpp
  Conversion/PrimToKernel.cpp
  Schedule/BlockRegisters.cpp
  Schedule/ChooseLayouts.cpp
  Schedule/Distribute.cpp
  Schedule/Fuse.cpp
  Schedule/HoistInvariants.cpp
  Schedule/NestBuilder.cpp
  Schedule/PlanMemory.cpp
  Schedule/Specialize.cpp
  Schedule/TileRows.cpp
  Target/CPU/BodyEmitter.cpp
  Target/CPU/CodeBuilder.cpp
  Target/CPU/Cpu.cpp
  Target/CPU/Descriptor.cpp
  Target/CPU/ExpandMath.cpp
  Target/CPU/Header.cpp
  Target/CPU/KernelToVector.cpp
  Target/CPU/Link.cpp
  Target/CPU/MachineCode.cpp
  Target/CPU/NestEmitter.cpp
  Target/CPU/Report.cpp
  Target/CPU/Shuffles.cpp
  Target/CPU/VectorToLlvm.cpp
  Target/CPU/Workspace.cpp
)
# The generated header embeds abi.h.
target_compile_options(SmallnnCompiler PRIVATE --embed-dir=${PROJECT_SOURCE_DIR} -Wno-c23-extensions)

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

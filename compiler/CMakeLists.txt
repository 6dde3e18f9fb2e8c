add_library(SmallnnCompiler STATIC
  Driver/Compile.cpp
  Driver/Pipeline.cpp
)
target_link_libraries(SmallnnCompiler PUBLIC SmallnnDialects SmallnnAbi fmt::fmt)
smallnn_precompile_mlir(SmallnnCompiler)
smallnn_tablegen(SmallnnCompiler Passes.td Passes.h.inc -gen-pass-decls -name Smallnn)

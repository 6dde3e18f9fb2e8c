add_library(SmallnnDialects STATIC
  Prim/Builder.cpp
  Prim/PrimDialect.cpp
  Prim/PrimOps.cpp
  Prim/Shape.cpp
)
target_link_libraries(SmallnnDialects PUBLIC SmallnnMlir)
smallnn_precompile_mlir(SmallnnDialects)

smallnn_dialect(Prim)

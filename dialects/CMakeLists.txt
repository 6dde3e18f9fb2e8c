add_library(SmallnnDialects STATIC
  Kernel/KernelDialect.cpp
  Kernel/KernelOps.cpp
  Prim/Builder.cpp
  Prim/OptimizeOp.cpp
  Prim/PrimDialect.cpp
  Prim/PrimOps.cpp
  Prim/Program.cpp
  Prim/ScanDraft.cpp
  Prim/Shape.cpp
  Prim/Verifiers.cpp
  Snn/Limits.cpp
  Snn/Settings.cpp
  Snn/SnnDialect.cpp
  Snn/SnnOps.cpp
  Snn/Syntax.cpp
)
target_link_libraries(SmallnnDialects PUBLIC SmallnnMlir)
smallnn_precompile_mlir(SmallnnDialects)

smallnn_dialect(Kernel)
smallnn_dialect(Prim)
smallnn_dialect(Snn)

add_custom_target(op-reference
  COMMAND python3 docs/generate_ops.py ${LLVM_INSTALL_PREFIX} docs/ops.md
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

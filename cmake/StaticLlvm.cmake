# Defines SmallnnLlvm: the parts of MLIR, LLVM and LLD that the compiler uses, linked statically.
# Loading the shared libraries takes 80 MB of memory before any work is done, and they would clash
# with another LLVM in a process that embeds the JIT.

set(targets X86 AArch64)
list(TRANSFORM targets APPEND CodeGen OUTPUT_VARIABLE code_generators)
llvm_map_components_to_libnames(llvm_libraries ${code_generators} DTLTO InterfaceStub LTO Option Passes)
set(mlir_libraries
  MLIRArithToLLVM MLIRBuiltinToLLVMIRTranslation MLIRControlFlowToLLVM MLIRFuncToLLVM
  MLIRFuncTransforms MLIRLLVMToLLVMIRTranslation MLIRMathToLibm MLIRMathToLLVM MLIRMathTransforms
  MLIRParser MLIRSCFToControlFlow MLIRTransforms MLIRUBToLLVM MLIRVectorToLLVM)

# Debian's static MLIR and LLD name the shared LLVM as their dependency.
get_property(all_mlir_libraries GLOBAL PROPERTY MLIR_ALL_LIBS)
foreach(library ${all_mlir_libraries} lldCommon lldELF)
  get_target_property(dependencies ${library} INTERFACE_LINK_LIBRARIES)
  if(dependencies)
    list(REMOVE_ITEM dependencies LLVM "$<LINK_ONLY:LLVM>")
    set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${dependencies}")
  endif()
endforeach()

# LLD registers every target and Polly for link-time optimisation, which is never run here. Empty
# definitions keep their code out.
set(stubs "void _Z18getPollyPluginInfov(void) {}\n")
foreach(target ${LLVM_TARGETS_TO_BUILD})
  set(parts AsmParser)
  if(NOT target IN_LIST targets)
    list(APPEND parts AsmPrinter Target TargetInfo TargetMC)
  endif()
  foreach(part ${parts})
    string(APPEND stubs "void LLVMInitialize${target}${part}(void) {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/UnusedByLld.c CONTENT "${stubs}")

add_library(SmallnnLlvm STATIC ${PROJECT_BINARY_DIR}/generated/UnusedByLld.c)
target_link_libraries(SmallnnLlvm PUBLIC lldELF ${mlir_libraries} ${llvm_libraries})
# A program exports nothing anyway, except a sanitizer's malloc, which must stay in sight.
target_link_options(SmallnnLlvm INTERFACE LINKER:--gc-sections LINKER:--as-needed
  $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:LINKER:--exclude-libs,ALL>)

# Compiled models for the tests, in build/test/Inputs.
set(SMALLNN_TEST_COMPILER $<TARGET_FILE:smallnnc> CACHE STRING
    "The smallnnc that compiles them; a sanitized build borrows one, which is faster")

add_custom_command(OUTPUT classifier.so
  COMMAND ${SMALLNN_TEST_COMPILER} ${CMAKE_CURRENT_SOURCE_DIR}/classifier.mlir --ensemble
          -o classifier.so
  DEPENDS ${SMALLNN_TEST_COMPILER} classifier.mlir)

# smallnn_emulated(<model> <architecture>) compiles a model for the CUDA emulator.
function(smallnn_emulated model architecture)
  add_custom_command(OUTPUT ${model}-${architecture}.so
    COMMAND ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:EmulatedNvrtc>
            ${SMALLNN_TEST_COMPILER} ${CMAKE_CURRENT_SOURCE_DIR}/${model}.mlir --target=cuda
            --gpu-arch=${architecture} --ensemble -o ${model}-${architecture}.so
    DEPENDS ${SMALLNN_TEST_COMPILER} EmulatedCuda EmulatedNvrtc ${model}.mlir ../emulator/Prelude.cuh)
endfunction()

smallnn_emulated(classifier sm_90)
smallnn_emulated(regressor sm_86)
add_custom_target(TestArtifacts ALL DEPENDS classifier.so classifier-sm_90.so regressor-sm_86.so)

# smallnn_probe(<name> <definitions>...) builds a variant of probe.c.
function(smallnn_probe name)
  add_library(${name} MODULE probe.c)
  target_compile_definitions(${name} PRIVATE _DEFAULT_SOURCE ${ARGN})
  target_link_libraries(${name} PRIVATE SmallnnAbi)
  set_target_properties(${name} PROPERTIES PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(TestArtifacts ${name})
endfunction()

smallnn_probe(probe)
smallnn_probe(wrong-abi PROBE_ABI_VERSION=99)
smallnn_probe(wrong-isa PROBE_ISA=99)
smallnn_probe(wrong-rank PROBE_RANK=9)
smallnn_probe(no-initialize PROBE_FIRST_ENTRY=SNN_ENTRY_PREDICT)
smallnn_probe(no-artifact smallnn_artifact=something_else)

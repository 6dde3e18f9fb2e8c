# libFuzzer targets, which `./dev fuzz` builds and runs. See docs/testing.md.
add_custom_target(fuzzers)

# smallnn_fuzzer(<name> <sources>...) defines <name>-fuzzer.
function(smallnn_fuzzer name)
  add_executable(${name}-fuzzer EXCLUDE_FROM_ALL ${ARGN})
  target_link_options(${name}-fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name}-fuzzer)
endfunction()

smallnn_fuzzer(model ModelFuzzer.cpp ${PROJECT_SOURCE_DIR}/compiler/Driver/Parse.cpp)
target_link_libraries(model-fuzzer PRIVATE SmallnnDecompositions SmallnnDialects)

smallnn_fuzzer(npy NpyFuzzer.cpp)
target_link_libraries(npy-fuzzer PRIVATE SmallnnRunData)

smallnn_fuzzer(checkpoint CheckpointFuzzer.cpp)
target_link_libraries(checkpoint-fuzzer PRIVATE smallnn::runtime SmallnnSupport)
target_compile_definitions(checkpoint-fuzzer PRIVATE BUILT_INPUTS="${PROJECT_BINARY_DIR}/test/Inputs/")
add_dependencies(checkpoint-fuzzer TestArtifacts)

add_library(descriptor MODULE EXCLUDE_FROM_ALL descriptor.c)
target_link_libraries(descriptor PRIVATE SmallnnAbi)
# libFuzzer keeps a table of the instrumented modules, and this one is loaded for each input.
target_compile_options(descriptor PRIVATE -fno-sanitize=all)

smallnn_fuzzer(artifact ArtifactFuzzer.cpp ${PROJECT_SOURCE_DIR}/runtime/ArtifactChecks.cpp)
target_link_libraries(artifact-fuzzer PRIVATE smallnn::runtime SmallnnSupport)
target_link_options(artifact-fuzzer PRIVATE LINKER:--export-dynamic-symbol=drawnArtifact)
target_compile_definitions(artifact-fuzzer PRIVATE DESCRIPTOR_MODULE="$<TARGET_FILE:descriptor>")
add_dependencies(artifact-fuzzer descriptor TestArtifacts)

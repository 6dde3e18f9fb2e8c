# Fixtures.h, and what it needs.
add_library(RuntimeFixtures INTERFACE)
target_include_directories(RuntimeFixtures INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(RuntimeFixtures INTERFACE smallnn::runtime fmt::fmt-header-only GTest::gmock_main)
target_compile_definitions(RuntimeFixtures INTERFACE
  SOURCE_INPUTS="${PROJECT_SOURCE_DIR}/test/Inputs/" BUILT_INPUTS="${PROJECT_BINARY_DIR}/test/Inputs/")
add_dependencies(RuntimeFixtures TestArtifacts)

add_executable(runtime-tests
  AllocationTest.cpp
  AutoTest.cpp
  BindTest.cpp
  CheckpointTest.cpp
  ContestTest.cpp
  CudaTest.cpp
  EnsembleTest.cpp
  FitTest.cpp
  LibraryTest.cpp
  ModelTest.cpp
  RaceTest.cpp
  TeamTest.cpp
  ThreadsTest.cpp
  # The library does not export it.
  ${PROJECT_SOURCE_DIR}/runtime/Cuda/Team.cpp
)
# The runtime opens the driver by its name, and so gets the emulator that is linked here.
target_link_libraries(runtime-tests PRIVATE RuntimeFixtures EmulatedCuda)
target_precompile_headers(runtime-tests PRIVATE <filesystem> <gmock/gmock.h>)
add_test(NAME runtime COMMAND runtime-tests)

# Compiling it is the test.
find_path(CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  add_library(CudaDeclarations OBJECT CudaDeclarations.cpp)
  target_include_directories(CudaDeclarations SYSTEM PRIVATE ${CUDA_HEADERS})
  target_link_libraries(CudaDeclarations PRIVATE SmallnnCudaDriver)
else()
  message(STATUS "No cuda.h: the runtime's declarations of the driver are not checked")
endif()

add_executable(runtime-c-test FromC.c)
target_link_libraries(runtime-c-test PRIVATE smallnn::runtime)
add_test(NAME runtime-from-c
  COMMAND runtime-c-test ${PROJECT_BINARY_DIR}/test/Inputs/classifier.so)

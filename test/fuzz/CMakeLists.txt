add_executable(fuzz-tests
  AbiRunner.cpp
  ApiRunner.cpp
  Difference.cpp
  Graph.cpp
  Network.cpp
  Oracle.cpp
  RandomModel.cpp
  RandomModelTest.cpp
  Runner.cpp
  Structures.cpp
  Trial.cpp
  # The oracle must visit the rows in a fit's order, which the API does not tell.
  ${PROJECT_SOURCE_DIR}/runtime/Shuffle.cpp
)
target_link_libraries(fuzz-tests
  PRIVATE SmallnnCompiler SmallnnSupport smallnn::runtime EmulatedCuda GTest::gtest_main)
# The run path that finds the emulated driver finds the emulated NVRTC too.
add_dependencies(fuzz-tests EmulatedNvrtc)
add_test(NAME fuzz COMMAND fuzz-tests)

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
  Trial.cpp
  # The oracle must visit the rows in a fit's order, which the API does not tell.
  ${PROJECT_SOURCE_DIR}/runtime/Shuffle.cpp
)
target_link_libraries(fuzz-tests
  PRIVATE SmallnnCompiler SmallnnSupport smallnn::runtime GTest::gtest_main)
add_test(NAME fuzz COMMAND fuzz-tests)

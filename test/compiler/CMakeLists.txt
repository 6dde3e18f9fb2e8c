add_executable(smallnn-compiler-tests
  Autodiff/PullbackTest.cpp
  Autodiff/RulesTest.cpp
  Driver/ParseTest.cpp
  Formula.cpp
  Reference/EvaluatorTest.cpp
  Reference/GradientCheckTest.cpp
  Transforms/ExpandRandomTest.cpp
  Transforms/SimplifyTest.cpp
)
target_link_libraries(smallnn-compiler-tests PRIVATE SmallnnCompiler GTest::gtest_main)
target_compile_definitions(smallnn-compiler-tests
                           PRIVATE SMALLNN_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
add_test(NAME compiler COMMAND smallnn-compiler-tests)

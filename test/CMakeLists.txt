find_package(GTest REQUIRED)

add_test(NAME lit
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv ${CMAKE_CURRENT_SOURCE_DIR}
          -Dbuild=${PROJECT_BINARY_DIR} -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR})

add_executable(parse-test compiler/Driver/ParseTest.cpp)
target_link_libraries(parse-test PRIVATE SmallnnCompiler GTest::gtest_main)
add_test(NAME parse COMMAND parse-test)

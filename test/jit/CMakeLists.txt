add_executable(jit-tests JitTest.cpp)
target_link_libraries(jit-tests PRIVATE smallnn::jit RuntimeFixtures)
add_test(NAME jit COMMAND jit-tests)

add_executable(jit-tests CudaJitTest.cpp JitTest.cpp)
target_link_libraries(jit-tests PRIVATE smallnn::jit RuntimeFixtures EmulatedCuda EmulatedNvrtc)
add_test(NAME jit COMMAND jit-tests)

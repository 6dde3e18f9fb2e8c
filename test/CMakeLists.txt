find_package(GTest REQUIRED)

add_test(NAME lit
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv ${CMAKE_CURRENT_SOURCE_DIR}
          -Dbuild=${PROJECT_BINARY_DIR} -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR})

add_subdirectory(Inputs)
add_subdirectory(compiler)
add_subdirectory(emulator)
add_subdirectory(fuzz)
add_subdirectory(jit)
add_subdirectory(parsers)
add_subdirectory(runtime)

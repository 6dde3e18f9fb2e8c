cmake_minimum_required(VERSION 3.25)
project(smallnn VERSION 0.1.0 LANGUAGES C CXX)

option(SMALLNN_BUILD_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# libstdc++ 12 calls a function that it deprecates in std::stable_sort.
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
                    -Wno-deprecated-declarations
                    $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)

include(GNUInstallDirs)
include(cmake/Mlir.cmake)
find_package(fmt REQUIRED)

add_subdirectory(dialects)
add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(jit)
add_subdirectory(tools)
add_subdirectory(python)
include(cmake/Install.cmake)

if(SMALLNN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(test)
endif()

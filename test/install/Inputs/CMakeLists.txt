cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C CXX)

find_package(smallnn 0.1 REQUIRED)

add_executable(from-c ../../runtime/FromC.c)
target_link_libraries(from-c PRIVATE smallnn::runtime)

add_executable(from-cpp main.cpp)
target_compile_features(from-cpp PRIVATE cxx_std_20)
target_link_libraries(from-cpp PRIVATE smallnn::jit)

add_custom_target(describe ALL COMMAND smallnn::smallnn-run ${MODEL} > description.txt)

# The one library that holds both the compiler and the runtime's API.
add_library(SmallnnJit SHARED AutoHooks.cpp Jit.cpp)
add_library(smallnn::jit ALIAS SmallnnJit)
set_target_properties(SmallnnJit PROPERTIES OUTPUT_NAME smallnn-jit EXPORT_NAME jit SOVERSION 0)
target_include_directories(SmallnnJit PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(SmallnnJit PUBLIC SmallnnRuntime
  PRIVATE SmallnnCompiler SmallnnCudaDriver SmallnnSupport)

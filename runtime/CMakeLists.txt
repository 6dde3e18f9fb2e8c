# The contract between compiled models and whatever runs them: one header, no code to link.
add_library(SmallnnAbi INTERFACE)
target_include_directories(SmallnnAbi INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# Stand-ins for NVIDIA's libraries, in build/lib/emulator. See README.md.
find_package(Boost REQUIRED COMPONENTS context)
find_program(SMALLNN_CLANG clang++ HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/emulator)
# Sanitizers cannot follow its fibers, and the smallnnc that a sanitized build borrows has none.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

add_library(EmulatedNvrtc SHARED Nvrtc.cpp)
set_target_properties(EmulatedNvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13)
target_compile_definitions(EmulatedNvrtc PRIVATE
  CLANG_PATH="${SMALLNN_CLANG}" PRELUDE_PATH="${CMAKE_CURRENT_SOURCE_DIR}/Prelude.cuh")
target_link_libraries(EmulatedNvrtc PRIVATE fmt::fmt-header-only)

add_library(EmulatedCuda SHARED Driver.cpp Grid.cpp Memory.cpp Module.cpp Settings.cpp Traps.cpp)
set_target_properties(EmulatedCuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_libraries(EmulatedCuda PRIVATE SmallnnSupport Boost::context ${CMAKE_DL_LIBS})
target_precompile_headers(EmulatedCuda PRIVATE <fmt/format.h> <functional> <map>)
# Boost's stack allocator throws.
target_compile_options(EmulatedCuda PRIVATE -fexceptions)

add_custom_target(Emulator DEPENDS EmulatedCuda EmulatedNvrtc)

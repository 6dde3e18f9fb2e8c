# The contract between compiled models and whatever runs them: one header, no code to link.
add_library(SmallnnAbi INTERFACE)
target_include_directories(SmallnnAbi INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# Errors, buffers and files, which the JIT and the tools use too.
add_library(SmallnnSupport STATIC Support/Error.cpp Support/File.cpp Support/Tensor.cpp)
target_include_directories(SmallnnSupport PUBLIC ${PROJECT_SOURCE_DIR})
# Clang and GCC mangle the function behind fmt::format_to differently, so libfmt.so may lack it.
target_link_libraries(SmallnnSupport PUBLIC SmallnnAbi fmt::fmt-header-only)

find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)

# NVIDIA's driver, loaded on first use. The JIT and smallnnc ask it which GPU there is.
add_library(SmallnnCudaDriver STATIC Cuda/Driver.cpp)
target_link_libraries(SmallnnCudaDriver PUBLIC SmallnnSupport PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The format of checkpoints, in which smallnnc reads weights too.
add_library(SmallnnSafetensors STATIC Checkpoint/Safetensors.cpp)
target_link_libraries(SmallnnSafetensors PUBLIC SmallnnSupport PRIVATE nlohmann_json::nlohmann_json)

add_library(SmallnnRuntime SHARED
  Api.cpp
  ArtifactChecks.cpp
  Auto/AutoBackend.cpp
  Auto/Choice.cpp
  Auto/Choices.cpp
  Auto/GpuCode.cpp
  Auto/Trial.cpp
  Backend.cpp
  Checkpoint/Checkpoint.cpp
  Cpu/CpuBackend.cpp
  Cuda/CudaBackend.cpp
  Cuda/DeviceSlots.cpp
  Cuda/Gpu.cpp
  Cuda/Kernels.cpp
  Cuda/Team.cpp
  Ensemble/Blocks.cpp
  Ensemble/Ensemble.cpp
  Ensemble/Group.cpp
  Ensemble/Pack.cpp
  Fit.cpp
  Library.cpp
  Model.cpp
  Shuffle.cpp
  Slots.cpp
  Threads/Fibers.cpp
  Threads/Semaphore.cpp
  Threads/ThreadPool.cpp
)
add_library(smallnn::runtime ALIAS SmallnnRuntime)
set_target_properties(SmallnnRuntime PROPERTIES OUTPUT_NAME smallnn EXPORT_NAME runtime SOVERSION 0)
target_link_libraries(SmallnnRuntime PUBLIC SmallnnAbi
  PRIVATE SmallnnCudaDriver SmallnnSafetensors SmallnnSupport Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(SmallnnRuntime PRIVATE LINKER:--exclude-libs,ALL)
set_source_files_properties(Checkpoint/Checkpoint.cpp Checkpoint/Safetensors.cpp
                            PROPERTIES COMPILE_OPTIONS -fexceptions)

# A tiny model's step takes tens of nanoseconds, so the code around it shows.
foreach(target SmallnnSupport SmallnnRuntime)
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
endforeach()

add_executable(smallnn-opt smallnn-opt/main.cpp)
target_link_libraries(smallnn-opt PRIVATE SmallnnCompiler MLIROptLib)

add_executable(smallnnc smallnnc/Weights.cpp smallnnc/main.cpp)
target_link_libraries(smallnnc PRIVATE SmallnnCompiler SmallnnCudaDriver SmallnnSafetensors)
target_compile_definitions(smallnnc PRIVATE SMALLNN_VERSION="${PROJECT_VERSION}")

# Built apart for its fuzzer.
add_library(SmallnnRunData OBJECT smallnn-run/Convert.cpp smallnn-run/DataSet.cpp smallnn-run/Npy.cpp)
target_link_libraries(SmallnnRunData PUBLIC SmallnnSupport)

find_package(CLI11 REQUIRED)
add_executable(smallnn-run
  smallnn-run/Console.cpp
  smallnn-run/Describe.cpp
  smallnn-run/Ensemble.cpp
  smallnn-run/Evaluate.cpp
  smallnn-run/Jit.cpp
  smallnn-run/Options.cpp
  smallnn-run/Outputs.cpp
  smallnn-run/Signals.cpp
  smallnn-run/Train.cpp
  smallnn-run/main.cpp
)
target_link_libraries(smallnn-run PRIVATE SmallnnRunData SmallnnRuntime CLI11::CLI11 ${CMAKE_DL_LIBS})
set_source_files_properties(smallnn-run/Options.cpp PROPERTIES COMPILE_OPTIONS -fexceptions)
set_source_files_properties(smallnn-run/Convert.cpp PROPERTIES COMPILE_OPTIONS -O2)
# It opens the JIT only when it needs the compiler, and so does not link to it.
add_dependencies(smallnn-run SmallnnJit)
target_include_directories(smallnn-run PRIVATE ${PROJECT_SOURCE_DIR}/jit/include)
target_compile_definitions(smallnn-run PRIVATE SMALLNN_VERSION="${PROJECT_VERSION}"
                           SMALLNN_JIT_LIBRARY="$<TARGET_SONAME_FILE_NAME:SmallnnJit>")

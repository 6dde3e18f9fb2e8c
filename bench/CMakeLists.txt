add_executable(smallnn-peak Peak.cpp)
target_compile_options(smallnn-peak PRIVATE -O2 -march=native -ffp-contract=fast)

add_library(smallnn-caller MODULE Caller.cpp)
target_include_directories(smallnn-caller PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)

add_library(smallnn-oracle MODULE check/Oracle.cpp)
target_link_libraries(smallnn-oracle PRIVATE SmallnnCompiler SmallnnSupport)
# It travels with the GPU check, so what it does not call must add neither bytes nor needs.
target_link_options(smallnn-oracle PRIVATE LINKER:--gc-sections,--exclude-libs,ALL,--as-needed)

add_executable(smallnn-peak Peak.cpp)
target_compile_options(smallnn-peak PRIVATE -O2 -march=native -ffp-contract=fast)

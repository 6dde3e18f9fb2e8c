add_executable(smallnn-opt smallnn-opt/main.cpp)
target_link_libraries(smallnn-opt PRIVATE SmallnnCompiler)

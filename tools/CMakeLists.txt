add_executable(smallnn-opt smallnn-opt/main.cpp)
target_link_libraries(smallnn-opt PRIVATE SmallnnCompiler MLIROptLib)

add_executable(smallnnc smallnnc/main.cpp)
target_link_libraries(smallnnc PRIVATE SmallnnCompiler)
target_compile_definitions(smallnnc PRIVATE SMALLNN_VERSION="${PROJECT_VERSION}")

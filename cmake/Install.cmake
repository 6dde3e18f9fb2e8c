# `cmake --install`, and the package that `find_package(smallnn)` finds.
include(CMakePackageConfigHelpers)

set(tools smallnnc smallnn-opt smallnn-run)
set(libraries SmallnnRuntime SmallnnJit)

# Relative to the binary, so that the installed tree can move.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(${tools} PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_target_properties(${libraries} PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(SmallnnAbi PROPERTIES EXPORT_NAME abi)

install(TARGETS SmallnnAbi ${libraries} ${tools} EXPORT smallnn
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY runtime/include/ jit/include/ TYPE INCLUDE)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/smallnn)
install(EXPORT smallnn NAMESPACE smallnn:: FILE smallnnConfig.cmake
        DESTINATION ${package_directory})
write_basic_package_version_file(smallnnConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/smallnnConfigVersion.cmake DESTINATION ${package_directory})

# The Python package. In a checkout it is build/python/smallnn, made of links; the install component
# `python` is what a wheel holds.
if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
if(SKBUILD)
  set(necessity REQUIRED)
endif()
find_package(Python 3.11 ${necessity} COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET ${necessity} HINTS ${nanobind_folder})
endif()
if(NOT nanobind_FOUND)
  message(STATUS "No Python with nanobind: the Python package is not built")
  return()
endif()

# nanobind reports errors by exceptions, and only this folder is built with them.
add_compile_options(-fexceptions -fno-plt $<$<NOT:$<CONFIG:Debug>>:-O2>)
nanobind_add_module(SmallnnPython NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
  native/Arguments.cpp
  native/AutoHooks.cpp
  native/Code.cpp
  native/Ensemble.cpp
  native/Guards.cpp
  native/Module.cpp
  native/Run.cpp
  native/Torch.cpp
  native/Variant.cpp
)
target_link_libraries(SmallnnPython PRIVATE SmallnnRuntime SmallnnCudaDriver)
add_dependencies(SmallnnPython smallnnc)

set(package ${CMAKE_CURRENT_BINARY_DIR}/smallnn)
set_target_properties(SmallnnPython PROPERTIES OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/smallnn smallnn/*)
foreach(source ${sources})
  if(NOT source STREQUAL __pycache__)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/smallnn/${source} ${package}/${source} SYMBOLIC)
  endif()
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)

set(component COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY smallnn DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/include DESTINATION smallnn ${component})
install(TARGETS SmallnnPython DESTINATION smallnn ${component})
install(TARGETS smallnnc DESTINATION smallnn/bin ${component})
install(TARGETS SmallnnRuntime LIBRARY DESTINATION smallnn/lib ${component} NAMELINK_SKIP)
if(SKBUILD)
  install(PROGRAMS smallnnc DESTINATION ${SKBUILD_SCRIPTS_DIR} ${component})
endif()

# Finds MLIR and LLD, and defines how this project's MLIR code is built.

find_package(MLIR REQUIRED CONFIG)
find_package(LLD REQUIRED CONFIG)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
set(MLIR_TABLEGEN_EXE ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen)

include(${CMAKE_CURRENT_LIST_DIR}/StaticLlvm.cmake)

add_library(SmallnnMlir INTERFACE)
target_include_directories(SmallnnMlir INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(SmallnnMlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS}
                           ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(SmallnnMlir INTERFACE SmallnnLlvm)

# smallnn_tablegen(<target> <file.td> <output> <mlir-tblgen arguments>...)
# The output is included by the .td file's directory, as in "dialects/Prim/PrimOps.h.inc".
function(smallnn_tablegen target definition output)
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}
             OUTPUT_VARIABLE directory)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/${directory})
  set(path ${PROJECT_BINARY_DIR}/generated/${directory}/${output})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${MLIR_TABLEGEN_EXE} ${ARGN} -I ${MLIR_INCLUDE_DIRS} -I ${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${definition} -o ${path} -d ${path}.d --write-if-changed
    DEPENDS ${definition}
    DEPFILE ${path}.d)
  target_sources(${target} PRIVATE ${path})
endfunction()

# smallnn_dialect(<Name>) generates the ops of <Name>/<Name>Ops.td, and the dialect, attributes,
# enums and types of <Name>/<Name>Base.td.
function(smallnn_dialect name)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/dialects/${name})
  string(TOLOWER ${name} dialect)
  set(stem ${name}/${name})
  set(kinds decls defs)
  set(suffixes h.inc cpp.inc)
  foreach(kind suffix IN ZIP_LISTS kinds suffixes)
    smallnn_tablegen(SmallnnDialects ${stem}Ops.td ${stem}Ops.${suffix} -gen-op-${kind})
    set(base SmallnnDialects ${stem}Base.td)
    smallnn_tablegen(${base} ${stem}Dialect.${suffix} -gen-dialect-${kind} -dialect=${dialect})
    smallnn_tablegen(${base} ${stem}Attrs.${suffix} -gen-attrdef-${kind} -attrdefs-dialect=${dialect})
    smallnn_tablegen(${base} ${stem}Types.${suffix} -gen-typedef-${kind} -typedefs-dialect=${dialect})
    smallnn_tablegen(${base} ${stem}Enums.${suffix} -gen-enum-${kind})
  endforeach()
endfunction()

# smallnn_precompile_mlir(<target> <more headers>...)
# Parsing MLIR's headers takes most of the time of a small source file.
function(smallnn_precompile_mlir target)
  target_precompile_headers(${target} PRIVATE
    <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Math/IR/Math.h> <mlir/IR/Builders.h>
    <mlir/IR/BuiltinOps.h> <mlir/IR/DialectImplementation.h> <mlir/IR/IRMapping.h>
    <mlir/IR/OpImplementation.h> <mlir/IR/PatternMatch.h> <mlir/Pass/Pass.h>
    <llvm/ADT/TypeSwitch.h> ${ARGN})
endfunction()

# Finds MLIR and LLD, and defines how this project's MLIR code is built.

find_package(MLIR REQUIRED CONFIG)
find_package(LLD REQUIRED CONFIG)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
set(MLIR_TABLEGEN_EXE ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen)

add_library(SmallnnMlir INTERFACE)
target_include_directories(SmallnnMlir INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(SmallnnMlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS}
                           ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(SmallnnMlir INTERFACE MLIR LLVM)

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

# smallnn_dialect(<Name>) generates the dialect, ops, attributes, enums and types of <Name>/<Name>Ops.td.
function(smallnn_dialect name)
  string(TOLOWER ${name} dialect)
  foreach(part Dialect:dialect:dialect Ops:op: Attrs:attrdef:attrdefs-dialect Enums:enum:
               Types:typedef:typedefs-dialect)
    string(REPLACE ":" ";" part ${part})
    list(POP_FRONT part suffix generator filter)
    if(filter)
      set(filter -${filter}=${dialect})
    endif()
    set(stem ${name}/${name}${suffix})
    smallnn_tablegen(SmallnnDialects ${name}/${name}Ops.td ${stem}.h.inc
                     -gen-${generator}-decls ${filter})
    smallnn_tablegen(SmallnnDialects ${name}/${name}Ops.td ${stem}.cpp.inc
                     -gen-${generator}-defs ${filter})
  endforeach()
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/dialects/${name})
endfunction()

# Parsing MLIR's headers takes most of the time of a small source file.
function(smallnn_precompile_mlir target)
  target_precompile_headers(${target} PRIVATE
    <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Math/IR/Math.h> <mlir/IR/Builders.h>
    <mlir/IR/BuiltinOps.h> <mlir/IR/DialectImplementation.h> <mlir/IR/IRMapping.h>
    <mlir/IR/OpImplementation.h> <mlir/IR/PatternMatch.h> <mlir/Pass/Pass.h>
    <llvm/ADT/TypeSwitch.h>)
endfunction()

#ifndef SMALLNN_DIALECTS_PRIM_PRIMOPS_H
#define SMALLNN_DIALECTS_PRIM_PRIMOPS_H

#include "dialects/Prim/Shape.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/Prim/PrimDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/Prim/PrimAttrs.h.inc"
#define GET_OP_CLASSES
#include "dialects/Prim/PrimOps.h.inc"

#endif

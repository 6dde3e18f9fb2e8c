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

namespace smallnn::prim {

/// Whether `op`, which may be null, only picks elements of its one operand by their indices.
inline bool isView(mlir::Operation *op) {
  return llvm::isa_and_present<BroadcastOp, ReshapeOp, SliceOp, ReverseOp, WindowOp>(op);
}

} // namespace smallnn::prim

#endif

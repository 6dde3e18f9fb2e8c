#ifndef SMALLNN_DIALECTS_SNN_SNNOPS_H
#define SMALLNN_DIALECTS_SNN_SNNOPS_H

#include "dialects/Snn/Settings.h"
#include "dialects/Snn/Syntax.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"

namespace smallnn::snn {

/// The operands that were written before an op's settings: values, and attributes for
/// `readLiteral`.
llvm::SmallVector<mlir::OpFoldResult> writtenOperands(mlir::Operation *op);

/// Begins an error with the op's name as users write it.
mlir::InFlightDiagnostic opError(mlir::Operation *op);

bool isOptimizer(mlir::Operation *op);

/// Checks what can be checked without knowing the operands' types.
mlir::LogicalResult verifyStatement(mlir::Operation *op, const Signature &signature);

/// Marks the ops that a model is made of.
template <typename Op>
struct Statement : mlir::OpTrait::TraitBase<Op, Statement> {
  static mlir::LogicalResult verifyTrait(mlir::Operation *op) {
    return verifyStatement(op, Op::getSignature());
  }
};

} // namespace smallnn::snn

#include "dialects/Snn/SnnDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/Snn/SnnTypes.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Snn/SnnAttrs.h.inc"
#define GET_OP_CLASSES
#include "dialects/Snn/SnnOps.h.inc"

#endif

#include "dialects/Prim/PrimOps.h"

#include "mlir/IR/TypeUtilities.h"

#define GET_OP_CLASSES
#include "dialects/Prim/PrimOps.cpp.inc"

using namespace mlir;

namespace smallnn::prim {

void ScanOp::hoistInvariants() {
  auto isInside = [&](Value value) { return value.getParentBlock() == getBody(); };
  for (Operation &op : llvm::make_early_inc_range(getBody()->without_terminator()))
    if (op.getNumRegions() == 0 && !isa<CheckOp, GradOp>(op) &&
        llvm::none_of(op.getOperands(), isInside))
      op.moveBefore(*this);
}

ParseResult GradOp::parse(OpAsmParser &parser, OperationState &result) {
  OpAsmParser::UnresolvedOperand output;
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  Type outputType;
  return failure(
      parser.parseOperand(output) || parser.parseColonType(outputType) ||
      parser.parseKeyword("wrt") || parser.parseOperandList(inputs) ||
      parser.parseColonTypeList(result.types) ||
      parser.resolveOperand(output, outputType, result.operands) ||
      parser.resolveOperands(inputs, result.types, parser.getNameLoc(), result.operands));
}

void GradOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getOutput() << " : " << getOutput().getType() << " wrt " << getInputs() << " : "
          << getResultTypes();
}

} // namespace smallnn::prim

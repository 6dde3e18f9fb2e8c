#include "dialects/Prim/PrimOps.h"

#define GET_OP_CLASSES
#include "dialects/Prim/PrimOps.cpp.inc"

using namespace mlir;

namespace smallnn::prim {

ParseResult GradOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand output;
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  Type outputType;
  return failure(parser.parseOperand(output) || parser.parseColonType(outputType) ||
                 parser.parseKeyword("wrt") || parser.parseOperandList(inputs) ||
                 parser.parseColonTypeList(state.types) ||
                 parser.resolveOperand(output, outputType, state.operands) ||
                 parser.resolveOperands(inputs, state.types, parser.getNameLoc(), state.operands));
}

void GradOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getOutput() << " : " << getOutput().getType() << " wrt " << getInputs() << " : "
          << getResultTypes();
}

} // namespace smallnn::prim

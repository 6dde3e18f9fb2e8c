#include "dialects/Prim/PrimOps.h"
#include "dialects/Snn/SnnOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
// For the bounds in the generated checks of settings.
using namespace smallnn::snn;

#include "dialects/Snn/SnnDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/Snn/SnnTypes.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Snn/SnnAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/Snn/SnnOps.cpp.inc"

namespace smallnn::snn {

void SnnDialect::initialize() {
  addTypes<ValueType>();
  addAttributes<CallAttr, OperandAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialects/Snn/SnnOps.cpp.inc"
      >();
}

static ParseResult refuseUnknownOp(OpAsmParser &parser, OperationState &state) {
  StringRef nearest;
  unsigned fewestEdits = 3;
  for (OperationName known : parser.getContext()->getRegisteredOperations()) {
    unsigned edits = known.getStringRef().edit_distance(state.name.getStringRef(),
                                                        /*AllowReplacements=*/true, fewestEdits);
    if (edits < fewestEdits)
      std::tie(nearest, fewestEdits) = std::pair(known.stripDialect(), edits);
  }
  InFlightDiagnostic error = parser.emitError(parser.getNameLoc())
                             << "unknown op `" << state.name.stripDialect() << '`';
  if (!nearest.empty())
    error << "; did you mean `" << nearest << "`?";
  return error;
}

std::optional<Dialect::ParseOpHook> SnnDialect::getParseOperationHook(StringRef name) const {
  return ParseOpHook(refuseUnknownOp);
}

} // namespace smallnn::snn

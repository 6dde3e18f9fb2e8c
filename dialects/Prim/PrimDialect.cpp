#include "dialects/Prim/PrimOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/Prim/PrimDialect.cpp.inc"
#include "dialects/Prim/PrimEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Prim/PrimAttrs.cpp.inc"

using namespace mlir;

namespace smallnn::prim {
namespace {

/// Prints `#prim.symbols<time, rows>` as `#time_rows`.
struct SymbolAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attr, raw_ostream &os) const override {
    auto symbols = dyn_cast<SymbolsAttr>(attr);
    if (!symbols)
      return AliasResult::NoAlias;
    os << llvm::join(llvm::map_range(symbols.getSymbols(), stringifySymbol), "_");
    return AliasResult::FinalAlias;
  }
};

} // namespace

void PrimDialect::initialize() {
  addAttributes<SymbolsAttr>();
  addInterfaces<SymbolAliases>();
  addOperations<
#define GET_OP_LIST
#include "dialects/Prim/PrimOps.cpp.inc"
      >();
}

} // namespace smallnn::prim

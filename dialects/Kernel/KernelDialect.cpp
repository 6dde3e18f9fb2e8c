#include "dialects/Kernel/KernelOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/Kernel/KernelDialect.cpp.inc"
#include "dialects/Kernel/KernelEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Kernel/KernelAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/Kernel/KernelTypes.cpp.inc"

using namespace mlir;

namespace smallnn::kernel {

void KernelDialect::initialize() {
  addAttributes<TargetAttr, ThreadsAttr>();
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/Kernel/KernelOps.cpp.inc"
      >();
}

TargetAttr TargetAttr::of(Operation *op) {
  auto module = isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  return module->getAttrOfType<TargetAttr>(kModuleKey);
}

int64_t TargetAttr::getLanes(Type element) const {
  // Bools are lane masks, as wide as the floats that they choose between.
  return getVectorBytes() / std::max<int64_t>(element.getIntOrFloatBitWidth() / 8, sizeof(float));
}

int64_t TargetAttr::getRowGranule() const {
  if (hasThreads())
    return getVectorBytes() / int64_t{sizeof(float)};
  // Two vectors of rows share each weight that is loaded; fewer leave the multipliers waiting.
  return std::max(2 * getVectorBytes(), kCacheLineBytes) / int64_t{sizeof(float)};
}

Type BufferType::parse(AsmParser &parser) {
  Type element;
  prim::Shape shape;
  if (parser.parseLess() || parser.parseType(element) || prim::parseShape(parser, shape) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), element, shape);
}

void BufferType::print(AsmPrinter &printer) const {
  printer << '<' << getElementType() << prim::toString(getShape()) << '>';
}

} // namespace smallnn::kernel

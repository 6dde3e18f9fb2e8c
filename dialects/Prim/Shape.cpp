#include "dialects/Prim/Shape.h"

#include "dialects/Prim/PrimOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace smallnn::prim {

static ArrayRef<Symbol> symbolsOf(RankedTensorType type) {
  auto attr = dyn_cast_if_present<SymbolsAttr>(type.getEncoding());
  return attr ? attr.getSymbols() : ArrayRef<Symbol>();
}

bool hasNamedSymbols(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  return symbolsOf(tensor).size() == tensor.getNumDynamicDims();
}

Shape shapeOf(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  ArrayRef<Symbol> symbols = symbolsOf(type);
  Shape shape;
  for (int64_t size : type.getShape())
    shape.push_back(ShapedType::isDynamic(size) ? Extent(symbols.consume_front()) : Extent(size));
  return shape;
}

RankedTensorType tensorType(ArrayRef<Extent> shape, Type element) {
  SmallVector<int64_t> sizes;
  SmallVector<Symbol> symbols;
  for (Extent extent : shape) {
    sizes.push_back(extent.isStatic() ? extent.size() : ShapedType::kDynamic);
    if (!extent.isStatic())
      symbols.push_back(extent.symbol());
  }
  Attribute encoding;
  if (!symbols.empty())
    encoding = SymbolsAttr::get(element.getContext(), symbols);
  return RankedTensorType::get(sizes, element, encoding);
}

RankedTensorType sequenceType(Extent length, Type step) {
  Shape shape = shapeOf(step);
  shape.insert(shape.begin(), length);
  return tensorType(shape, cast<ShapedType>(step).getElementType());
}

RankedTensorType stepType(Type sequence) {
  return tensorType(ArrayRef(shapeOf(sequence)).drop_front(),
                    cast<ShapedType>(sequence).getElementType());
}

SmallVector<int64_t> otherAxes(ArrayRef<int64_t> axes, int64_t rank) {
  return llvm::filter_to_vector(llvm::seq(rank),
                                [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
}

Shape extentsAt(ArrayRef<Extent> shape, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector<4>(axes, [&](int64_t axis) { return shape[axis]; });
}

int64_t staticElements(ArrayRef<Extent> shape) {
  int64_t elements = 1;
  for (Extent extent : shape)
    elements *= extent.isStatic() ? extent.size() : 1;
  return elements;
}

/// The static elements up to and including each static axis that has more than one.
static SmallVector<int64_t> boundariesOf(ArrayRef<Extent> shape) {
  SmallVector<int64_t> boundaries;
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (extent.isStatic() && extent != 1)
      boundaries.push_back(staticElements(shape.take_front(axis + 1)));
  return boundaries;
}

bool mergesAxes(ArrayRef<Extent> from, ArrayRef<Extent> to) {
  SmallVector<int64_t> fine = boundariesOf(from);
  SmallVector<int64_t> coarse = boundariesOf(to);
  return fine != coarse && std::ranges::includes(fine, coarse);
}

std::string toString(Extent extent) {
  return extent.isStatic() ? std::to_string(extent.size()) : stringifySymbol(extent.symbol()).str();
}

std::string toString(ArrayRef<Extent> shape) {
  return "[" + llvm::join(llvm::map_range(shape, [](Extent e) { return toString(e); }), ", ") + "]";
}

ParseResult parseShape(AsmParser &parser, SmallVectorImpl<Extent> &shape) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&]() -> ParseResult {
    SMLoc location = parser.getCurrentLocation();
    StringRef name;
    int64_t size = 0;
    if (succeeded(parser.parseOptionalKeyword(&name))) {
      if (std::optional<Symbol> symbol = symbolizeSymbol(name)) {
        shape.push_back(*symbol);
        return success();
      }
    } else if (OptionalParseResult parsed = parser.parseOptionalInteger(size);
               parsed.has_value() && failed(*parsed)) {
      return failure();
    }
    if (size < 1)
      return parser.emitError(location, "expected a size of at least 1, `rows` or `time`");
    shape.push_back(size);
    return success();
  });
}

} // namespace smallnn::prim

// Shapes whose extents are numbers or symbols.
#ifndef SMALLNN_DIALECTS_PRIM_SHAPE_H
#define SMALLNN_DIALECTS_PRIM_SHAPE_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/Value.h"

#include "dialects/Prim/PrimEnums.h.inc"

namespace smallnn::prim {

/// The size of one axis. Extents convert implicitly so that a shape reads `{Symbol::Rows, 8}`.
class Extent {
public:
  constexpr Extent(int64_t size) : code(size) {}
  constexpr Extent(Symbol symbol) : code(-1 - static_cast<int64_t>(symbol)) {}

  bool isStatic() const { return code >= 0; }
  int64_t size() const { return code; }
  Symbol symbol() const { return static_cast<Symbol>(-1 - code); }
  /// Whether it is the length of some loop, and unknown until run time.
  bool isLength() const { return *this == Symbol::Time || *this == Symbol::Tape; }
  /// The size, or the symbol's negative number in smallnn/abi.h.
  constexpr int64_t encoded() const { return code; }

  friend bool operator==(Extent, Extent) = default;
  // NOLINTNEXTLINE(readability-identifier-naming): LLVM's hashing finds it by this name.
  friend llvm::hash_code hash_value(Extent extent) { return llvm::hash_value(extent.code); }

private:
  int64_t code;
};

using Shape = llvm::SmallVector<Extent, 4>;

/// Whether a tensor type names each of its dynamic dimensions.
bool hasNamedSymbols(mlir::Type type);

Shape shapeOf(mlir::Type tensor);
inline Shape shapeOf(mlir::Value tensor) { return shapeOf(tensor.getType()); }
inline int64_t rankOf(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType()).getRank();
}
mlir::RankedTensorType tensorType(llvm::ArrayRef<Extent> shape, mlir::Type element);
/// The type of a sequence of `length` tensors of type `step`, and the way back.
mlir::RankedTensorType sequenceType(Extent length, mlir::Type step);
mlir::RankedTensorType stepType(mlir::Type sequence);

/// The axes below `rank` that are not in `axes`, ascending.
llvm::SmallVector<int64_t> otherAxes(llvm::ArrayRef<int64_t> axes, int64_t rank);
/// The extents of `axes`, in that order.
Shape extentsAt(llvm::ArrayRef<Extent> shape, llvm::ArrayRef<int64_t> axes);

/// The product of the static extents.
int64_t staticElements(llvm::ArrayRef<Extent> shape);

/// Whether a reshape joins some axes, and splits none.
bool mergesAxes(llvm::ArrayRef<Extent> from, llvm::ArrayRef<Extent> to);

/// "8" or "rows".
std::string toString(Extent extent);
/// "[rows, 8]", which `parseShape` reads.
std::string toString(llvm::ArrayRef<Extent> shape);
mlir::ParseResult parseShape(mlir::AsmParser &parser, llvm::SmallVectorImpl<Extent> &shape);

} // namespace smallnn::prim

#endif

#ifndef SMALLNN_COMPILER_CONVERSION_PRIMTOKERNEL_CONVERTER_H
#define SMALLNN_COMPILER_CONVERSION_PRIMTOKERNEL_CONVERTER_H

#include "compiler/Conversion/PrimToKernel/Elements.h"
#include "compiler/Schedule/NestBuilder.h"

namespace smallnn::lowering {

/// Gives each computing op of an entry a nest and a buffer of its own. Views turn into index
/// arithmetic.
class Converter {
public:
  Converter(prim::EntryOp entry, mlir::SymbolTable &symbols)
      : entry(entry), symbols(symbols), builder(entry.getLoc(), entry) {}

  mlir::LogicalResult convert();

private:
  using Value = mlir::Value;
  using Extents = llvm::ArrayRef<prim::Extent>;
  using Visitor = llvm::function_ref<void(const Element &)>;
  using Formula = llvm::function_ref<Value(const Element &)>;

  /// A buffer, and its shape with the axes of size one. A tensor that lies in it may have those
  /// axes split further.
  struct Storage {
    Value buffer;
    prim::Shape shape;
  };

  // Converter.cpp: ops whose elements are independent of each other.
  mlir::LogicalResult convert(mlir::Block &block);
  void convertElementwise(mlir::Operation *op);
  void convert(prim::ReshapeOp op);
  void convert(prim::ContractOp op);
  void convert(prim::ReduceOp op);
  void convert(prim::ConcatOp op);
  void convert(prim::GatherOp op);
  void convert(prim::CheckOp op);
  Value contract(prim::ContractOp op, const Element &element);
  void chooseSlotShapes();
  void commit(prim::WriteOp write);

  // Ordered.cpp: ops that need a `kernel.loop`.
  mlir::LogicalResult convert(prim::ScanOp op);
  void carryOver(prim::ScanOp op);
  Storage limitOf(Value lengths, prim::Extent extent, Storage limit = {});
  /// The limit of a sum along the first axis of `terms`, or null.
  Value limitOfSum(Value terms);
  void convert(prim::OverlapAddOp op);
  /// Whether the op is evaluated inside an overlap-add that reads it, and gets no buffer.
  static bool joinsOverlapAdd(mlir::Operation *op);
  void convert(prim::ScatterAddOp op);
  kernel::LoopOp loop(prim::Extent extent, llvm::function_ref<void(mlir::AffineExpr)> body);
  /// One loop for each axis.
  void forEachInOrder(Extents shape, Visitor body, Element outer = {});

  // Accesses.cpp: nests, and the elements that they read and write.
  Storage allocate(Extents shape, mlir::Type element);
  Storage allocateFor(Value tensor);
  kernel::NestOp forEachElement(Extents shape, Visitor body);
  kernel::NestOp fill(const Storage &storage, Formula formula);
  void compute(Value tensor, Formula formula);
  Value reduce(mlir::Type type, prim::Combiner combiner, Extents shape, Formula term);
  Element addVariables(Extents shape, mlir::ValueRange added);
  /// Makes a run-time integer, or an index, usable in this nest's elements.
  mlir::AffineExpr asIndex(Value number);
  /// As an index into an axis of `size`. Padding and unchecked data may hold any number.
  mlir::AffineExpr asIndexBelow(Value index, int64_t size);
  Value position(mlir::AffineExpr index, mlir::Type type);
  Value number(double value, mlir::Type type);
  Value read(Value tensor, Element element);
  Value readSource(mlir::Operation *op, const Element &element);
  Value load(const Storage &storage, const Element &element);
  void store(Value value, const Storage &storage, const Element &element);
  /// What a chain of views starts from.
  Value sourceOf(Value tensor) const;
  const Storage &slotStorage(mlir::FlatSymbolRefAttr name);

  prim::EntryOp entry;
  mlir::SymbolTable &symbols;
  NestBuilder builder;
  kernel::StepsOp steps;
  llvm::DenseMap<Value, Storage> tensors;
  /// Their buffers are declared on first use.
  llvm::DenseMap<mlir::Attribute, Storage> slots;
  /// For an argument of a scan's body: its sequence, and the iteration.
  llvm::DenseMap<Value, std::pair<Value, mlir::AffineExpr>> iterations;
  /// What elements may refer to at the insertion point.
  llvm::SmallVector<Value> variables;
};

} // namespace smallnn::lowering

#endif

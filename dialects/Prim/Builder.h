#ifndef SMALLNN_DIALECTS_PRIM_BUILDER_H
#define SMALLNN_DIALECTS_PRIM_BUILDER_H

#include "dialects/Prim/PrimOps.h"
#include "mlir/IR/Builders.h"

namespace smallnn::prim {

/// Writes formulas in primitives. It checks nothing: its callers have checked the user's shapes.
class Builder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Value = mlir::Value;

  /// An operand of an elementwise op: a tensor, or a number that takes the type of the others.
  /// Numbers and scalar tensors are broadcast to the shape of the other operands.
  struct Operand {
    Operand(Value value) : value(value) {}
    Operand(double number) : number(number) {}
    Value value;
    double number = 0;
  };

  /// A tensor of `type` that holds `number` throughout.
  Value splat(double number, mlir::Type type);
  /// Gives the operands one shape.
  llvm::SmallVector<Value> unify(llvm::ArrayRef<Operand> operands);

  template <typename Op>
  Value apply(Value x) {
    return Op::create(*this, x);
  }
  template <typename Op>
  Value apply(Operand lhs, Operand rhs) {
    llvm::SmallVector<Value> operands = unify({lhs, rhs});
    return Op::create(*this, operands[0], operands[1]);
  }

  Value add(Operand lhs, Operand rhs) { return apply<mlir::arith::AddFOp>(lhs, rhs); }
  Value sub(Operand lhs, Operand rhs) { return apply<mlir::arith::SubFOp>(lhs, rhs); }
  Value mul(Operand lhs, Operand rhs) { return apply<mlir::arith::MulFOp>(lhs, rhs); }
  Value div(Operand lhs, Operand rhs) { return apply<mlir::arith::DivFOp>(lhs, rhs); }
  Value neg(Value x) { return apply<mlir::arith::NegFOp>(x); }
  Value compare(mlir::arith::CmpFPredicate predicate, Operand lhs, Operand rhs);
  Value compare(mlir::arith::CmpIPredicate predicate, Operand lhs, Operand rhs);
  Value select(Value condition, Operand ifTrue, Operand ifFalse);
  /// The slope at a bound is zero, and a NaN in `x` passes through.
  Value clamp(Value x, Operand low, Operand high);
  /// Converts to another element type. Bools become 0 and 1.
  Value convert(Value x, mlir::Type element);
  /// The same op of one result, on other operands and with another shape.
  Value cloneAs(mlir::Operation *op, mlir::ValueRange operands, llvm::ArrayRef<Extent> shape);

  /// Makes axis `i` of `x` axis `axes[i]` of a tensor of `shape`.
  Value broadcast(Value x, llvm::ArrayRef<int64_t> axes, llvm::ArrayRef<Extent> shape);
  Value reshape(Value x, llvm::ArrayRef<Extent> shape);
  Value slice(Value x, int64_t axis, int64_t start, int64_t size);
  Value reverse(Value x, int64_t axis);
  /// As many windows as fit.
  Value window(Value x, int64_t axis, int64_t size, int64_t stride, int64_t dilation);
  /// `length` is that of the result's axis.
  Value overlapAdd(Value windows, int64_t axis, int64_t length, int64_t stride, int64_t dilation);
  Value gather(Value table, Value indices);
  /// Zeros with the shape of `x`, except for `size` along `axis`.
  Value zerosAlong(Value x, int64_t axis, int64_t size);
  Value concat(mlir::ValueRange pieces, int64_t axis);
  /// The number of elements in a tensor of `shape`, as a scalar.
  Value countElements(llvm::ArrayRef<Extent> shape, mlir::Type element);
  Value reduce(Combiner combiner, Value x, llvm::ArrayRef<int64_t> axes, bool first = false);
  Value sumAll(Value x);
  /// Undoes the shape change of a reduction of a tensor of `shape` over `axes`.
  Value unreduce(Value x, llvm::ArrayRef<int64_t> axes, llvm::ArrayRef<Extent> shape);
};

} // namespace smallnn::prim

#endif

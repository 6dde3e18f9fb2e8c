#ifndef SMALLNN_COMPILER_TARGET_CPU_CODEBUILDER_H
#define SMALLNN_COMPILER_TARGET_CPU_CODEBUILDER_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Builders.h"

namespace smallnn::cpu {

/// An i64 as a run-time part plus a constant. The points of a block share their run-time parts, so
/// their addresses become one register and many displacements.
struct Index {
  Index(int64_t offset = 0) : offset(offset) {}
  Index(mlir::Value base, int64_t offset = 0) : base(base), offset(offset) {}

  bool isConstant() const { return !base; }
  Index operator+(int64_t more) const { return {base, offset + more}; }

  mlir::Value base;
  int64_t offset;
};

using Values = llvm::SmallVector<mlir::Value>;

/// Writes index arithmetic, memory accesses and control flow. It only ever appends to a block.
class CodeBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  mlir::Value value(Index index);
  Index add(Index a, Index b);
  Index sub(Index a, Index b) { return add(a, mul(b, -1)); }
  Index mul(Index a, Index b);
  Index min(Index a, Index b);
  /// Neither operand may be negative.
  Index div(Index a, Index b);
  Index ceilDiv(Index a, Index b) { return div(add(a, b) + -1, b); }
  Index roundUp(Index a, int64_t multiple) { return mul(ceilDiv(a, multiple), multiple); }
  Index evaluate(mlir::AffineExpr expression, llvm::ArrayRef<Index> variables);
  mlir::Value isLess(Index a, Index b);
  mlir::Value boolean(bool value);
  mlir::Value negate(mlir::Value condition);
  /// The vector `first, first + 1, ...`.
  mlir::Value count(mlir::Value first, int64_t lanes);

  mlir::Type pointerType();
  mlir::Value null();
  mlir::Value isNull(mlir::Value pointer);
  mlir::Value advance(mlir::Value pointer, Index bytes);
  /// Memory is assumed to be aligned to its elements only.
  mlir::Value load(mlir::Type type, mlir::Value pointer, Index bytes = 0);
  void store(mlir::Value stored, mlir::Value pointer, Index bytes = 0);
  void prefetch(mlir::Value pointer);

  /// A loop that carries values. If it is known to run at most `unrollUpTo` times, it is unrolled.
  Values loop(Index begin, Index end, int64_t step, Values carried, int64_t unrollUpTo,
              llvm::function_ref<Values(Index, Values)> body);
  void loop(Index begin, Index end, int64_t step, llvm::function_ref<void(Index)> body);
  /// Runs `body` once, and again for as long as the first value that it returns is true. The
  /// others are carried.
  Values repeat(Values carried, llvm::function_ref<Values(Values)> body);
  Values choose(mlir::Value condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse, mlir::TypeRange types);
  /// `body()` if `condition` holds, else `otherwise`.
  Values when(mlir::Value condition, Values otherwise, llvm::function_ref<Values()> body);
  void when(mlir::Value condition, llvm::function_ref<void()> body);

private:
  template <typename Op>
  mlir::Value binary(mlir::Value a, mlir::Value b);
  mlir::Value constant(int64_t number);

  llvm::DenseMap<std::pair<mlir::Block *, int64_t>, mlir::Value> constants;
  llvm::DenseMap<std::tuple<mlir::Block *, mlir::TypeID, mlir::Value, mlir::Value>, mlir::Value>
      emitted;
};

} // namespace smallnn::cpu

#endif

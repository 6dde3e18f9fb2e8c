// How nests touch buffers.
#ifndef SMALLNN_COMPILER_ANALYSIS_ACCESS_H
#define SMALLNN_COMPILER_ANALYSIS_ACCESS_H

#include "dialects/Kernel/KernelOps.h"
#include "llvm/ADT/SetVector.h"

namespace smallnn {

/// A `kernel.load` or a `kernel.store`.
class Access {
public:
  Access(kernel::LoadOp op);
  Access(kernel::StoreOp op);
  /// `op` must be a load or a store.
  static Access of(mlir::Operation *op);

  bool isStore() const { return llvm::isa<kernel::StoreOp>(op); }
  kernel::NestOp nest() const { return op->getParentOfType<kernel::NestOp>(); }

  /// Whether data, and not only loop variables, choose the element.
  bool isIndirect() const;
  bool dependsOn(mlir::Value variable) const;
  /// The buffer's axis along which the access moves by one element when `variable` grows by one;
  /// none if it stays, or moves in any other way.
  std::optional<int64_t> axisWalkedBy(mlir::Value variable) const;
  /// The constant that the index on `axis` adds to `variable`, if it is nothing more.
  std::optional<int64_t> offsetFrom(int64_t axis, mlir::Value variable) const;
  /// Whether the index on `axis` is `variable` itself.
  bool isIndexedBy(int64_t axis, mlir::Value variable) const;
  /// Whether the nest has the buffer's shape, and each point touches its own element.
  bool isPointwise() const;
  /// Whether the two, in nests of one shape, are known to touch different parts of one buffer.
  bool isDisjointFrom(const Access &other) const;

  mlir::Operation *op;
  mlir::TypedValue<kernel::BufferType> buffer;
  mlir::AffineMap map;
  mlir::OperandRange indices;
};

/// In program order.
llvm::SmallVector<Access> accessesIn(mlir::Operation *op);

/// What orders one nest, or one group of nests, against another.
struct Effects {
  Effects() = default;
  explicit Effects(mlir::Operation *op);

  void add(const Effects &other);
  /// The buffers that one of the two writes and the other touches.
  llvm::SmallVector<mlir::Value> conflictsWith(const Effects &later) const;
  bool mustPrecede(const Effects &later) const;

  llvm::SmallSetVector<mlir::Value, 4> reads;
  llvm::SmallSetVector<mlir::Value, 4> writes;
  bool checks = false;
  bool commits = false;
};

/// The nest or the loop that a buffer's user is, or lies in.
mlir::Operation *statementOf(mlir::Operation *user);

inline bool isInTiles(mlir::Operation *op) { return op->getParentOfType<kernel::TilesOp>(); }

/// Who runs a nest or a loop. A loop is the first worker's if all of its nests are.
kernel::Owner ownerOf(mlir::Operation *op);

/// Whether the loop writes its own limit.
bool stopsItself(kernel::LoopOp loop);

/// Whether the nest computes the limit of some loop or sum. That concerns only the rows at hand.
bool findsLimit(kernel::NestOp nest);

/// Whether a loop writes the buffer, whose elements may then change more than once in a step.
bool isWrittenInLoop(mlir::Value buffer);

/// Whether any access to the buffer is indirect, as with a table that is looked up.
bool isTable(mlir::Value buffer);

/// Whether the buffer is one of the caller's arrays and has rows, which may lie in any order.
bool hasScatteredRows(mlir::Value buffer);

/// Whether the buffer has a copy for each worker, which the others read.
bool isPartial(mlir::Value buffer);

/// The position of the first `rows` axis.
std::optional<int64_t> rowsAxisOf(llvm::ArrayRef<prim::Extent> shape);

} // namespace smallnn

#endif

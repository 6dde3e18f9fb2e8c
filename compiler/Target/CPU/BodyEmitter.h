#ifndef SMALLNN_COMPILER_TARGET_CPU_BODYEMITTER_H
#define SMALLNN_COMPILER_TARGET_CPU_BODYEMITTER_H

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/NestLoops.h"
#include "compiler/Target/CPU/Frame.h"

#include <map>

namespace smallnn::cpu {

/// A value for each of a nest's loop variables.
using Point = llvm::SmallVector<Index>;

/// What the emitters of one nest share.
struct NestContext {
  CodeBuilder &builder;
  const Frame &frame;
  const Views &views;
  NestLoops loops;
  /// The entries of the row table that have been loaded, by block of code and row.
  // NOLINTNEXTLINE(readability-redundant-member-init): the default constructor is explicit.
  mutable llvm::DenseMap<std::tuple<mlir::Block *, mlir::Value, int64_t>, mlir::Value> dataRows{};
};

/// The points that are computed together, and the axis that vectors run along.
struct Box {
  Point origin;
  llvm::SmallVector<int64_t> sizes;
  std::optional<int64_t> laneAxis;
  int64_t lanes = 1;

  /// The first point of each vector. The shortest side varies fastest, so that only the operands
  /// along it are held in registers.
  llvm::SmallVector<Point> vectors() const;
  /// The points of the box from `point` on, along `axis`.
  int64_t remaining(const Point &point, int64_t axis) const;
  /// The lanes of the vector at `point` that lie in the box.
  int64_t usedLanes(const Point &point) const;
};

/// Emits a nest's scalar ops for the vectors of one box, on demand. A value is computed once for
/// all the points that agree on the axes that it varies with, which is all that register blocking
/// is: in `x[r, i] * w[o, i]`, one load of `w` serves every `r`.
class BodyEmitter {
public:
  BodyEmitter(const NestContext &context, Box box) : context(context), box(std::move(box)) {}

  /// A vector if the box has lanes.
  mlir::Value get(mlir::Value scalar, const Point &point);
  void set(mlir::Value scalar, const Point &point, mlir::Value emitted);
  /// Emits ahead of the reduction's loops what should not wait for them or repeat inside them.
  void anticipate();
  /// Emits the nest's stores and checks.
  void finish(const Point &point);

  /// The type that `get` gives for a scalar of type `element`.
  mlir::Type widen(mlir::Type element) const;

private:
  using Key = std::tuple<void *, bool, llvm::SmallVector<int64_t, 4>>;
  Key keyOf(mlir::Value scalar, const Point &point, bool asVector) const;
  bool variesAcrossLanes(mlir::Value scalar) const;
  mlir::Value lookup(mlir::Value scalar, const Point &point, bool asVector);
  mlir::Value emit(mlir::Operation *op, const Point &point, bool asVector);
  mlir::Value position(kernel::PositionOp op, const Point &point, bool asVector);
  mlir::Value fromLanes(mlir::Type element, const Point &point,
                        llvm::function_ref<mlir::Value(const Point &)> scalarAt);

  llvm::SmallVector<Index> indicesAt(mlir::AffineMap map, mlir::ValueRange variables,
                                     const Point &point, bool countsFromBatch = false);
  /// In the batch, for a row of the tile.
  Index positionOf(Index row);
  Index dataRow(Index row);
  mlir::Value address(const Access &access, const Point &point);
  bool isContiguous(const Access &access, int64_t axis) const;
  int64_t accessibleLanes(const Access &access, int64_t axis, int64_t used, int64_t lanes) const;
  mlir::Value loadRun(const Access &access, const Point &point, int64_t axis, int64_t lanes);
  mlir::Value loadTransposed(const Access &access, const Point &point, int64_t axis);
  mlir::Value load(const Access &access, const Point &point, bool asVector);
  mlir::Value fromStored(const Access &access, mlir::Value stored);
  void store(const Access &access, mlir::Value value, const Point &point);
  void check(kernel::CheckOp op, const Point &point);

  const NestContext &context;
  CodeBuilder &builder = context.builder;
  Box box;
  std::map<Key, mlir::Value> known;
};

} // namespace smallnn::cpu

#endif

#ifndef SMALLNN_COMPILER_TARGET_CUDA_BODYWRITER_H
#define SMALLNN_COMPILER_TARGET_CUDA_BODYWRITER_H

#include "compiler/Analysis/ThreadPlan.h"
#include "compiler/Target/CUDA/Memory.h"
#include "compiler/Target/CUDA/Text.h"

namespace smallnn::cuda {

/// What the writers of one schedule's nests share.
struct ScheduleContext {
  Text &out;
  const Memory &memory;
  /// Of the buffers, and of the variables of `kernel.loop`s.
  llvm::DenseMap<mlir::Value, std::string> names;
  /// Gives a check's index among the artifact's messages.
  llvm::function_ref<size_t(kernel::CheckOp)> numberOf;
  /// Set after an error has been reported.
  bool failed = false;
};

/// The points that one thread has along one loop.
struct Axis {
  /// The variable that counts them, if there are several.
  std::string counter;
  int64_t count = 1;
  int64_t run = 1;
  /// The loop variable's value at the counted point.
  std::string index;
  /// Whether the counted point lies inside the loop; empty if it always does.
  std::string isInside;
};

/// Writes a nest's scalar ops for all of one thread's points. Loads fill arrays of registers, the
/// arithmetic stands once inside unrolled loops, and stores empty arrays again.
class BodyWriter {
public:
  /// `axes` has one element for each of `loops`.
  BodyWriter(ScheduleContext &context, const NestLoops &loops, llvm::ArrayRef<Axis> axes)
      : context(context), loops(loops), axes(axes) {}

  /// Declares an array with an element for each point along `along`, and gives that element.
  std::string declare(llvm::StringRef type, llvm::StringRef name, llvm::ArrayRef<int64_t> along);
  /// The header of the loops over those points.
  std::string each(llvm::ArrayRef<int64_t> along) const;
  /// The axes in a mask that have several points.
  llvm::SmallVector<int64_t> countedAxes(uint64_t mask) const;

  void define(mlir::Value value, std::string expression) { names[value] = std::move(expression); }
  const std::string &operator[](mlir::Value value) const { return names.at(value); }

  /// Computes `values` at each point along the axes in `mask`, and calls `use` there.
  void compute(mlir::ValueRange values, uint64_t mask, llvm::function_ref<void()> use);
  /// Writes the nest's checks and stores.
  void finish();

private:
  /// An access as whole vectors: its axes with the vectors' last, and their length.
  struct Vectors {
    llvm::SmallVector<int64_t> along;
    int64_t length = 1;
  };

  Vectors vectorsOf(const Access &access) const;
  std::string each(const Vectors &vectors) const;
  /// Whether the counted point lies inside the nest; empty if it always does.
  std::string isInside() const;
  llvm::SmallVector<std::string> indicesOf(mlir::AffineMap map, mlir::ValueRange variables,
                                           bool countsFromBatch = false) const;
  /// A row of the tile, counted from the start of the batch.
  std::string inBatch(const std::string &row) const;
  std::string dataRow(llvm::StringRef index);
  /// May write declarations first.
  std::string element(const Access &access);
  std::string nameOf(mlir::Operation *op) const;
  void findIndices(const Access &access);
  void load(kernel::LoadOp op);
  void store(kernel::StoreOp op, llvm::StringRef registers);
  void evaluate(mlir::Operation *op);
  void check(kernel::CheckOp op);

  ScheduleContext &context;
  Text &out = context.out;
  const NestLoops &loops;
  llvm::ArrayRef<Axis> axes;
  llvm::DenseMap<mlir::Value, std::string> names;
  llvm::StringMap<std::string> dataRows;
};

} // namespace smallnn::cuda

#endif

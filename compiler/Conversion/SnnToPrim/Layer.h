// What layers share: their weights, dropout, loops and look-ups.
#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_LAYER_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_LAYER_H

#include "compiler/Conversion/SnnToPrim/Lowering.h"

namespace smallnn::snn {

/// Gives a layer's tensors: those that its settings pass, or else its own if it has a name.
/// After the first error it gives nulls, so a rule asks for all and then looks at `status`.
class Weights {
public:
  /// The tensors have the element type of the layer's input `x`.
  Weights(Lowering &b, auto op, mlir::Value x)
      : b(b), name(op.getLabel()), frozen(op.getFrozen()), element(getElementTypeOrSelf(x)) {}

  /// Null if the setting is `false`, or is absent from a layer without a name.
  mlir::Value get(llvm::StringRef key, mlir::Attribute setting, llvm::ArrayRef<prim::Extent> shape,
                  const Initializer &init);
  /// Checks a setting that the layer never owns. Null if it is absent.
  mlir::Value passed(llvm::StringRef key, mlir::Attribute setting,
                     llvm::ArrayRef<prim::Extent> shape);
  mlir::LogicalResult status() const { return mlir::success(isSound); }

private:
  mlir::Value keep(Lowered value);

  Lowering &b;
  std::optional<llvm::StringRef> name;
  bool frozen;
  mlir::Type element;
  bool isSound = true;
};

/// Applies dropout if `training`, with the chance that a setting gives and a mask that varies along
/// `axes`.
Lowered dropOut(Lowering &b, mlir::Value x, mlir::Attribute chance, bool training,
                llvm::ArrayRef<int64_t> axes);

/// Checks i64 indices into an axis of `extent`, and with `wrap` makes negative ones count from its
/// end. An error at run time speaks of them as `noun`.
Lowered checkIndices(Lowering &b, mlir::Value indices, prim::Extent extent, llvm::StringRef noun,
                     bool wrap = false);
/// Stops the step unless each element is from 0 to 1.
void checkProbability(Lowering &b, mlir::Value x, llvm::StringRef noun);

/// A scan along the first axis of some sequences.
struct Loop {
  /// Gives the next carried values, and then the outputs.
  using Body = llvm::function_ref<mlir::FailureOr<Values>(llvm::ArrayRef<mlir::Value> carried,
                                                          llvm::ArrayRef<mlir::Value> steps)>;

  /// Gives the last carried values, and then the outputs of all steps.
  mlir::FailureOr<Values> run(Lowering &b, Body body) const;

  Values initial;
  Values sequences;
  bool reverse = false;
  /// Null, or the steps that each row takes. Past them it keeps its carried values, and outputs
  /// zeros. A value's rows lie along its first axis of that extent.
  mlir::Value lengths;
};

/// The checked value of a `lengths` setting, for `batch` sequences of `length`. Null if absent.
Lowered checkLengths(Lowering &b, mlir::Attribute setting, prim::Extent batch, prim::Extent length);
/// Zeroes a sequence past each row's length, which may be null, so that no NaN there reaches a
/// gradient.
mlir::Value clearPadding(Lowering &b, mlir::Value sequence, mlir::Value lengths);

} // namespace smallnn::snn

#endif

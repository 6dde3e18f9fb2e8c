#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_DECLARATIONS_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_DECLARATIONS_H

#include "dialects/Prim/Program.h"
#include "dialects/Snn/SnnOps.h"

#include <map>

namespace smallnn::snn {

/// A model's slots, and the entry that initialises them.
///
/// An op is decomposed once for each entry that needs it. The first time declares its slots, and
/// later times find them. A name that another op took is an error.
class Declarations {
public:
  Declarations(prim::Program &program, mlir::Location location);

  /// For an input or an output.
  mlir::FailureOr<prim::SlotOp> array(mlir::Operation *op, prim::Role role, llvm::StringRef label,
                                      mlir::Type type);
  mlir::FailureOr<prim::SlotOp> parameter(mlir::Operation *op, llvm::StringRef label,
                                          mlir::RankedTensorType type, const Initializer &init);
  /// A parameter that may hold any element type.
  mlir::FailureOr<prim::SlotOp> buffer(mlir::Operation *op, llvm::StringRef label,
                                       mlir::RankedTensorType type, const Initializer &init);
  /// An i64 of state that starts at zero.
  mlir::FailureOr<prim::SlotOp> counter(mlir::Operation *op, llvm::StringRef label);
  mlir::FailureOr<prim::SlotOp> hyperparameter(mlir::Operation *op, llvm::StringRef label,
                                               double value);

  prim::SlotOp seed;
  /// Counts committed training steps, and is the counter of their random draws.
  prim::SlotOp step;

private:
  using FirstValue = llvm::function_ref<mlir::FailureOr<mlir::Value>(prim::Builder &)>;
  mlir::FailureOr<prim::SlotOp> declare(mlir::Operation *op, prim::Role role, llvm::StringRef label,
                                        mlir::Type type, FirstValue firstValue = nullptr);
  mlir::FailureOr<mlir::Value> initialValue(prim::Builder &b, mlir::Operation *op,
                                            mlir::RankedTensorType type, const Initializer &init);

  struct Declared {
    mlir::Operation *owner;
    prim::SlotOp slot;
  };

  prim::Program &program;
  std::map<std::pair<prim::Role, std::string>, Declared> declared;
  int64_t nextStream = 0;
};

} // namespace smallnn::snn

#endif

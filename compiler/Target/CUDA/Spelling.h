// How scalar types and ops are written in CUDA C++.
#ifndef SMALLNN_COMPILER_TARGET_CUDA_SPELLING_H
#define SMALLNN_COMPILER_TARGET_CUDA_SPELLING_H

#include "dialects/Kernel/KernelOps.h"

namespace smallnn::cuda {

/// Integers are unsigned, so that they wrap.
std::string spell(mlir::Type scalar);
/// As an `int`; `rows` are those of the tile, if there is one.
std::string spell(prim::Extent extent);
std::string spell(mlir::TypedAttr constant);
/// An expression that needs no parentheses as an operand.
std::string spell(mlir::AffineExpr index, llvm::ArrayRef<std::string> variables);
/// An op of `arith` or `math`. None for one that has no spelling.
std::optional<std::string> spell(mlir::Operation *op, llvm::ArrayRef<std::string> operands);

/// The statement that combines `term` into `total`.
std::string spellCombining(prim::Combiner combiner, llvm::StringRef total, llvm::StringRef term);

} // namespace smallnn::cuda

#endif

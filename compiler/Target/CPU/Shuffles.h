// Moves values between lanes. SSE, AVX, AVX-512 and NEON all shuffle fastest within groups of 16
// bytes, so everything here works on groups first and crosses between them last.
#ifndef SMALLNN_COMPILER_TARGET_CPU_SHUFFLES_H
#define SMALLNN_COMPILER_TARGET_CPU_SHUFFLES_H

#include "compiler/Target/CPU/CodeBuilder.h"
#include "dialects/Prim/PrimOps.h"

namespace smallnn::cpu {

/// The lanes in one group of a vector of `lanes` elements.
int64_t groupLanes(mlir::Type element, int64_t lanes);

/// Keeps a vector's first lanes, or adds lanes that hold anything.
mlir::Value resize(CodeBuilder &builder, mlir::Value vector, int64_t lanes);

/// Takes a power of two of one-group vectors; lane `i` of result `j` is lane `j` of `rows[i]`.
Values transpose(CodeBuilder &builder, llvm::ArrayRef<mlir::Value> rows);

/// Takes a power of two of vectors; lane `i` of the result combines all lanes of `vectors[i]`.
mlir::Value foldEach(CodeBuilder &builder, prim::Combiner combiner, Values vectors);

} // namespace smallnn::cpu

#endif

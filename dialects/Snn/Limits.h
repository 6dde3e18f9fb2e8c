// The largest model that the compiler accepts. docs/language.md states these numbers.
#ifndef SMALLNN_DIALECTS_SNN_LIMITS_H
#define SMALLNN_DIALECTS_SNN_LIMITS_H

#include "dialects/Prim/Shape.h"

namespace smallnn::snn {

constexpr size_t kMaxRank = 8;
/// In one tensor, not counting `rows` and `time`.
constexpr int64_t kMaxElements = int64_t{1} << 28;
constexpr size_t kMaxOps = 10'000;
constexpr size_t kMaxOperands = 1'000;
constexpr size_t kMaxNameBytes = 200;
/// Of a keyword, number or `%value`. MLIR's parser takes quadratic time on some long ones.
constexpr size_t kMaxWordBytes = 256;
constexpr size_t kMaxAliasBytes = 4096;
/// Of brackets. MLIR's parser recurses on each.
constexpr int kMaxNesting = 64;

mlir::LogicalResult checkElements(mlir::Location location, llvm::ArrayRef<prim::Extent> shape);
/// Reports a shape of too many axes or elements.
mlir::LogicalResult checkLimits(mlir::Location location, llvm::ArrayRef<prim::Extent> shape);

} // namespace smallnn::snn

#endif

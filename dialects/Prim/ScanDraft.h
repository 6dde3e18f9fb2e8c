#ifndef SMALLNN_DIALECTS_PRIM_SCANDRAFT_H
#define SMALLNN_DIALECTS_PRIM_SCANDRAFT_H

#include "dialects/Prim/Builder.h"

namespace smallnn::prim {

/// A scan whose body is built before its operands are all known.
class ScanDraft {
public:
  explicit ScanDraft(mlir::Location location) : location(location) { region.emplaceBlock(); }

  mlir::Block *body() { return &region.front(); }
  /// Appends to the body.
  Builder builder();

  /// These return the body's argument.
  mlir::Value addCarried(mlir::Value start);
  mlir::Value addSequence(mlir::Value sequence);

  /// `yielded` holds the next carried values, then the outputs. `lengths` may be null.
  ScanOp create(mlir::OpBuilder &outside, mlir::ValueRange yielded, bool reverse,
                mlir::Value lengths = {});

private:
  mlir::Location location;
  mlir::Region region;
  llvm::SmallVector<mlir::Value> initial;
  llvm::SmallVector<mlir::Value> sequences;
};

} // namespace smallnn::prim

#endif

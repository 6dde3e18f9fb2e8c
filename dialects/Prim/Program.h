#ifndef SMALLNN_DIALECTS_PRIM_PROGRAM_H
#define SMALLNN_DIALECTS_PRIM_PROGRAM_H

#include "dialects/Prim/Builder.h"

namespace smallnn::prim {

/// Adds slots and entries to a module, and keeps the slots first.
class Program {
public:
  explicit Program(mlir::ModuleOp module);

  SlotOp addSlot(mlir::Location location, Role role, const llvm::Twine &label, mlir::Type type);
  SlotOp slot(mlir::Attribute symbol) const;
  /// Appends to the entry of that kind, which it creates if there is none.
  Builder appendTo(EntryKind kind, mlir::Location location);

private:
  mlir::ModuleOp module;
  mlir::SymbolTable symbols;
  llvm::SmallVector<EntryOp> entries;
};

inline mlir::Value read(Builder &builder, SlotOp slot) {
  return ReadOp::create(builder, slot.getType(), slot.getSymName());
}

inline void write(Builder &builder, SlotOp slot, mlir::Value value) {
  WriteOp::create(builder, slot.getSymName(), value);
}

} // namespace smallnn::prim

#endif

#include "dialects/Prim/Program.h"

using namespace mlir;

namespace smallnn::prim {

Program::Program(ModuleOp module)
    : module(module), symbols(module), entries(module.getOps<EntryOp>()) {}

SlotOp Program::addSlot(Location location, Role role, const Twine &label, Type type) {
  std::string text = label.str();
  OpBuilder builder(module.getContext());
  auto slot = SlotOp::create(builder, location, role == Role::Gradient ? text + ".grad" : text,
                             role, text, cast<RankedTensorType>(type));
  // This renames the symbol if a slot of another role has it.
  symbols.insert(slot, entries.empty() ? module.getBody()->end() : entries.front()->getIterator());
  return slot;
}

SlotOp Program::slot(Attribute symbol) const {
  return symbols.lookup<SlotOp>(cast<FlatSymbolRefAttr>(symbol).getAttr());
}

Builder Program::appendTo(EntryKind kind, Location location) {
  Builder builder(location, module.getContext());
  auto *entry = llvm::find_if(entries, [&](EntryOp entry) { return entry.getKind() == kind; });
  if (entry == entries.end()) {
    builder.setInsertionPointToEnd(module.getBody());
    entry = &entries.emplace_back(EntryOp::create(builder, kind));
    entry->getBodyRegion().emplaceBlock();
  }
  builder.setInsertionPointToEnd(entry->getBody());
  return builder;
}

} // namespace smallnn::prim

#include "dialects/Prim/PrimOps.h"

using namespace mlir;

namespace smallnn::prim {

static SmallVector<StringRef> requiredSettings(Optimizer rule) {
  switch (rule) {
  case Optimizer::Sgd:
    return {"lr", "weight_decay"};
  case Optimizer::Adam:
  case Optimizer::AdamW:
  case Optimizer::Adamax:
  case Optimizer::Radam:
    return {"lr", "weight_decay", "beta1", "beta2", "eps"};
  case Optimizer::Rmsprop:
    return {"lr", "weight_decay", "alpha", "eps"};
  case Optimizer::Adagrad:
    return {"lr", "weight_decay", "lr_decay", "eps"};
  case Optimizer::Adadelta:
    return {"lr", "weight_decay", "rho", "eps"};
  }
  llvm_unreachable("every optimizer is handled above");
}

LogicalResult OptimizeOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  auto verifySlot = [&](Attribute reference, Role role, Type type) -> LogicalResult {
    auto symbol = dyn_cast<FlatSymbolRefAttr>(reference);
    auto slot = symbol ? symbolTable.lookupNearestSymbolFrom<SlotOp>(*this, symbol) : nullptr;
    if (slot && slot.getRole() == role && slot.getType() == type)
      return success();
    return emitOpError() << "needs " << reference << " to be a " << stringifyRole(role)
                         << " slot of type " << type;
  };

  for (StringRef name : requiredSettings(getRule()))
    if (!getSettings().contains(name))
      return emitOpError() << "lacks the setting " << name;
  for (NamedAttribute setting : getSettings())
    if (failed(verifySlot(setting.getValue(), Role::Hyperparameter,
                          tensorType({}, Float64Type::get(getContext())))))
      return failure();

  if (getParameters().size() != getGradients().size())
    return emitOpError() << "has " << getParameters().size() << " parameters, but "
                         << getGradients().size() << " gradients";
  for (auto [parameter, gradient] : llvm::zip_equal(getParameters(), getGradients()))
    if (failed(verifySlot(parameter, Role::Parameter, gradient.getType())))
      return failure();
  return success();
}

} // namespace smallnn::prim

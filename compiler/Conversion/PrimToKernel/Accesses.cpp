#include "compiler/Conversion/PrimToKernel/Converter.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn::lowering {

using prim::shapeOf;

Converter::Storage Converter::allocate(Extents shape, Type element) {
  auto type = kernel::BufferType::get(builder.getContext(), element, squeeze(shape));
  return {builder.temporary(steps, type), prim::Shape(shape)};
}

Converter::Storage Converter::allocateFor(Value tensor) {
  return allocate(shapeOf(tensor), getElementTypeOrSelf(tensor));
}

Element Converter::addVariables(Extents shape, ValueRange added) {
  unsigned next = variables.size();
  llvm::append_range(variables, added);
  return llvm::map_to_vector(shape, [&](prim::Extent extent) {
    return extent == 1 ? builder.getAffineConstantExpr(0) : builder.getAffineDimExpr(next++);
  });
}

kernel::NestOp Converter::forEachElement(Extents shape, Visitor body) {
  size_t outer = variables.size();
  kernel::NestOp nest =
      builder.nest(squeeze(shape), [&](ValueRange added) { body(addVariables(shape, added)); });
  variables.truncate(outer);
  return nest;
}

kernel::NestOp Converter::fill(const Storage &storage, Formula formula) {
  return forEachElement(storage.shape, [&](const Element &at) { store(formula(at), storage, at); });
}

void Converter::compute(Value tensor, Formula formula) {
  Storage storage = allocateFor(tensor);
  fill(storage, formula);
  tensors[tensor] = storage;
}

Value Converter::reduce(Type type, prim::Combiner combiner, Extents shape, Formula term) {
  if (squeeze(shape).empty())
    return term(addVariables(shape, {}));
  size_t outer = variables.size();
  Value total = builder.reduce(type, combiner, squeeze(shape),
                               [&](ValueRange added) { return term(addVariables(shape, added)); });
  variables.truncate(outer);
  return total;
}

AffineExpr Converter::asIndex(Value number) {
  Type index = builder.getIndexType();
  variables.push_back(
      number.getType() == index ? number : arith::IndexCastOp::create(builder, index, number));
  return builder.getAffineDimExpr(variables.size() - 1);
}

AffineExpr Converter::asIndexBelow(Value index, int64_t size) {
  Value last = number(static_cast<double>(size - 1), index.getType());
  return asIndex(arith::MinUIOp::create(builder, index, last));
}

Value Converter::number(double value, Type type) {
  return arith::ConstantOp::create(
      builder, isa<FloatType>(type) ? TypedAttr(builder.getFloatAttr(type, value))
                                    : builder.getIntegerAttr(type, static_cast<int64_t>(value)));
}

Value Converter::position(AffineExpr index, Type type) {
  Indices at(index, variables, builder.getContext());
  return kernel::PositionOp::create(builder, type, at.map, at.variables);
}

Value Converter::load(const Storage &storage, const Element &element) {
  Indices at(squeeze<AffineExpr>(element, storage.shape), variables, builder.getContext());
  return builder.load(storage.buffer, at.map, at.variables);
}

void Converter::store(Value value, const Storage &storage, const Element &element) {
  Indices at(squeeze<AffineExpr>(element, storage.shape), variables, builder.getContext());
  kernel::StoreOp::create(builder, value, storage.buffer, at.map, at.variables);
}

Value Converter::sourceOf(Value tensor) const {
  while (!tensors.contains(tensor) && prim::isView(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

Value Converter::read(Value tensor, Element element) {
  while (!tensors.contains(tensor)) {
    Operation *op = tensor.getDefiningOp();
    if (!op) {
      auto [sequence, iteration] = iterations.at(tensor);
      element.insert(element.begin(), iteration);
      tensor = sequence;
    } else if (prim::isView(op)) {
      element = unview(op, element);
      tensor = op->getOperand(0);
    } else {
      return readSource(op, element);
    }
  }
  const Storage &storage = tensors[tensor];
  return load(storage, unreshape(element, shapeOf(tensor), storage.shape, builder.getContext()));
}

Value Converter::readSource(Operation *op, const Element &element) {
  Value tensor = op->getResult(0);
  Type type = getElementTypeOrSelf(tensor);
  if (auto product = dyn_cast<prim::ContractOp>(op))
    return contract(product, element);
  if (isa<prim::IotaOp>(op))
    return position(element.front(), type);
  if (auto extent = dyn_cast<prim::ExtentOp>(op))
    return kernel::ExtentOp::create(builder, type, extent.getSymbol());
  if (auto slot = dyn_cast<prim::ReadOp>(op)) {
    const Storage &storage = slotStorage(slot.getSlotAttr());
    return load(storage, unreshape(element, shapeOf(tensor), storage.shape, builder.getContext()));
  }

  auto values = cast<ElementsAttr>(cast<arith::ConstantOp>(op).getValue());
  if (values.isSplat())
    return arith::ConstantOp::create(builder, cast<TypedAttr>(values.getSplatValue<Attribute>()));
  OpBuilder outside(steps);
  auto buffer = kernel::BufferType::get(op->getContext(), type, squeeze(shapeOf(tensor)));
  tensors[tensor] = {kernel::ConstantOp::create(outside, op->getLoc(), buffer, values),
                     shapeOf(tensor)};
  return read(tensor, element);
}

const Converter::Storage &Converter::slotStorage(FlatSymbolRefAttr name) {
  Type tensor = symbols.lookup<prim::SlotOp>(name.getAttr()).getType();
  Storage &storage = slots.try_emplace(name, Storage{.shape = shapeOf(tensor)}).first->second;
  if (!storage.buffer) {
    OpBuilder outside(steps);
    auto type = kernel::BufferType::get(name.getContext(), getElementTypeOrSelf(tensor),
                                        squeeze(storage.shape));
    storage.buffer = kernel::SlotOp::create(outside, builder.getLoc(), type, name);
  }
  return storage;
}

} // namespace smallnn::lowering

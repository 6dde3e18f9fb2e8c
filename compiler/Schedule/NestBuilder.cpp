#include "compiler/Schedule/NestBuilder.h"

using namespace mlir;

namespace smallnn {

Indices::Indices(ArrayRef<AffineExpr> indices, ValueRange candidates, MLIRContext *context)
    : map(simplifyAffineMap(AffineMap::get(candidates.size(), 0, indices, context))) {
  for (auto [position, variable] : llvm::enumerate(candidates))
    if (map.isFunctionOfDim(position))
      variables.push_back(variable);
  map = compressUnusedDims(map);
}

kernel::BufferOp NestBuilder::temporary(Operation *user, kernel::BufferType type) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(user->getParentOfType<kernel::ScheduleOp>().getBody());
  return kernel::BufferOp::create(*this, type);
}

kernel::NestOp NestBuilder::nest(ArrayRef<prim::Extent> shape,
                                 function_ref<void(ValueRange)> body) {
  auto nest = kernel::NestOp::create(*this, shape);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(nest.getBody());
  body(nest.getBody()->getArguments());
  return nest;
}

Value NestBuilder::reduce(Type type, prim::Combiner combiner, ArrayRef<prim::Extent> shape,
                          function_ref<Value(ValueRange)> term) {
  auto reduction = kernel::ReduceOp::create(*this, type, combiner, shape);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(reduction.getBody());
  kernel::YieldOp::create(*this, term(reduction.getBody()->getArguments()));
  return reduction;
}

kernel::NestOp NestBuilder::copy(Value from, Value to) {
  return nest(cast<kernel::BufferType>(from.getType()).getShape(),
              [&](ValueRange at) { store(load(from, at), to, at); });
}

Value NestBuilder::load(Value buffer, AffineMap map, ValueRange variables) {
  Type element = cast<kernel::BufferType>(buffer.getType()).getElementType();
  return kernel::LoadOp::create(*this, element, buffer, map, variables);
}

Value NestBuilder::load(Value buffer, ValueRange indices) {
  return load(buffer, getMultiDimIdentityMap(indices.size()), indices);
}

void NestBuilder::store(Value value, Value buffer, ValueRange indices) {
  kernel::StoreOp::create(*this, value, buffer, getMultiDimIdentityMap(indices.size()), indices);
}

FloatAttr identityOf(prim::Combiner combiner, Type element) {
  double size = combiner == prim::Combiner::Sum ? 0.0 : INFINITY;
  return FloatAttr::get(element, combiner == prim::Combiner::Max ? -size : size);
}

Value combine(ImplicitLocOpBuilder &builder, prim::Combiner combiner, Value total, Value term) {
  switch (combiner) {
  case prim::Combiner::Sum:
    return arith::AddFOp::create(builder, total, term);
  case prim::Combiner::Max:
    return arith::MaximumFOp::create(builder, total, term);
  case prim::Combiner::Min:
    return arith::MinimumFOp::create(builder, total, term);
  }
  llvm_unreachable("every combiner is handled");
}

} // namespace smallnn

#include "compiler/Analysis/Layout.h"

#include "compiler/Analysis/Access.h"

using namespace mlir;

namespace smallnn {

Layout::Layout(Value buffer) {
  auto type = cast<kernel::BufferType>(buffer.getType());
  auto temporary = buffer.getDefiningOp<kernel::BufferOp>();
  storedType = type.getElementType();
  if (storedType.isInteger(1)) // The caller's bools are bytes; ours are lane masks.
    storedType = IntegerType::get(type.getContext(), temporary ? 32 : 8);
  elementBytes = storedType.getIntOrFloatBitWidth() / 8;
  sizes.assign(type.getShape());

  std::optional<int64_t> inner = temporary ? temporary.getInnerAxis() : std::nullopt;
  if (inner)
    order.push_back(*inner);
  for (int64_t axis : llvm::reverse(llvm::seq(std::ssize(sizes))))
    if (axis != inner && sizes[axis] != prim::Symbol::Workers)
      order.push_back(axis);

  if (!temporary) {
    scatteredAxis = rowsAxisOf(sizes);
    return;
  }
  // Then the other strides do not depend on its extent.
  std::ranges::stable_partition(order, [&](int64_t axis) { return !sizes[axis].isLength(); });
  if (auto capacity = temporary.getParentOp().getRowCapacity();
      capacity && !temporary.getWholeBatch())
    llvm::replace(sizes, prim::Extent(prim::Symbol::Rows), prim::Extent(*capacity));
  if (auto spare = temporary.getSpareLines())
    sizes[order[1]] = sizes[order[1]].size() + *spare;
  if (auto size = temporary.getInnerSize())
    sizes[*inner] = *size;
}

std::optional<int64_t> Layout::contiguousAxis() const {
  if (order.empty() || order.front() == scatteredAxis)
    return std::nullopt;
  return order.front();
}

std::optional<int64_t> Layout::strideBytes(int64_t axis) const {
  int64_t stride = elementBytes;
  for (int64_t inner : llvm::make_range(order.begin(), llvm::find(order, axis))) {
    if (!sizes[inner].isStatic())
      return std::nullopt;
    stride *= sizes[inner].size();
  }
  return stride;
}

std::optional<int64_t> Layout::bytes() const { return strideBytes(std::ssize(sizes)); }

} // namespace smallnn

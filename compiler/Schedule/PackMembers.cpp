#include "compiler/Analysis/Access.h"
#include "compiler/Passes.h"
#include "smallnn/abi.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_PACKMEMBERS
#include "compiler/Passes.h.inc"

namespace {

void widen(Value buffer) {
  auto type = cast<kernel::BufferType>(buffer.getType());
  prim::Shape shape(type.getShape());
  shape.push_back(SNN_PACK_MEMBERS);
  buffer.setType(kernel::BufferType::get(type.getContext(), type.getElementType(), shape));
}

template <typename AccessOp>
void indexBy(AccessOp access, Value member) {
  if (access.getBuffer().template getDefiningOp<kernel::ConstantOp>())
    return;
  AffineMap map = access.getMap();
  SmallVector<AffineExpr> indices(map.getResults());
  indices.push_back(getAffineDimExpr(map.getNumDims(), map.getContext()));
  access.setMap(AffineMap::get(map.getNumDims() + 1, 0, indices, map.getContext()));
  access.getIndicesMutable().append(member);
}

void widen(kernel::NestOp nest) {
  SmallVector<int64_t> extents(nest.getExtents());
  extents.push_back(SNN_PACK_MEMBERS);
  nest.setExtents(extents);
  Value member = nest.getBody()->addArgument(IndexType::get(nest.getContext()), nest.getLoc());
  nest.walk([&](kernel::LoadOp load) { indexBy(load, member); });
  nest.walk([&](kernel::StoreOp store) { indexBy(store, member); });
}

struct PackMembersPass : impl::PackMembersBase<PackMembersPass> {
  void runOnOperation() override {
    kernel::ScheduleOp schedule = getOperation();
    if (schedule.getKind() != prim::EntryKind::Ensemble)
      return;
    schedule.walk([](Operation *op) {
      if (auto nest = dyn_cast<kernel::NestOp>(op))
        widen(nest);
      else if (isa<kernel::SlotOp, kernel::BufferOp>(op))
        widen(op->getResult(0));
    });
  }
};

} // namespace
} // namespace smallnn

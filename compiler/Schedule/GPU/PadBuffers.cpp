#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/Layout.h"
#include "compiler/Passes.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_PADBUFFERS
#include "compiler/Passes.h.inc"

namespace {

/// With an odd number of vectors to a row, those of eight neighbouring rows lie in different banks.
void pad(kernel::BufferOp buffer) {
  Layout layout(buffer);
  if (layout.order.empty() || !layout.sizes[layout.order.front()].isStatic())
    return;
  int64_t size = layout.sizes[layout.order.front()].size();
  int64_t lanes = std::min<int64_t>(kernel::TargetAttr::of(buffer).getLanes(layout.storedType),
                                    llvm::PowerOf2Ceil(size));
  int64_t vectors = llvm::divideCeilSigned(size, lanes);
  bool mayBeFast = !buffer.getShared() && !isPartial(buffer) && layout.order.size() > 1;
  buffer.setInnerAxis(layout.order.front());
  buffer.setInnerSize((mayBeFast ? vectors | 1 : vectors) * lanes);
}

struct PadBuffersPass : impl::PadBuffersBase<PadBuffersPass> {
  void runOnOperation() override { llvm::for_each(getOperation().getOps<kernel::BufferOp>(), pad); }
};

} // namespace
} // namespace smallnn

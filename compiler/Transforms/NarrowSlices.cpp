#include "compiler/Passes.h"
#include "dialects/Prim/Builder.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_NARROWSLICES
#include "compiler/Passes.h.inc"

namespace {

/// The longest run of elementwise ops between a contraction and its slice.
constexpr int kMaxDepth = 4;

/// Whether a contraction computes `value`, or part of it, for nothing else.
bool endsContraction(Value value, int depth) {
  Operation *op = value.getDefiningOp();
  if (!op || !value.hasOneUse())
    return false;
  return isa<prim::ContractOp>(op) ||
         (depth > 0 && op->hasTrait<OpTrait::Elementwise>() &&
          llvm::any_of(op->getOperands(), [&](Value x) { return endsContraction(x, depth - 1); }));
}

class Narrower : public prim::Builder {
public:
  using Builder::Builder;

  /// Computes only `[start, start + size)` along `axis` of `value`.
  Value narrow(Value value, int64_t axis, int64_t start, int64_t size) {
    prim::Shape shape = prim::shapeOf(value);
    shape[axis] = size;
    // The operand, with the same range of whichever of its axes becomes `axis`.
    auto along = [&](Value operand, ArrayRef<int64_t> axes) {
      const int64_t *own = llvm::find(axes, axis);
      return own == axes.end() ? operand : narrow(operand, own - axes.begin(), start, size);
    };
    Operation *op = value.hasOneUse() ? value.getDefiningOp() : nullptr;
    if (auto view = dyn_cast_if_present<prim::BroadcastOp>(op))
      return cloneAs(op, along(view.getInput(), view.getAxes()), shape);
    if (auto product = dyn_cast_if_present<prim::ContractOp>(op))
      return cloneAs(op,
                     {along(product.getLhs(), product.getLhsAxes()),
                      along(product.getRhs(), product.getRhsAxes())},
                     shape);
    if (auto windows = dyn_cast_if_present<prim::WindowOp>(op);
        windows && windows.getAxis() == axis) {
      int64_t span = (size - 1) * windows.getStride() +
                     (shape[axis + 1].size() - 1) * windows.getDilation() + 1;
      return cloneAs(op, trim(windows.getInput(), axis, start * windows.getStride(), span), shape);
    }
    if (!endsContraction(value, kMaxDepth))
      return slice(value, axis, start, size);
    auto operands = llvm::map_to_vector(op->getOperands(),
                                        [&](Value x) { return narrow(x, axis, start, size); });
    return cloneAs(op, operands, shape);
  }

private:
  /// A slice that leaves out the padding which it does not reach.
  Value trim(Value value, int64_t axis, int64_t start, int64_t size) {
    auto padded = value.getDefiningOp<prim::ConcatOp>();
    if (!padded || !value.hasOneUse() || padded.getAxis() != axis)
      return slice(value, axis, start, size);
    SmallVector<Value> pieces;
    for (Value piece : padded.getInputs()) {
      int64_t length = prim::shapeOf(piece)[axis].size();
      int64_t first = std::max<int64_t>(start, 0);
      if (int64_t end = std::min(start + size, length); first < end)
        pieces.push_back(slice(piece, axis, first, end - first));
      start -= length;
    }
    return concat(pieces, axis);
  }
};

struct NarrowSlicesPass : impl::NarrowSlicesBase<NarrowSlicesPass> {
  void runOnOperation() override {
    getOperation().walk([](prim::SliceOp op) {
      if (!endsContraction(op.getInput(), kMaxDepth))
        return;
      Narrower narrower(op.getInput().getLoc(), op);
      op.replaceAllUsesWith(narrower.narrow(op.getInput(), op.getAxis(), op.getStart(),
                                            op.getType().getDimSize(op.getAxis())));
      op.erase();
    });
  }
};

} // namespace
} // namespace smallnn

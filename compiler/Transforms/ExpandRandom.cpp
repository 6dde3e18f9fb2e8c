#include "compiler/Passes.h"
#include "dialects/Prim/Builder.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_EXPANDRANDOM
#include "compiler/Passes.h.inc"

namespace {

/// 2^64 divided by the golden ratio. Its multiples spread consecutive numbers far apart.
constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;
/// As many as an f32 holds exactly, so that no draw rounds up to 1.
constexpr unsigned kDrawBits = 24;

class HashBuilder : public prim::Builder {
public:
  using Builder::Builder;

  Value draw(prim::RandomOp op) {
    Value key = mix64(plus(op.getSeed(), like(op.getSeed(), kGolden)));
    key = mix64(plus(key, times(op.getCounter(), kGolden)));
    key = mix64(plus(key, like(key, op.getStream() * kGolden)));
    Value offset = convert(key, getI32Type());
    Value mask = convert(shiftRight(key, 32), getI32Type());

    // The offset only shifts one sequence along. The mask enters between two rounds, which gives
    // each key a sequence of its own. The multipliers are those of Chris Wellons's triple32.
    Value x = spreadIndex(prim::shapeOf(op.getType()), offset);
    x = round(x, 17, 0xed5ad4bb);
    x = apply<arith::XOrIOp>(x, mask);
    x = round(x, 11, 0xac4c1b51);
    x = round(x, 15, 0x31848bab);
    Value whole = convert(shiftRight(x, 32 - kDrawBits), op.getType().getElementType());
    return mul(whole, 1.0 / (1U << kDrawBits));
  }

private:
  /// `offset` plus each element's index in C order times an odd constant. Each axis is scaled while
  /// it still has rank 1.
  Value spreadIndex(ArrayRef<prim::Extent> shape, Value offset) {
    Value sum = broadcast(offset, {}, shape);
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      Value stride = times(countElements(shape.drop_front(axis + 1), getI32Type()), kGolden >> 32);
      Value position = prim::IotaOp::create(*this, prim::tensorType(extent, getI32Type()));
      Value scaled = apply<arith::MulIOp>(position, stride);
      sum = plus(sum, broadcast(scaled, static_cast<int64_t>(axis), shape));
    }
    return sum;
  }

  /// The finaliser of SplitMix64.
  Value mix64(Value x) {
    x = round(x, 30, 0xbf58476d1ce4e5b9);
    x = round(x, 27, 0x94d049bb133111eb);
    return foldDown(x, 31);
  }

  Value round(Value x, unsigned shift, uint64_t factor) {
    return times(foldDown(x, shift), factor);
  }
  Value foldDown(Value x, unsigned shift) { return apply<arith::XOrIOp>(x, shiftRight(x, shift)); }
  Value shiftRight(Value x, unsigned shift) { return apply<arith::ShRUIOp>(x, like(x, shift)); }
  Value times(Value x, uint64_t factor) { return apply<arith::MulIOp>(x, like(x, factor)); }
  Value plus(Value x, Value y) { return apply<arith::AddIOp>(x, y); }

  /// A scalar with the element type of `x`. `splat` takes a double, which cannot hold 64 bits.
  Value like(Value x, uint64_t bits) {
    Type element = getElementTypeOrSelf(x);
    APInt value(element.getIntOrFloatBitWidth(), bits);
    return arith::ConstantOp::create(*this,
                                     DenseElementsAttr::get(prim::tensorType({}, element), value));
  }
};

struct ExpandRandomPass : impl::ExpandRandomBase<ExpandRandomPass> {
  void runOnOperation() override {
    getOperation().walk([](prim::RandomOp op) {
      op.replaceAllUsesWith(HashBuilder(op.getLoc(), op).draw(op));
      op.erase();
    });
  }
};

} // namespace
} // namespace smallnn

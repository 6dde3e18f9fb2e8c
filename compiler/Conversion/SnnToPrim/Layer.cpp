#include "compiler/Conversion/SnnToPrim/Layer.h"

using namespace mlir;

namespace smallnn::snn {

Value Weights::keep(Lowered value) {
  isSound = succeeded(value);
  return value.value_or(Value());
}

Value Weights::passed(StringRef key, Attribute setting, ArrayRef<prim::Extent> shape) {
  Value value = isSound ? b.setting(setting) : Value();
  if (value && b.literalOf(value))
    value = keep(b.convertOperand(value, element));
  if (Type type = prim::tensorType(shape, element); value && value.getType() != type)
    return keep(b.error() << "needs `" << key << "` to be " << spell(type) << ", but got "
                          << spellType(value));
  return value;
}

Value Weights::get(StringRef key, Attribute setting, ArrayRef<prim::Extent> shape,
                   const Initializer &init) {
  std::optional<bool> wanted = setting ? readFlag(setting) : name.has_value();
  if (!wanted)
    return passed(key, setting, shape);
  if (!isSound || !*wanted)
    return {};
  if (!name)
    return keep(b.error() << "needs a name to own its `" << key << '`');
  return keep(
      b.parameter((*name + "." + key).str(), prim::tensorType(shape, element), init, frozen));
}

Lowered dropOut(Lowering &b, Value x, Attribute chance, bool training, ArrayRef<int64_t> axes) {
  std::optional<double> fixed = readNumber(chance, 0, 1);
  if (fixed == 0)
    return x;
  Operand p = fixed.value_or(0);
  Operand scale = fixed == 1 ? 0 : 1 / (1 - p.number);
  if (!fixed) {
    Lowered live = b.scalarSetting("p", chance, b.getF64Type());
    if (failed(live))
      return failure();
    checkProbability(b, *live, "the chance of dropout");
    Value keep = b.sub(1.0, b.apply<prim::StopGradientOp>(*live));
    Value factor = b.select(b.compare(arith::CmpFPredicate::OEQ, keep, 0.0), 0.0, b.div(1.0, keep));
    scale = b.convert(factor, getElementTypeOrSelf(x));
    p = b.convert(*live, b.getF32Type());
  }
  if (!training)
    return x;
  prim::Shape shape = prim::shapeOf(x);
  Value draw = b.uniform(prim::tensorType(prim::extentsAt(shape, axes), b.getF32Type()));
  Value kept = b.broadcast(b.compare(arith::CmpFPredicate::OGE, draw, p), axes, shape);
  return b.select(kept, b.mul(x, scale), 0.0);
}

Lowered checkIndices(Lowering &b, Value indices, prim::Extent extent, StringRef noun, bool wrap) {
  Lowered typed = b.literalOf(indices) ? b.convertOperand(indices, b.getI64Type()) : indices;
  if (failed(typed))
    return failure();
  indices = *typed;
  if (!getElementTypeOrSelf(indices).isInteger(64))
    return b.error() << "needs i64 indices, but got " << spellType(indices);

  Value size = b.countElements(extent, b.getI64Type());
  Value counted = indices;
  if (wrap)
    counted = b.select(b.compare(arith::CmpIPredicate::slt, counted, 0.0), plus(b, counted, size),
                       counted);
  std::string first = wrap ? "-" + prim::toString(extent) : "0";
  std::string last =
      extent.isStatic() ? std::to_string(extent.size() - 1) : prim::toString(extent) + " - 1";
  b.check(isWithin(b, counted, 0.0, minus(b, size, 1.0)), indices,
          noun + " is outside " + first + " to " + last);
  return counted;
}

void checkProbability(Lowering &b, Value x, StringRef noun) {
  b.check(isWithin(b, x, 0.0, 1.0), x, noun + " is outside 0 to 1");
}

} // namespace smallnn::snn

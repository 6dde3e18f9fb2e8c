#include "compiler/Target/CUDA/Spelling.h"

#include "llvm/ADT/StringMap.h"

#include <fmt/format.h>

using namespace mlir;

namespace smallnn::cuda {

std::string spell(Type scalar) {
  if (isa<FloatType>(scalar))
    return scalar.isF32() ? "float" : "double";
  if (scalar.isInteger(1))
    return "bool";
  return scalar.isInteger(8) ? "unsigned char" : fmt::format("u{}", scalar.getIntOrFloatBitWidth());
}

std::string spell(prim::Extent extent) {
  if (extent == prim::Symbol::Workers)
    return "int(gridDim.x)";
  return extent.isLength() ? "int(launch." + prim::toString(extent) + ")" : prim::toString(extent);
}

static std::string spellFloat(FloatAttr constant) {
  APFloat value = constant.getValue();
  bool isSingle = constant.getType().isF32();
  // Without headers, no other spelling is a constant expression.
  if (!value.isFinite())
    return fmt::format("({1}.0{0} / 0.0{0})", isSingle ? "f" : "",
                       value.isNaN()        ? 0
                       : value.isNegative() ? -1
                                            : 1);
  std::string digits = isSingle ? fmt::format("{:#}f", value.convertToFloat())
                                : fmt::format("{:#}", value.convertToDouble());
  return value.isNegative() ? "(" + digits + ")" : digits;
}

std::string spell(TypedAttr constant) {
  if (auto real = dyn_cast<FloatAttr>(constant))
    return spellFloat(real);
  uint64_t bits = cast<IntegerAttr>(constant).getValue().getZExtValue();
  if (constant.getType().isInteger(1))
    return bits ? "true" : "false";
  return fmt::format("{}{}", bits, constant.getType().isInteger(64) ? "ULL" : "U");
}

std::string spell(AffineExpr index, ArrayRef<std::string> variables) {
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return std::to_string(constant.getValue());
  if (auto variable = dyn_cast<AffineDimExpr>(index))
    return variables[variable.getPosition()];
  // What is divided is never negative, so C's division is the floor.
  auto binary = cast<AffineBinaryOpExpr>(index);
  char sign = index.getKind() == AffineExprKind::Add   ? '+'
              : index.getKind() == AffineExprKind::Mul ? '*'
              : index.getKind() == AffineExprKind::Mod ? '%'
                                                       : '/';
  return fmt::format("({} {} {})", spell(binary.getLHS(), variables), sign,
                     spell(binary.getRHS(), variables));
}

/// In these formats, `a`, `b` and `c` are the operands, `sa` and `sb` the same as signed integers,
/// `T` the result's type and `S` its signed form. `f` is the suffix of a math function, and `call`
/// takes it out of line in f64. A comparison's key includes its predicate.
static const llvm::StringMap<StringRef> &formats() {
  static const llvm::StringMap<StringRef> kFormats = {
      {"arith.addf", "{a} + {b}"},
      {"arith.subf", "{a} - {b}"},
      {"arith.mulf", "{a} * {b}"},
      {"arith.divf", "{a} / {b}"},
      {"arith.negf", "-{a}"},
      {"arith.maximumf", "maximum({a}, {b})"},
      {"arith.minimumf", "minimum({a}, {b})"},
      {"arith.addi", "{a} + {b}"},
      {"arith.subi", "{a} - {b}"},
      {"arith.muli", "{a} * {b}"},
      {"arith.divsi", "{T}({sa} / {sb})"},
      {"arith.remsi", "{T}({sa} % {sb})"},
      {"arith.minsi", "{sa} < {sb} ? {a} : {b}"},
      {"arith.maxsi", "{sa} > {sb} ? {a} : {b}"},
      {"arith.minui", "{a} < {b} ? {a} : {b}"},
      {"arith.andi", "{a} & {b}"},
      {"arith.ori", "{a} | {b}"},
      {"arith.xori", "{a} ^ {b}"},
      {"arith.shrui", "{a} >> {b}"},
      {"arith.select", "{a} ? {b} : {c}"},
      {"arith.extf", "{T}({a})"},
      {"arith.truncf", "{T}({a})"},
      {"arith.extui", "{T}({a})"},
      {"arith.uitofp", "{T}({a})"},
      {"arith.trunci", "{T}({a})"},
      {"arith.extsi", "{T}({sa})"},
      {"arith.sitofp", "{T}({sa})"},
      {"arith.fptosi", "{T}({S}({a}))"},
      {"arith.remf", "fmod{f}({a}, {b})"},
      {"math.absf", "fabs{f}({a})"},
      {"math.floor", "floor{f}({a})"},
      {"math.ceil", "ceil{f}({a})"},
      {"math.roundeven", "rint{f}({a})"},
      {"math.sqrt", "sqrt{f}({a})"},
      {"math.exp", "{call}exp{f}({a})"},
      {"math.expm1", "{call}expm1{f}({a})"},
      {"math.log", "{call}log{f}({a})"},
      {"math.log1p", "{call}log1p{f}({a})"},
      {"math.tanh", "{call}tanh{f}({a})"},
      {"math.sin", "call_sin{f}({a})"},
      {"math.cos", "call_cos{f}({a})"},
      {"math.erf", "{call}erf{f}({a})"},
      {"math.powf", "call_pow{f}({a}, {b})"},
      {"arith.cmpf oeq", "{a} == {b}"},
      {"arith.cmpf ogt", "{a} > {b}"},
      {"arith.cmpf oge", "{a} >= {b}"},
      {"arith.cmpf olt", "{a} < {b}"},
      {"arith.cmpf ole", "{a} <= {b}"},
      {"arith.cmpf one", "{a} < {b} || {a} > {b}"},
      {"arith.cmpf ord", "{a} == {a} && {b} == {b}"},
      {"arith.cmpf ueq", "!({a} < {b} || {a} > {b})"},
      {"arith.cmpf ugt", "!({a} <= {b})"},
      {"arith.cmpf uge", "!({a} < {b})"},
      {"arith.cmpf ult", "!({a} >= {b})"},
      {"arith.cmpf ule", "!({a} > {b})"},
      {"arith.cmpf une", "{a} != {b}"},
      {"arith.cmpf uno", "{a} != {a} || {b} != {b}"},
      {"arith.cmpi eq", "{a} == {b}"},
      {"arith.cmpi ne", "{a} != {b}"},
      {"arith.cmpi slt", "{sa} < {sb}"},
      {"arith.cmpi sle", "{sa} <= {sb}"},
      {"arith.cmpi sgt", "{sa} > {sb}"},
      {"arith.cmpi sge", "{sa} >= {sb}"},
      {"arith.cmpi ult", "{a} < {b}"},
      {"arith.cmpi ule", "{a} <= {b}"},
      {"arith.cmpi ugt", "{a} > {b}"},
      {"arith.cmpi uge", "{a} >= {b}"},
  };
  return kFormats;
}

std::optional<std::string> spell(Operation *op, ArrayRef<std::string> operands) {
  std::string key = op->getName().getStringRef().str();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    key += " " + stringifyEnum(compare.getPredicate()).str();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    key += " " + stringifyEnum(compare.getPredicate()).str();
  StringRef format = formats().lookup(key);
  Type type = op->getResult(0).getType();
  // As a number, a one-bit integer is not a C++ bool.
  bool countsInBits = type.isInteger(1) && isa<arith::AddIOp, arith::SubIOp, arith::TruncIOp>(op);
  if (format.empty() || countsInBits)
    return std::nullopt;

  auto signedType = [](Type integer) { return integer.isInteger(64) ? "i64" : "int"; };
  auto plain = [&](size_t i) { return i < operands.size() ? operands[i] : ""; };
  auto asSigned = [&](size_t i) {
    Type given = op->getOperand(0).getType();
    return fmt::format("{}{}({})", given.isInteger(1) ? "-" : "", signedType(given), plain(i));
  };
  return fmt::format(fmt::runtime(std::string_view(format)), fmt::arg("a", plain(0)),
                     fmt::arg("b", plain(1)), fmt::arg("c", plain(2)), fmt::arg("sa", asSigned(0)),
                     fmt::arg("sb", asSigned(1)), fmt::arg("T", spell(type)),
                     fmt::arg("S", signedType(type)), fmt::arg("call", type.isF32() ? "" : "call_"),
                     fmt::arg("f", type.isF32() ? "f" : ""));
}

std::string spellCombining(prim::Combiner combiner, StringRef total, StringRef term) {
  if (combiner == prim::Combiner::Sum)
    return fmt::format("{} += {};", total.str(), term.str());
  return fmt::format("{0} = {2}({0}, {1});", total.str(), term.str(),
                     combiner == prim::Combiner::Max ? "maximum" : "minimum");
}

} // namespace smallnn::cuda

#include "dialects/Snn/Settings.h"

#include "dialects/Snn/Limits.h"
#include "dialects/Snn/SnnOps.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace smallnn::snn {

bool isExactInteger(double number) {
  return std::trunc(number) == number && std::abs(number) < 0x1p53;
}

std::optional<double> readNumber(Attribute value, double low, double high) {
  auto number = dyn_cast<FloatAttr>(value);
  if (number && low <= number.getValueAsDouble() && number.getValueAsDouble() <= high)
    return number.getValueAsDouble();
  return std::nullopt;
}

std::optional<int64_t> readInteger(Attribute value, double low, double high) {
  std::optional<double> number = readNumber(value, low, high);
  if (number && isExactInteger(*number))
    return static_cast<int64_t>(*number);
  return std::nullopt;
}

std::optional<bool> readFlag(Attribute value) {
  if (auto flag = dyn_cast<BoolAttr>(value))
    return flag.getValue();
  return std::nullopt;
}

std::optional<StringRef> readChoice(Attribute value, ArrayRef<StringRef> choices) {
  auto word = dyn_cast<StringAttr>(value);
  if (word && llvm::is_contained(choices, word.getValue()))
    return word.getValue();
  return std::nullopt;
}

/// Reads each element of a list. A lone value is a list of one.
template <typename Element>
static std::optional<SmallVector<Element>>
readList(Attribute value, function_ref<std::optional<Element>(Attribute)> read) {
  auto list = dyn_cast<ArrayAttr>(value);
  SmallVector<Element> elements;
  for (Attribute written : list ? list.getValue() : ArrayRef(value)) {
    std::optional<Element> element = read(written);
    if (!element)
      return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

std::optional<SmallVector<int64_t>> readIntegers(Attribute value, double low) {
  return readList<int64_t>(value, [&](Attribute x) { return readInteger(x, low, kLargest); });
}

std::optional<Padding> readPadding(Attribute value) {
  if (std::optional<SmallVector<int64_t>> widths = readIntegers(value, 0))
    return Padding{false, *widths};
  return readChoice(value, {"same"}) ? std::optional(Padding{true, {0}}) : std::nullopt;
}

std::optional<SmallVector<StringRef>> readNames(Attribute value) {
  return readList<StringRef>(value, [](Attribute x) {
    auto name = dyn_cast<FlatSymbolRefAttr>(x);
    return name ? std::optional(name.getValue()) : std::nullopt;
  });
}

std::optional<SmallVector<prim::EntryKind>> readEntries(Attribute value) {
  return readList<prim::EntryKind>(value, [](Attribute x) {
    return prim::symbolizeEntryKind(
        readChoice(x, {"train", "gradients", "evaluate", "predict"}).value_or(""));
  });
}

std::optional<Attribute> readOperand(Attribute value) {
  return isa<OperandAttr>(value) || readLiteral(value) ? std::optional(value) : std::nullopt;
}

std::optional<ArrayAttr> readOperands(Attribute value) {
  auto list = dyn_cast<ArrayAttr>(value);
  return list && llvm::all_of(list, llvm::IsaPred<OperandAttr>) ? std::optional(list)
                                                                : std::nullopt;
}

std::optional<Attribute> readWeight(Attribute value) {
  return readFlag(value) ? value : readOperand(value);
}

std::optional<Attribute> readChance(Attribute value) {
  return isa<OperandAttr>(value) || readNumber(value, 0, 1) ? std::optional(value) : std::nullopt;
}

std::optional<Type> readDtype(Attribute value) {
  auto word = dyn_cast<StringAttr>(value);
  Builder builder(value.getContext());
  return llvm::StringSwitch<std::optional<Type>>(word ? word.getValue() : "")
      .Case("f32", builder.getF32Type())
      .Case("f64", builder.getF64Type())
      .Case("i64", builder.getI64Type())
      .Case("bool", builder.getI1Type())
      .Default(std::nullopt);
}

std::optional<ShapePattern> readShapePattern(Attribute value) {
  auto list = dyn_cast<ArrayAttr>(value);
  if (!list)
    return std::nullopt;
  ShapePattern pattern;
  for (Attribute element : list) {
    if (std::optional<int64_t> size = readInteger(element, 1, kLargest)) {
      pattern.shape.push_back(*size);
    } else if (std::optional<StringRef> symbol = readChoice(element, {"rows", "time"})) {
      pattern.shape.push_back(*symbol == "rows" ? prim::Symbol::Rows : prim::Symbol::Time);
    } else if (readInteger(element, -1, -1) && !pattern.inferredAxis) {
      pattern.inferredAxis = pattern.shape.size();
      pattern.shape.push_back(1);
    } else {
      return std::nullopt;
    }
  }
  return pattern;
}

static bool appendNumbers(Attribute value, ArrayRef<prim::Extent> shape,
                          SmallVectorImpl<double> &numbers) {
  if (shape.empty()) {
    std::optional<double> number = readNumber(value, -kInfinity, kInfinity);
    if (number)
      numbers.push_back(*number);
    return number.has_value();
  }
  auto list = dyn_cast<ArrayAttr>(value);
  return list && std::ssize(list) == shape.front().size() &&
         llvm::all_of(list, [&](Attribute element) {
           return appendNumbers(element, shape.drop_front(), numbers);
         });
}

std::optional<Literal> readLiteral(Attribute value) {
  Literal literal;
  for (auto list = dyn_cast<ArrayAttr>(value); list && !list.empty();
       list = dyn_cast<ArrayAttr>(list[0]))
    literal.shape.push_back(std::ssize(list));
  if (literal.shape.size() <= kMaxRank && appendNumbers(value, literal.shape, literal.numbers))
    return literal;
  return std::nullopt;
}

static std::optional<Initializer> namedInitializer(StringRef name, ArrayRef<double> arguments) {
  using Kind = Initializer::Kind;
  using Fan = Initializer::Fan;
  if ((name == "zeros" || name == "ones") && arguments.empty())
    return Initializer::filling(name == "ones" ? 1 : 0);

  if ((name == "uniform" || name == "normal") && (arguments.empty() || arguments.size() == 2)) {
    auto [a, b] = arguments.empty() ? std::pair(0.0, 1.0) : std::pair(arguments[0], arguments[1]);
    if (name == "uniform" && a <= b)
      return Initializer{.kind = Kind::Uniform, .center = a / 2 + b / 2, .spread = b / 2 - a / 2};
    if (name == "normal" && b >= 0)
      return Initializer{.kind = Kind::Normal, .center = a, .spread = b};
  }

  auto [family, distribution] = name.split('_');
  if (arguments.size() > 1 || (family != "xavier" && family != "kaiming"))
    return std::nullopt;
  Fan fan = family == "xavier" ? Fan::Mean : Fan::In;
  double gain = family == "xavier"
                    ? (arguments.empty() ? 1 : arguments[0])
                    : std::numbers::sqrt2 / std::hypot(1, arguments.empty() ? 0 : arguments[0]);
  if (distribution == "uniform")
    return Initializer{.kind = Kind::Uniform, .spread = std::numbers::sqrt3 * gain, .fan = fan};
  if (distribution == "normal")
    return Initializer{.kind = Kind::Normal, .spread = gain, .fan = fan};
  return std::nullopt;
}

std::optional<Initializer> readInitializer(Attribute value) {
  if (std::optional<Literal> literal = readLiteral(value))
    return Initializer{Initializer::Kind::Literal, std::move(*literal)};
  if (auto word = dyn_cast<StringAttr>(value))
    return namedInitializer(word, {});
  auto call = dyn_cast<CallAttr>(value);
  if (!call)
    return std::nullopt;
  SmallVector<double> arguments;
  for (Attribute argument : call.getArguments()) {
    std::optional<double> number = readNumber(argument, -kLargest, kLargest);
    if (!number)
      return std::nullopt;
    arguments.push_back(*number);
  }
  return namedInitializer(call.getCallee(), arguments);
}

Attribute writeSetting(Builder builder, double number) { return builder.getF64FloatAttr(number); }

Attribute writeSetting(Builder builder, ArrayRef<int64_t> integers) {
  return builder.getF64ArrayAttr(llvm::to_vector_of<double>(integers));
}

Attribute writeSetting(Builder builder, const Padding &padding) {
  return padding.same ? builder.getStringAttr("same") : writeSetting(builder, padding.widths);
}

} // namespace smallnn::snn

#include "dialects/Snn/Syntax.h"

#include "dialects/Snn/Limits.h"
#include "dialects/Snn/SnnOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include <charconv>
#include <cmath>

using namespace mlir;

namespace smallnn::snn {
namespace {

class StatementParser {
public:
  StatementParser(OpAsmParser &parser, OperationState &state, const Signature &signature)
      : parser(parser), builder(parser.getBuilder()), state(state), signature(signature) {}

  ParseResult parse();

private:
  /// The source from the next token to the end of its run of letters, digits and signs.
  StringRef peekWord();
  bool atNumber();
  bool atKey() { return llvm::isAlpha(peek()) && !atNumber(); }
  char peek() { return *parser.getCurrentLocation().getPointer(); }
  InFlightDiagnostic error(SMLoc location) {
    return parser.emitError(location) << '`' << state.name.stripDialect() << "` ";
  }

  ParseResult parseNumber(Attribute &value);
  ParseResult parseValue(Attribute &value, size_t depth = 0);
  ParseResult parseList(AsmParser::Delimiter delimiter, ArrayAttr &list, size_t depth);
  ParseResult parseSsaValue();
  ParseResult parseBinding();
  ParseResult parseOperand();
  ParseResult parseSetting();
  ParseResult parseName();
  ParseResult parseType();
  std::string listSettings();

  OpAsmParser &parser;
  Builder &builder;
  OperationState &state;
  const Signature &signature;
  SmallVector<Attribute> literals;
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<bool> carried;
  bool hasSettings = false;
};

} // namespace

StringRef StatementParser::peekWord() {
  const char *begin = parser.getCurrentLocation().getPointer();
  const char *end = begin;
  while (llvm::isAlnum(*end) || StringRef("_.+-$").contains(*end))
    ++end;
  return {begin, static_cast<size_t>(end - begin)};
}

bool StatementParser::atNumber() {
  return llvm::isDigit(peek()) || peek() == '-' || peekWord() == "inf";
}

// MLIR's lexer splits `1e-3` into four tokens, so the number is read from the source, and then its
// tokens are skipped.
ParseResult StatementParser::parseNumber(Attribute &value) {
  constexpr size_t kMaxCharacters = 64;
  StringRef text = peekWord();
  double number = 0;
  auto [end, status] = std::from_chars(text.begin(), text.end(), number);
  if (text.size() > kMaxCharacters || status != std::errc() || end != text.end() ||
      std::isnan(number))
    return parser.emitError(parser.getCurrentLocation())
           << '`' << text.take_front(kMaxCharacters) << "` is not a number that an f64 can hold";
  value = builder.getF64FloatAttr(number);

  while (parser.getCurrentLocation().getPointer() < end) {
    StringRef letters;
    APInt digits;
    if (failed(parser.parseOptionalMinus()) && failed(parser.parseOptionalPlus()) &&
        failed(parser.parseOptionalKeyword(&letters)) &&
        !parser.parseOptionalInteger(digits).has_value() && parser.parseFloat(number))
      return failure();
  }
  return success();
}

ParseResult StatementParser::parseList(AsmParser::Delimiter delimiter, ArrayAttr &list,
                                       size_t depth) {
  if (depth == kMaxRank)
    return parser.emitError(parser.getCurrentLocation())
           << "lists are nested deeper than the limit of " << kMaxRank;
  SmallVector<Attribute> elements;
  if (parser.parseCommaSeparatedList(
          delimiter, [&] { return parseValue(elements.emplace_back(), depth + 1); }))
    return failure();
  list = builder.getArrayAttr(elements);
  return success();
}

ParseResult StatementParser::parseValue(Attribute &value, size_t depth) {
  if (atNumber())
    return parseNumber(value);
  ArrayAttr list;
  StringRef word;
  if (std::string name; depth > 0 && succeeded(parser.parseOptionalString(&name))) {
    value = FlatSymbolRefAttr::get(builder.getContext(), name);
  } else if (hasSettings && peek() == '%') {
    value = builder.getAttr<OperandAttr>(state.operands.size());
    return parseSsaValue();
  } else if (peek() == '[') {
    if (parseList(AsmParser::Delimiter::Square, list, depth))
      return failure();
    value = list;
  } else if (failed(parser.parseOptionalKeyword(&word))) {
    return parser.emitError(parser.getCurrentLocation(),
                            "expected a number, a list, or a word without quotes");
  } else if (word == "true" || word == "false") {
    value = builder.getBoolAttr(word == "true");
  } else if (peek() == '(') {
    if (parseList(AsmParser::Delimiter::Paren, list, depth))
      return failure();
    value = CallAttr::get(builder.getContext(), builder.getStringAttr(word), list);
  } else {
    value = builder.getStringAttr(word);
  }
  return success();
}

ParseResult StatementParser::parseSsaValue() {
  OpAsmParser::UnresolvedOperand operand;
  return failure(parser.parseOperand(operand) ||
                 parser.resolveOperand(operand, builder.getType<ValueType>(), state.operands));
}

/// The `%step in` or `%state =` before an operand.
ParseResult StatementParser::parseBinding() {
  SMLoc location = parser.getCurrentLocation();
  OpAsmParser::Argument &argument = arguments.emplace_back();
  argument.type = builder.getType<ValueType>();
  if (peek() == '%' && parser.parseArgument(argument))
    return failure();
  carried.push_back(succeeded(parser.parseOptionalEqual()));
  if ((!carried.back() && failed(parser.parseOptionalKeyword("in"))) || peek() != '%' ||
      argument.ssaName.name.empty())
    return error(location) << "expects `%step in %sequence` or `%state = %first` here";
  return success();
}

ParseResult StatementParser::parseOperand() {
  SMLoc location = parser.getCurrentLocation();
  if (hasSettings)
    return error(location) << "takes its operands before its settings";
  if (signature.hasBody && parseBinding())
    return failure();
  if (peek() == '[' || atNumber())
    return parseValue(literals.emplace_back());
  if (peek() != '%')
    return error(location) << "expects a %value, a number or a list here";
  literals.push_back(builder.getUnitAttr());
  return parseSsaValue();
}

std::string StatementParser::listSettings() {
  if (signature.settings.empty())
    return "; it takes none";
  return "; its settings are " +
         llvm::join(llvm::map_range(signature.settings, [](const Setting &s) { return s.key; }),
                    ", ");
}

ParseResult StatementParser::parseSetting() {
  SMLoc location = parser.getCurrentLocation();
  StringRef key;
  if (parser.parseKeyword(&key))
    return failure();
  if (failed(parser.parseOptionalEqual()))
    return error(location) << "expects a %value, a number, a list or `key = value`, but found `"
                           << key << '`';
  auto setting = llvm::find_if(signature.settings, [&](const Setting &s) { return s.key == key; });
  if (setting == signature.settings.end())
    return error(location) << "has no setting `" << key << '`' << listSettings();
  if (state.attributes.get(key))
    return error(location) << "has `" << key << "` twice" << listSettings();

  location = parser.getCurrentLocation();
  hasSettings = true;
  Attribute value;
  if (parseValue(value))
    return failure();
  if (!setting->accepts(value))
    return error(location) << "needs `" << key << "` to be " << setting->expected << listSettings();
  state.addAttribute(key, value);
  return success();
}

ParseResult StatementParser::parseType() {
  SMLoc location = parser.getCurrentLocation();
  if (signature.typed == Presence::Never)
    return error(location) << "takes no type: the compiler infers it";
  StringRef word;
  std::optional<Type> element;
  if (succeeded(parser.parseOptionalKeyword(&word)))
    element = readDtype(builder.getStringAttr(word));
  if (!element)
    return parser.emitError(location, "expected f32, f64, i64 or bool, as in `f32[rows, 8]`");
  prim::Shape shape;
  if (peek() == '[' && prim::parseShape(parser, shape))
    return failure();
  state.addAttribute(kDeclaredTypeAttr, TypeAttr::get(prim::tensorType(shape, *element)));
  return success();
}

ParseResult StatementParser::parseName() {
  if (std::string label; succeeded(parser.parseOptionalString(&label)))
    state.addAttribute(kLabelAttr, builder.getStringAttr(label));
  else if (signature.named == Presence::Required)
    return error(parser.getNameLoc()) << "needs a name in double quotes";
  return success();
}

ParseResult StatementParser::parse() {
  if (signature.named != Presence::Never && parseName())
    return failure();

  // Nothing ends a statement, so an op that takes no operands must leave a following %name alone.
  bool hasComma = state.attributes.get(kLabelAttr) && succeeded(parser.parseOptionalComma());
  if ((hasComma || !signature.operands.empty() || (!signature.settings.empty() && atKey())) &&
      parser.parseCommaSeparatedList([&] { return atKey() ? parseSetting() : parseOperand(); }))
    return failure();
  if (literals.size() != state.operands.size() || !llvm::all_of(literals, llvm::IsaPred<UnitAttr>))
    state.addAttribute(kLiteralsAttr, builder.getArrayAttr(literals));

  for (const Setting &setting : signature.settings)
    if (setting.required && !state.attributes.get(setting.key))
      return error(parser.getNameLoc())
             << "needs the setting `" << setting.key << "`: " << setting.expected;

  size_t results = std::min(std::max<size_t>(parser.getNumResults(), 1), signature.maxResults);
  state.types.append(results, builder.getType<ValueType>());
  if (signature.hasBody) {
    state.addAttribute(kCarriedAttr, builder.getDenseBoolArrayAttr(carried));
    return parser.parseRegion(*state.addRegion(), arguments);
  }
  return succeeded(parser.parseOptionalColon()) ? parseType() : ParseResult(success());
}

ParseResult parseStatement(OpAsmParser &parser, OperationState &state, const Signature &signature) {
  return StatementParser(parser, state, signature).parse();
}

static void printSetting(OpAsmPrinter &printer, Operation *op, Attribute value) {
  if (auto operand = dyn_cast<OperandAttr>(value)) {
    printer << op->getOperand(operand.getIndex());
  } else if (std::optional<ArrayAttr> list = readOperands(value)) {
    printer << '[';
    llvm::interleaveComma(*list, printer, [&](Attribute x) { printSetting(printer, op, x); });
    printer << ']';
  } else {
    printer << spell(value);
  }
}

void printStatement(OpAsmPrinter &printer, Operation *op, const Signature &signature) {
  Attribute label = op->getAttr(kLabelAttr);
  if (label)
    printer << ' ' << label;
  StringRef separator = label && signature.operands.empty() ? ", " : " ";
  for (auto [index, operand] : llvm::enumerate(writtenOperands(op))) {
    printer << std::exchange(separator, ", ");
    if (signature.hasBody)
      printer << op->getRegion(0).getArgument(index)
              << (op->getAttrOfType<DenseBoolArrayAttr>(kCarriedAttr)[index] ? " = " : " in ");
    if (auto value = dyn_cast<Value>(operand))
      printer << value;
    else
      printer << spell(cast<Attribute>(operand));
  }
  for (const Setting &setting : signature.settings) {
    if (Attribute value = op->getAttr(setting.key)) {
      printer << std::exchange(separator, ", ") << setting.key << " = ";
      printSetting(printer, op, value);
    }
  }
  if (signature.hasBody) {
    printer << ' ';
    printer.printRegion(op->getRegion(0), /*printEntryBlockArgs=*/false);
  }
  if (auto type = op->getAttrOfType<TypeAttr>(kDeclaredTypeAttr))
    printer << " : " << spell(type.getValue());
}

std::string spell(Type tensor) {
  Type element = cast<RankedTensorType>(tensor).getElementType();
  std::string dtype = element.isInteger(1) ? "bool"
                                           : (element.isInteger() ? "i" : "f") +
                                                 std::to_string(element.getIntOrFloatBitWidth());
  prim::Shape shape = prim::shapeOf(tensor);
  return shape.empty() ? dtype : dtype + prim::toString(shape);
}

static std::string spellElements(ArrayAttr list) {
  return llvm::join(llvm::map_range(list, [](Attribute element) { return spell(element); }), ", ");
}

static std::string spellNumber(double number) {
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

static std::string quote(StringRef name) {
  std::string text = "\"";
  llvm::raw_string_ostream stream(text);
  llvm::printEscapedString(name, stream);
  return text + '"';
}

std::string spell(Attribute value) {
  return TypeSwitch<Attribute, std::string>(value)
      .Case([](FloatAttr number) { return spellNumber(number.getValueAsDouble()); })
      .Case([](BoolAttr flag) { return flag.getValue() ? "true" : "false"; })
      .Case([](StringAttr word) { return word.str(); })
      .Case([](FlatSymbolRefAttr name) { return quote(name.getValue()); })
      .Case([](ArrayAttr list) { return "[" + spellElements(list) + "]"; })
      .Case([](CallAttr call) {
        return call.getCallee().str() + "(" + spellElements(call.getArguments()) + ")";
      });
}

} // namespace smallnn::snn

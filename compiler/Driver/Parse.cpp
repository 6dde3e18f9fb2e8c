#include "compiler/Driver/Parse.h"

#include "dialects/Snn/Limits.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace smallnn {

SourceFile::SourceFile(MLIRContext &context, Source source)
    : context(context), handler(&context, [this](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
          collect(diagnostic);
      }) {
  context.printOpOnDiagnostic(false);
  StringRef bytes = source.text;
  bytes.consume_front("\xEF\xBB\xBF");
  // MLIR's lexer needs a terminated copy. One byte over the limit is enough to refuse it.
  auto buffer =
      llvm::MemoryBuffer::getMemBufferCopy(bytes.take_front(kMaxSourceBytes + 1), source.name);
  name = buffer->getBufferIdentifier();
  text = buffer->getBuffer();
  sources.AddNewSourceBuffer(std::move(buffer), SMLoc());
}

Location SourceFile::locate(StringRef token) {
  auto [line, column] = sources.getLineAndColumn(SMLoc::getFromPointer(token.begin()));
  return FileLineColLoc::get(&context, name, line, column);
}

static bool isWordCharacter(char c) { return llvm::isAlnum(c) || StringRef("_.$").contains(c); }

static bool startsWord(char c) { return isWordCharacter(c) || StringRef("%@^#!").contains(c); }

/// The comment, string, word, arrow or single character that `rest` begins with.
static StringRef firstToken(StringRef rest) {
  if (rest.starts_with("//"))
    return rest.take_front(rest.find_first_of("\r\n"));
  if (rest.starts_with("->"))
    return rest.take_front(2);
  if (startsWord(rest.front()))
    return rest.take_front(rest.find_if_not(isWordCharacter, 1));
  if (!rest.starts_with('"'))
    return rest.take_front(1);
  size_t end = 1;
  while (end < rest.size() && rest[end] != '"')
    end += rest[end] == '\\' ? 2 : 1;
  return rest.take_front(end + 1);
}

namespace {

/// Measures each alias with the aliases in it written out, since a chain of them can nest without
/// brackets, or double in size at each link.
class AliasSizes {
public:
  /// Takes each token in turn. Returns the bytes so far of the alias being defined, or 0.
  size_t add(StringRef token, StringRef rest, int depth) {
    if (depth == 0 && StringRef("#!").contains(token[0]) && rest.ltrim().starts_with('='))
      defining = token;
    else if (depth == 0 && token == "\n" && previous != "=")
      defining = {};
    if (defining.empty() || llvm::isSpace(token[0]) || token.starts_with("//"))
      return 0;
    previous = token;
    size_t added = std::max(token.size(), bytes.lookup(token));
    return bytes[defining] += added;
  }

private:
  llvm::StringMap<size_t> bytes;
  StringRef defining;
  StringRef previous;
};

} // namespace

LogicalResult SourceFile::checkWord(StringRef word) {
  auto error = [&] { return emitError(locate(word)); };
  if (word.size() > snn::kMaxWordBytes)
    return error() << "a word or number is over the limit of " << snn::kMaxWordBytes << " bytes";
  if (word.size() > 1 && word[0] == '.' && llvm::isDigit(word[1]))
    return error() << "a number needs a digit before its point, as in 0.5";
  if (word == "#")
    return error() << "a comment starts with `//`";
  // The parser allocates as many values as the number in `%a#2` says.
  if (word[0] == '#' && word.size() > 3 && llvm::isDigit(word[1]))
    return error() << "a result number has at most 2 digits";
  // Their expressions nest without brackets.
  if (word == "affine_map" || word == "affine_set")
    return error() << '`' << word << "` cannot be part of a model";
  return success();
}

/// Refuses what MLIR's parser would take too long on, overflow its stack on, or explain badly.
LogicalResult SourceFile::checkText() {
  if (text.size() > kMaxSourceBytes)
    return emitError(FileLineColLoc::get(&context, name, 0, 0))
           << "the file is over the limit of " << (kMaxSourceBytes >> 20) << " MiB";
  if (size_t zero = text.find('\0'); zero != StringRef::npos)
    return emitError(FileLineColLoc::get(&context, name, 0, 0))
           << "the file is not UTF-8 text: byte " << zero << " is zero";

  llvm::StringSet<> opNames;
  context.getOrLoadDialect("snn");
  for (OperationName op : context.getRegisteredOperationsByDialect("snn"))
    opNames.insert_range(std::array{op.stripDialect(), op.getStringRef()});
  // The verifier counts exactly. This is loose, since a setting may be named as an op is.
  size_t opNamesLeft = 10 * snn::kMaxOps;

  int depth = 0;
  AliasSizes aliases;
  for (StringRef rest = text; !rest.empty();) {
    StringRef token = firstToken(rest);
    rest = rest.drop_front(token.size());
    if (StringRef("([{<").contains(token[0]) && ++depth > snn::kMaxNesting)
      return emitError(locate(token))
             << "brackets are nested deeper than the limit of " << snn::kMaxNesting;
    if (StringRef(")]}>").contains(token[0]))
      depth = std::max(depth - 1, 0);
    if (startsWord(token[0]) && failed(checkWord(token)))
      return failure();
    if (llvm::isAlpha(token[0]) && opNames.contains(token) && opNamesLeft-- == 0)
      return emitError(locate(token))
             << "the model has more ops than the limit of " << snn::kMaxOps;
    if (aliases.add(token, rest, depth) > snn::kMaxAliasBytes)
      return emitError(locate(token)) << "an alias, with those that it uses written out, is over "
                                      << "the limit of " << snn::kMaxAliasBytes << " bytes";
  }
  return success();
}

OwningOpRef<ModuleOp> SourceFile::parse() {
  Block block;
  // Unlike `parseSourceFile`, this does not also accept bytecode, which the checks cannot read.
  if (failed(checkText()) || failed(parseAsmSourceFile(sources, &block, ParserConfig(&context))))
    return nullptr;
  return detail::constructContainerOpForParserIfNecessary<ModuleOp>(
      &block, &context, FileLineColLoc::get(&context, name, 0, 0));
}

void SourceFile::collect(const Diagnostic &error) {
  constexpr int kMaxErrors = 10;
  if (++errorCount > kMaxErrors)
    return;
  print(error, llvm::SourceMgr::DK_Error);
  for (const Diagnostic &note : error.getNotes())
    print(note, llvm::SourceMgr::DK_Note);
}

// MLIR's own handler would open any file that a `loc(...)` in the text names.
void SourceFile::print(const Diagnostic &diagnostic, llvm::SourceMgr::DiagKind kind) {
  constexpr size_t kLongestQuotedLine = 240;
  std::string place = name.str();
  SMLoc position;
  if (auto location = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
      location && location.getLine() != 0) {
    place = (location.getFilename().getValue() + ":" + Twine(location.getLine()) + ":" +
             Twine(location.getColumn()))
                .str();
    if (location.getFilename() == name)
      position = sources.FindLocForLineAndColumn(sources.getMainFileID(), location.getLine(),
                                                 location.getColumn());
  }

  std::string full = diagnostic.str();
  // MLIR's parser begins each message with "custom op 'name' ", which means nothing to users.
  StringRef words = full;
  if (words.consume_front("custom op '"))
    words = words.split("' ").second;

  llvm::SMDiagnostic message = sources.GetMessage(position, kind, words);
  if (!position.isValid() || message.getLineContents().size() > kLongestQuotedLine)
    message = llvm::SMDiagnostic(place, kind, words);
  llvm::raw_string_ostream stream(messages);
  message.print(nullptr, stream, /*ShowColors=*/false);
}

} // namespace smallnn

#include "compiler/Driver/Parse.h"

#include "dialects/Snn/Limits.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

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
      llvm::MemoryBuffer::getMemBufferCopy(bytes.take_front(snn::kMaxSourceBytes + 1), source.name);
  name = buffer->getBufferIdentifier();
  text = buffer->getBuffer();
  sources.AddNewSourceBuffer(std::move(buffer), SMLoc());
}

Location SourceFile::locate(size_t offset) {
  auto [line, column] = sources.getLineAndColumn(SMLoc::getFromPointer(text.data() + offset));
  return FileLineColLoc::get(&context, name, line, column);
}

/// The length of the comment, string, arrow or single character that `rest` begins with.
static size_t skipLength(StringRef rest) {
  if (rest.starts_with("//"))
    return std::min(rest.find_first_of("\r\n"), rest.size());
  if (rest.starts_with("->"))
    return 2;
  if (!rest.starts_with('"'))
    return 1;
  size_t end = 1;
  while (end < rest.size() && rest[end] != '"')
    end += rest[end] == '\\' ? 2 : 1;
  return end + 1;
}

/// Refuses what MLIR's parser would take too long on, overflow its stack on, or explain badly.
LogicalResult SourceFile::checkText() {
  if (text.size() > snn::kMaxSourceBytes)
    return emitError(FileLineColLoc::get(&context, name, 0, 0))
           << "the file is over the limit of " << (snn::kMaxSourceBytes >> 20) << " MiB";
  if (size_t zero = text.find('\0'); zero != StringRef::npos)
    return emitError(FileLineColLoc::get(&context, name, 0, 0))
           << "the file is not UTF-8 text: byte " << zero << " is zero";

  int depth = 0;
  for (size_t i = 0; i < text.size(); i += skipLength(text.substr(i))) {
    if (StringRef("([{<").contains(text[i]) && ++depth > snn::kMaxNesting)
      return emitError(locate(i)) << "brackets are nested deeper than the limit of "
                                  << snn::kMaxNesting;
    if (StringRef(")]}>").contains(text[i]))
      depth = std::max(depth - 1, 0);
    if (text[i] == '.' && i > 0 && i + 1 < text.size() && llvm::isDigit(text[i + 1]) &&
        StringRef(" \t=,-([").contains(text[i - 1]))
      return emitError(locate(i), "a number needs a digit before its point, as in 0.5");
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

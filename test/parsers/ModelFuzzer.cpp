// A model's text, through parsing, verification and decomposition into primitives.
#include "compiler/Driver/Parse.h"
#include "compiler/Passes.h"
#include "dialects/Snn/SnnOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "test/parsers/Fuzzer.h"
#include "llvm/ADT/StringExtras.h"

#include <array>
#include <random>

using namespace mlir;
using namespace smallnn;

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace {

/// A new context costs more than a model does, and an old one grows without end.
MLIRContext &recentContext() {
  static std::optional<MLIRContext> context;
  static int uses = 0;
  if (uses++ % 256 == 0)
    context.emplace(MLIRContext::Threading::DISABLED)
        .loadDialect<snn::SnnDialect, prim::PrimDialect>();
  return *context;
}

/// Edits whole words and lines. Few edits of bytes get past MLIR's lexer, which is not
/// instrumented.
class Editor {
public:
  explicit Editor(unsigned seed) : random(seed) {}

  /// Replaces a number, a %value, an op or another word of `text` with one of its kind.
  std::string replaceWord(StringRef text, StringRef donor) {
    SmallVector<StringRef> words = wordsOf(text);
    if (words.empty())
      return text.str();
    StringRef word = pick(words);
    SmallVector<StringRef> others;
    if (kindOf(word) == Kind::Number && oneIn(2))
      llvm::append_range(others, kEdges);
    else if (text.take_front(word.data() - text.data()).ends_with("= ") && oneIn(2))
      for (OperationName op : recentContext().getRegisteredOperationsByDialect("snn"))
        others.push_back(op.stripDialect());
    else
      others = llvm::filter_to_vector(
          wordsOf(donor), [&](StringRef other) { return kindOf(other) == kindOf(word); });
    return others.empty() ? text.str() : replace(text, word, pick(others));
  }

  /// Puts the end of a line of `donor`, from some word on, in place of such an end of `text`.
  std::string replaceEnd(StringRef text, StringRef donor) {
    return replace(text, pickEnd(text), pickEnd(donor));
  }

  bool oneIn(unsigned count) { return random() % count == 0; }

private:
  enum class Kind : uint8_t { Number, Value, Word };

  static constexpr auto kEdges = std::to_array<StringRef>({"0",
                                                           "1",
                                                           "2",
                                                           "3",
                                                           "7",
                                                           "-1",
                                                           "-2",
                                                           "0.5",
                                                           "rows",
                                                           "time",
                                                           "[]",
                                                           "[1]",
                                                           "[2, 0]",
                                                           "1000",
                                                           "65536",
                                                           "268435456",
                                                           "2147483648",
                                                           "9007199254740992",
                                                           "9223372036854775807",
                                                           "-9223372036854775808",
                                                           "1e300",
                                                           "1e-300",
                                                           "inf",
                                                           "-inf"});

  static Kind kindOf(StringRef word) {
    return word[0] == '%' ? Kind::Value : llvm::isAlpha(word[0]) ? Kind::Word : Kind::Number;
  }

  static SmallVector<StringRef> wordsOf(StringRef text) {
    SmallVector<StringRef> words;
    llvm::SplitString(text, words, " \n,:=\"()[]{}");
    return words;
  }

  static std::string replace(StringRef text, StringRef part, StringRef with) {
    return text.str().replace(part.data() - text.data(), part.size(), with);
  }

  StringRef pick(ArrayRef<StringRef> choices) { return choices[random() % choices.size()]; }

  StringRef pickEnd(StringRef text) {
    SmallVector<StringRef> words = wordsOf(text);
    return words.empty() ? text : text.substr(pick(words).data() - text.data()).split('\n').first;
  }

  std::mt19937 random;
};

StringRef textOf(const uint8_t *data, size_t size) { return llvm::toStringRef({data, size}); }

size_t store(StringRef text, uint8_t *data, size_t maxSize) {
  return llvm::copy(text.take_front(maxSize), data) - data;
}

} // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                                          unsigned seed) {
  Editor editor(seed);
  if (editor.oneIn(4))
    return LLVMFuzzerMutate(data, size, maxSize);
  StringRef text = textOf(data, size);
  return store(editor.replaceWord(text, text), data, maxSize);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size,
                                            const uint8_t *donorData, size_t donorSize,
                                            uint8_t *result, size_t maxSize, unsigned seed) {
  Editor editor(seed);
  StringRef text = textOf(data, size);
  StringRef donor = textOf(donorData, donorSize);
  return store(editor.oneIn(2) ? editor.replaceWord(text, donor) : editor.replaceEnd(text, donor),
               result, maxSize);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  MLIRContext &context = recentContext();
  SourceFile file(context, {textOf(data, size), "model.mlir"});
  OwningOpRef<ModuleOp> module = file.parse();
  PassManager passes(&context);
  passes.enableVerifier(false);
  passes.addPass(createSnnToPrim());
  bool isAccepted = module && succeeded(passes.run(*module));
  require(isAccepted == file.errors().empty(), "there is a message exactly if there is a refusal");
  // smallnnc does not verify between passes, so this must not be what finds a user's mistake.
  if (isAccepted && failed(verify(*module)))
    require(false, ("the primitives verify: " + file.errors()).c_str());
  return 0;
}

#include "compiler/Driver/Parse.h"

#include "compiler/Driver/Pipeline.h"
#include "dialects/Snn/Limits.h"

#include <gtest/gtest.h>
#include <sstream>

namespace smallnn {
namespace {

std::string errorsOf(const std::string &text) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  SourceFile file(context, {.text = text, .name = "m.mlir"});
  mlir::PassManager passes(&context);
  addFrontEndPasses(passes);
  mlir::OwningOpRef<mlir::ModuleOp> module = file.parse();
  bool compiled = module && succeeded(passes.run(*module));
  EXPECT_EQ(compiled, file.errors().empty());
  return file.errors();
}

std::string firstErrorOf(const std::string &text) {
  std::string errors = errorsOf(text);
  return errors.substr(0, errors.find('\n'));
}

std::string model(const std::string &body) { return "snn.model @m {\n" + body + "\n}\n"; }

std::string repeat(const std::string &text, size_t count) {
  std::string result;
  for (size_t i = 0; i < count; ++i)
    result += text;
  return result;
}

TEST(Parse, QuotesTheLineOfAnErrorAndOfItsNote) {
  EXPECT_EQ(errorsOf(model("  output \"a\" 1\n  output \"a\" 2")),
            "m.mlir:3:3: error: `output` declares the output \"a\" again\n"
            "  output \"a\" 2\n"
            "  ^\n"
            "m.mlir:2:3: note: it is first declared here\n"
            "  output \"a\" 1\n"
            "  ^\n");
}

TEST(Parse, AcceptsAByteOrderMarkAndCarriageReturns) {
  EXPECT_EQ(errorsOf("\xEF\xBB\xBF// A comment.\r\nsnn.model @m {\r\n  output \"a\" 1e-3\r\n}\r\n"),
            "");
  EXPECT_EQ(errorsOf("\xEF\xBB\xBFsnn.model @m {\r\n  output 1\r\n}\r\n"),
            "m.mlir:2:3: error: `output` needs a name in double quotes\n  output 1\n  ^\n");
}

TEST(Parse, NamesALocationInAnotherFileWithoutQuotingIt) {
  EXPECT_EQ(errorsOf(model("relu 1, 2 loc(\"train.py\":12:5)")),
            "train.py:12:5: error: `relu` takes 1 operand (x), but has 2\n");
}

TEST(Parse, RefusesAnEmptyFile) {
  EXPECT_EQ(errorsOf(""),
            "m.mlir: error: there is no model here; expected `snn.model @name { ... }`\n");
}

TEST(Parse, RefusesABinaryFile) {
  EXPECT_EQ(errorsOf(std::string("\x93NUMPY\1\0", 8)),
            "m.mlir: error: the file is not UTF-8 text: byte 7 is zero\n");
}

TEST(Parse, RefusesEveryTruncation) {
  std::string text =
      model("%w = parameter \"w\", init = normal(0, 1e-2) : f32[2]\noutput \"w\" %w");
  for (size_t size = 0; size <= text.rfind('}'); ++size)
    EXPECT_NE(errorsOf(text.substr(0, size)), "") << size;
}

TEST(Parse, ExplainsANumberThatStartsWithItsPoint) {
  EXPECT_EQ(firstErrorOf(model("output \"a\" .5")),
            "m.mlir:2:12: error: a number needs a digit before its point, as in 0.5");
}

TEST(Parse, LimitsTheSizeOfTheFile) {
  std::string text = model("output \"a\" 1");
  text.resize(kMaxSourceBytes, ' ');
  EXPECT_EQ(errorsOf(text), "");
  EXPECT_EQ(errorsOf(text + " "), "m.mlir: error: the file is over the limit of 4 MiB\n");
}

TEST(Parse, LimitsNestingAndLeavesALongLineOut) {
  EXPECT_EQ(errorsOf("#a = " + std::string(1'000'000, '[')),
            "m.mlir:1:70: error: brackets are nested deeper than the limit of 64\n");
}

/// Aliases from `name`0 to `name``links`, each with the one before between `open` and `close`.
std::string chain(const std::string &name, const std::string &first, const std::string &open,
                  const std::string &close, int links) {
  std::ostringstream text;
  text << name << "0 = " << first << '\n';
  for (int i = 0; i < links; ++i)
    text << name << i + 1 << " =\n" << open << name << i << close << '\n';
  return text.str();
}

TEST(Parse, LimitsChainsOfAliases) {
  std::string body = repeat("relu 1 loc(#a9)\n", 1'000) + "output \"a\" 1";
  EXPECT_EQ(errorsOf(chain("#a", "loc(unknown)", "loc(\"n\"(", "))", 9) + model(body)), "");
  for (const std::string &text : {chain("#a", "loc(unknown)", "loc(\"n\"(", "))", 100'000),
                                  chain("!a", "f32", "tuple<", ">", 100'000)})
    EXPECT_TRUE(firstErrorOf(text).ends_with("is over the limit of 4096 bytes"));
}

TEST(Parse, RefusesALargeResultNumber) {
  EXPECT_EQ(firstErrorOf(model("relu %a#4000000000")),
            "m.mlir:2:8: error: a result number has at most 2 digits");
}

TEST(Parse, ExplainsAPythonComment) {
  EXPECT_EQ(firstErrorOf(model("# A comment.")), "m.mlir:2:1: error: a comment starts with `//`");
}

TEST(Parse, RefusesAffineExpressions) {
  EXPECT_EQ(firstErrorOf("module attributes {a.a = affine_map<(d) -> (" + repeat("-", 1'000'000)),
            "m.mlir:1:26: error: `affine_map` cannot be part of a model");
  EXPECT_EQ(firstErrorOf("module attributes {a.a = affine_set<(d) : (" + repeat("d + ", 100'000)),
            "m.mlir:1:26: error: `affine_set` cannot be part of a model");
  EXPECT_EQ(errorsOf(model("%affine_map = relu 1\noutput \"affine_map\" %affine_map")), "");
}

TEST(Parse, LimitsTheLengthOfAWord) {
  std::string value = "%" + repeat("a", snn::kMaxWordBytes - 1);
  EXPECT_EQ(errorsOf(model(value + " = relu 1\noutput \"a\" " + value)), "");
  EXPECT_EQ(errorsOf(model("input \"x\" : f32[" + repeat("9", snn::kMaxWordBytes + 1) + "]")),
            "m.mlir:2:17: error: a word or number is over the limit of 256 bytes\n");
}

TEST(Parse, IgnoresBracketsInCommentsAndNames) {
  std::string brackets(100, '(');
  EXPECT_EQ(errorsOf(model("output \"\\\"" + brackets + "\" 1 // " + brackets)), "");
}

TEST(Parse, LimitsOpsAndOperands) {
  std::string ops = "output \"a\" 1\n" + repeat("relu 1\n", snn::kMaxOps - 1);
  EXPECT_EQ(errorsOf(model(ops)), "");
  EXPECT_EQ(firstErrorOf(model(ops + "relu 1")),
            "m.mlir:1:1: error: the model has 10001 ops, but the limit is 10000");
  EXPECT_EQ(firstErrorOf(model("concat [1]" + repeat(", [1]", snn::kMaxOperands))),
            "m.mlir:2:1: error: `concat` takes 1 to 1000 operands, but has 1001");
}

} // namespace
} // namespace smallnn

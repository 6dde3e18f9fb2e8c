#include "compiler/Driver/Compile.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;

namespace {

enum class Device : uint8_t { Cpu };

struct Arguments {
  cl::OptionCategory category{"Options"};
  cl::opt<std::string> model{cl::Positional, cl::Required, cl::desc("MODEL.mlir"),
                             cl::cat(category)};
  cl::opt<std::string> output{"o", cl::value_desc("FILE"), cl::cat(category),
                              cl::desc("The shared object; its C header goes beside it")};
  cl::opt<Device> target{"target", cl::desc("Where the model runs"), cl::cat(category),
                         cl::values(clEnumValN(Device::Cpu, "cpu", "(default)"))};
  cl::opt<std::string> cpu{"cpu", cl::value_desc("NAME"), cl::init("native"), cl::cat(category),
                           cl::desc("native (default), x86-64-v3, znver5, neoverse-v2, ...")};
  std::string emitHelp = "Print a stage instead: " + smallnn::stageNames();
  cl::opt<std::string> emit{"emit", cl::value_desc("STAGE"), cl::desc(emitHelp), cl::cat(category)};
  cl::opt<bool> report{"report", cl::desc("Print flops, bytes, phases and the time floor"),
                       cl::cat(category)};
  cl::opt<unsigned> batchSize{"batch-size", cl::value_desc("ROWS"), cl::cat(category),
                              cl::init(smallnn::CompileOptions().reportRows),
                              cl::desc("The batch that --report describes (default 64)")};
};

int fail(const Twine &message) {
  WithColor::error(errs(), "smallnnc") << message << '\n';
  return 1;
}

/// Through a temporary file, so that a failure leaves what was there.
Error write(StringRef path, StringRef contents) {
  return writeToOutput(path, [&](raw_ostream &stream) {
    stream << contents;
    return Error::success();
  });
}

} // namespace

int main(int argc, char **argv) {
  Arguments arguments;
  cl::HideUnrelatedOptions(arguments.category);
  cl::SetVersionPrinter([](raw_ostream &stream) { stream << "smallnnc " SMALLNN_VERSION "\n"; });
  cl::ParseCommandLineOptions(argc, argv, "Compiles a model's training step to a shared object\n");

  std::string output = arguments.output;
  bool links = arguments.emit.empty();
  SmallString<128> header(output);
  sys::path::replace_extension(header, "h");
  if (links && output.empty() && !arguments.report)
    return fail("nothing to do; pass -o step.so, --emit=STAGE or --report");
  if (links && !output.empty() && (output == "-" || output == header))
    return fail("-o needs a file name such as step.so, since step.h goes beside it");
  if (sys::fs::equivalent(arguments.model, output) ||
      (links && sys::fs::equivalent(arguments.model, header)))
    return fail("the output would overwrite " + arguments.model);
  if (sys::fs::is_directory(output))
    return fail(output + " is a folder; -o needs a file name such as step.so");
  if (arguments.batchSize < 1)
    return fail("--batch-size must be at least 1");

  ErrorOr<std::unique_ptr<MemoryBuffer>> source = MemoryBuffer::getFileOrSTDIN(arguments.model);
  if (!source)
    return fail("cannot read " + arguments.model + ": " + source.getError().message());
  smallnn::Compilation result = smallnn::compile(
      {.text = (*source)->getBuffer(), .name = arguments.model},
      {.cpu = arguments.cpu, .emit = arguments.emit, .reportRows = arguments.batchSize});
  if (!result.errors.empty()) {
    errs() << result.errors;
    return 1;
  }

  if (links && !output.empty())
    if (Error error = write(header, result.header))
      return fail("cannot write " + toString(std::move(error)));
  if (!links || !output.empty())
    if (Error error = write(output.empty() ? "-" : output, result.output))
      return fail("cannot write " + toString(std::move(error)));
  if (arguments.report)
    outs() << result.report;
  return 0;
}

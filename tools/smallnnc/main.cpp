#include "compiler/Driver/Compile.h"
#include "runtime/Cuda/Driver.h"
#include "runtime/Support/File.h"
#include "tools/smallnnc/Weights.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;

namespace {

using smallnn::Target;

constexpr unsigned kReportRows = 64;

/// A copy, because the linker resets every `cl::opt` in the process.
struct Arguments {
  std::string model;
  std::string output;
  bool report;
  std::string gpu;
  std::string weights;
  smallnn::CompileOptions options;
};

Arguments parseArguments(int argc, char **argv) {
  static const smallnn::CompileOptions kDefaults;
  static const std::string kEmitHelp =
      "Print a stage instead: " + smallnn::stageNames(Target::Cpu) +
      "; for CUDA: " + smallnn::stageNames(Target::Cuda);
  static cl::OptionCategory category("Options");
  static cl::opt<std::string> model(cl::Positional, cl::Required, cl::desc("MODEL.mlir"),
                                    cl::cat(category));
  static cl::opt<std::string> output("o", cl::value_desc("FILE"), cl::cat(category),
                                     cl::desc("The shared object; its C header goes beside it"));
  static cl::opt<Target> target("target", cl::desc("Where the model runs"), cl::cat(category),
                                cl::values(clEnumValN(Target::Cpu, "cpu", "(default)"),
                                           clEnumValN(Target::Cuda, "cuda", "An NVIDIA GPU")));
  static cl::opt<std::string> gpu("gpu-arch", cl::value_desc("sm_XX"), cl::cat(category),
                                  cl::desc("The GPU; by default this machine's, or else sm_90"));
  static cl::opt<bool> tf32("tf32", cl::desc("Let large f32 products use tensor cores"),
                            cl::cat(category));
  static cl::opt<std::string> cpu("cpu", cl::value_desc("NAME"), cl::init(kDefaults.cpu),
                                  cl::desc("native (default), x86-64-v3, znver5, neoverse-v2, ..."),
                                  cl::cat(category));
  static cl::opt<std::string> weights("weights", cl::value_desc("FILE"), cl::cat(category),
                                      cl::desc("Compile in the parameters of a safetensors file"));
  static cl::bits<snn_entry> entries(
      "entries", cl::CommaSeparated, cl::desc("Compile only these entries"), cl::cat(category),
      cl::values(clEnumValN(SNN_ENTRY_INITIALIZE, "initialize", "First values of the slots"),
                 clEnumValN(SNN_ENTRY_TRAIN, "train", "Loss, gradients and update"),
                 clEnumValN(SNN_ENTRY_GRADIENTS, "gradients", "Loss and gradients"),
                 clEnumValN(SNN_ENTRY_EVALUATE, "evaluate", "Loss"),
                 clEnumValN(SNN_ENTRY_PREDICT, "predict", "Outputs")));
  static cl::opt<bool> ensemble("ensemble", cl::desc("Add code that trains many copies at once"),
                                cl::cat(category));
  static cl::opt<std::string> emit("emit", cl::value_desc("STAGE"), cl::desc(kEmitHelp),
                                   cl::cat(category));
  static cl::opt<bool> report("report", cl::desc("Print flops, bytes, phases and the time floor"),
                              cl::cat(category));
  static cl::opt<unsigned> batchSize("batch-size", cl::value_desc("ROWS"), cl::cat(category),
                                     cl::init(kReportRows),
                                     cl::desc("The batch that --report describes (default 64)"));
  static cl::opt<bool> verify("verify", cl::desc("Check the compiler's IR after each pass"),
                              cl::cat(category));
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter([](raw_ostream &stream) { stream << "smallnnc " SMALLNN_VERSION "\n"; });
  cl::ParseCommandLineOptions(argc, argv, "Compiles a model's training step to a shared object\n");
  return {model,
          output,
          report,
          gpu,
          weights,
          {.target = target,
           .cpu = cpu,
           .tf32 = tf32,
           .entries = entries.getBits() != 0 ? entries.getBits() : kDefaults.entries,
           .ensemble = ensemble,
           .emit = emit,
           .reportRows = batchSize,
           .verify = verify}};
}

int fail(const Twine &message) {
  WithColor::error(errs(), "smallnnc") << message << '\n';
  return 1;
}

/// Returns whether `name` is well formed.
bool chooseGpu(StringRef name, int &architecture) {
  if (!name.empty())
    return name.consume_front("sm_") && !name.getAsInteger(10, architecture);
  if (smallnn::runtime::cuda::findArchitecture(architecture, nullptr) != SNN_OK)
    WithColor::note(errs(), "smallnnc") << "there is no GPU here, so the code is for sm_"
                                        << architecture << "; --gpu-arch chooses another\n";
  return true;
}

/// Reads a file, a pipe, or the standard input for "-". A failure sets `errno`.
std::optional<std::string> readSource(const std::string &path) {
  FILE *file = path == "-" ? stdin : std::fopen(path.c_str(), "r");
  if (!file)
    return std::nullopt;
  std::string text;
  std::array<char, BUFSIZ> chunk;
  while (text.size() < smallnn::kSourceBytesToRead && !std::feof(file) && !std::ferror(file))
    text.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file));
  return std::ferror(file) ? std::nullopt : std::optional(std::move(text));
}

/// The header's name is derived and not typed, so it may be that of an unrelated file.
bool isUsersOwn(StringRef header) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(header);
  return file && !(*file)->getBuffer().starts_with(smallnn::kHeaderMark);
}

struct Product {
  std::string path;
  StringRef contents;
};

/// Replaces no file until all are written, so that a failure leaves a library with its own header.
int write(ArrayRef<Product> products) {
  std::vector<smallnn::runtime::AtomicFile> files(products.size());
  snn_error error;
  for (auto [product, file] : zip_equal(products, files))
    if (file.create(product.path.c_str(), &error) ||
        file.write(std::as_bytes(std::span(product.contents)), &error))
      return fail(product.path + ": " + error.message);
  for (auto [product, file] : zip_equal(products, files))
    if (file.commit(&error))
      return fail(product.path + ": " + error.message);
  return 0;
}

} // namespace

int main(int argc, char **argv) {
  auto [model, output, report, gpu, weights, options] = parseArguments(argc, argv);
  bool links = options.emit.empty();
  SmallString<128> header(output);
  sys::path::replace_extension(header, "h");
  if (links && output.empty() && !report)
    return fail("nothing to do; pass -o step.so, --emit=STAGE or --report");
  if (links && !output.empty() && (output == "-" || output == header))
    return fail("-o needs a file name such as step.so, since step.h goes beside it");
  if (sys::fs::equivalent(model, output))
    return fail("the output would overwrite " + model);
  if (links && !output.empty() && isUsersOwn(header))
    return fail("the header would overwrite " + header + ", which smallnnc did not write");
  if (sys::fs::is_directory(output))
    return fail(output + " is a folder; -o needs a file name such as step.so");
  if (options.reportRows < 1)
    return fail("--batch-size must be at least 1");
  if (report && !links)
    return fail("--report and --emit cannot be combined");
  if (!report)
    options.reportRows = 0;
  if (options.target != Target::Cuda && (!gpu.empty() || options.tf32))
    return fail("--gpu-arch and --tf32 need --target=cuda");
  if (options.target == Target::Cuda && !chooseGpu(gpu, options.gpuArchitecture))
    return fail("--gpu-arch is '" + gpu + "', but must be a name such as sm_80 or sm_90");

  if (sys::fs::equivalent(weights, output))
    return fail("the output would overwrite " + weights);
  if (snn_error error;
      !weights.empty() && smallnn::readWeights(weights.c_str(), options.weights.emplace(), &error))
    return fail(weights + ": " + error.message);

  std::optional<std::string> source = readSource(model);
  if (!source)
    return fail("cannot read " + model + ": " + errnoAsErrorCode().message());
  smallnn::Compilation result = smallnn::compile({*source, model}, options);
  if (!result.errors.empty()) {
    errs() << result.errors;
    return 1;
  }

  std::vector<Product> products;
  if (links && !output.empty())
    products = {{std::string(header), result.header}, {output, result.output}};
  else if (!links && (output.empty() || output == "-"))
    outs() << result.output;
  else if (!links && output != "/dev/null")
    products = {{output, result.output}};
  if (int status = write(products))
    return status;
  if (report)
    outs() << result.report;
  return 0;
}

#include "tools/smallnn-run/Options.h"

#include "smallnn/ensemble.h"

#include <CLI/CLI.hpp>

#include <array>
#include <charconv>

namespace smallnn::run {
namespace {

constexpr int kUsageStatus = 2;
/// In a file's name, it stands for the number of a member.
constexpr std::string_view kMemberMark = "{}";

/// CLI11's own conversion reads 010 as eight, and wraps what is out of range.
template <typename Number>
Number parseNumber(const std::string &option, const std::string &text) {
  Number value{};
  const char *end = std::to_address(text.end());
  const auto [stop, cause] = std::from_chars(text.data(), end, value);
  if (cause == std::errc::result_out_of_range)
    throw CLI::ValidationError(option, text + " is out of range");
  if (cause != std::errc() || stop != end)
    throw CLI::ValidationError(option, "'" + text + "' is not " +
                                           (std::is_unsigned_v<Number> ? "a whole number from 0 up"
                                            : std::is_integral_v<Number> ? "a whole number"
                                                                         : "a number"));
  return value;
}

std::vector<double> parseList(const std::string &option, const std::string &text) {
  std::vector<double> numbers;
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = text.find(',', start);
    numbers.push_back(parseNumber<double>(option, text.substr(start, end - start)));
  }
  return numbers;
}

template <typename Number, typename Target>
CLI::Option *addCount(CLI::App &app, const std::string &option, Target &target, Number minimum,
                      const std::string &help) {
  const auto store = [option, minimum, &target](const std::string &text) {
    const auto value = parseNumber<Number>(option, text);
    if (value < minimum)
      throw CLI::ValidationError(option, "must be at least " + std::to_string(minimum) +
                                             ", but is " + text);
    target = value;
  };
  return app.add_option_function<std::string>(option, store, help)->type_name("N");
}

/// An option that is given once for each NAME=VALUE.
template <typename Value>
CLI::Option *addNamed(CLI::App &app, const std::string &option, const std::string &form,
                      std::map<std::string, Value> &values, const std::string &help) {
  const auto store = [option, form, &values](const std::vector<std::string> &arguments) {
    for (const std::string &argument : arguments) {
      const size_t equals = argument.find('=');
      if (equals == std::string::npos || equals == 0 || equals + 1 == argument.size())
        throw CLI::ValidationError(option, "takes " + form + ", but got '" + argument + "'");
      const std::string name = argument.substr(0, equals);
      if (values.contains(name))
        throw CLI::ValidationError(option, "'" + name + "' is given twice");
      if constexpr (std::is_same_v<Value, std::vector<double>>)
        values[name] = parseList(option, argument.substr(equals + 1));
      else
        values[name] = argument.substr(equals + 1);
    }
  };
  return app.add_option_function<std::vector<std::string>>(option, store, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

CLI::Option *addPath(CLI::App &app, const std::string &option, std::optional<std::string> &path,
                     const std::string &help) {
  const auto store = [&path](const std::string &text) { path = text; };
  return app.add_option_function<std::string>(option, store, help)->type_name("FILE");
}

int32_t parseArchitecture(const std::string &text) {
  constexpr std::string_view kPrefix = "sm_";
  int32_t number = 0;
  const char *end = std::to_address(text.end());
  if (!text.starts_with(kPrefix) ||
      std::from_chars(text.data() + kPrefix.size(), end, number).ptr != end || number < 1)
    throw CLI::ValidationError("--gpu-arch", "takes a name such as sm_90, but got '" + text + "'");
  return number;
}

/// Returns the options that go to the compiler.
std::array<CLI::Option *, 3> addCompilerOptions(CLI::App &app, Options &options) {
  const auto storeTarget = [&options](const std::string &text) {
    options.target = text == "cuda"   ? SNN_TARGET_CUDA
                     : text == "auto" ? SNN_TARGET_AUTO
                                      : SNN_TARGET_CPU;
  };
  const auto storeArchitecture = [&options](const std::string &text) {
    options.gpuArchitecture = parseArchitecture(text);
  };
  return {app.add_option_function<std::string>("--target", storeTarget,
                                               "Where a .mlir file runs (default: cpu)")
              ->check(CLI::IsMember({"cpu", "cuda", "auto"})),
          app.add_option_function<std::string>("--gpu-arch", storeArchitecture,
                                               "The GPU to compile for (default: this machine's)")
              ->type_name("sm_XX"),
          app.add_flag("--tf32", options.tf32,
                       "Let large f32 products use tensor cores, with 10-bit mantissas")};
}

/// Refuses an option of the compiler's that would have no effect.
void checkApplies(const CLI::Option &option, const Options &options) {
  if (option.empty())
    return;
  if (!options.isSource())
    throw CLI::ValidationError(option.get_name(), "is for a .mlir file, but " + options.model +
                                                      " is compiled already");
  if (options.target == SNN_TARGET_CPU && option.get_name() != "--target")
    throw CLI::ValidationError(option.get_name(), "needs --target=cuda");
}

void checkMembers(const Options &options) {
  if (options.members && options.target == SNN_TARGET_AUTO)
    throw CLI::ValidationError("--members", "needs --target=cpu or --target=cuda");
  if (options.members > size_t{SNN_MAX_MEMBERS})
    throw CLI::ValidationError("--members", "must be at most " + std::to_string(SNN_MAX_MEMBERS));
  for (const auto &[name, values] : options.hyperparameters)
    if (values.size() > 1 && values.size() != options.members)
      throw CLI::ValidationError("--set", "'" + name + "' has " + std::to_string(values.size()) +
                                              " values, which takes as many --members");
  const auto requireMark = [&](const char *option, const std::string &path) {
    if (options.members > 1U && path.find(kMemberMark) == std::string::npos)
      throw CLI::ValidationError(option, "needs {} in '" + path + "', for each member's number");
  };
  if (options.save)
    requireMark("--save", *options.save);
  for (const auto &[name, path] : options.predictions)
    requireMark("--predict", path);
}

} // namespace

Options Options::forMember(size_t index) const {
  Options own = *this;
  own.modelOptions.seed += index;
  for (auto &[name, values] : own.hyperparameters)
    values = std::vector{values[index % values.size()]};
  const auto fill = [number = std::to_string(index)](std::string &path) {
    for (size_t at = 0; (at = path.find(kMemberMark, at)) != std::string::npos;)
      path.replace(at, kMemberMark.size(), number);
  };
  for (Files *files : {&own.inputs, &own.validation, &own.predictions})
    for (auto &[name, path] : *files)
      fill(path);
  for (std::optional<std::string> *path : {&own.save, &own.resume, &own.weights})
    if (*path)
      fill(**path);
  return own;
}

std::optional<int> parseOptions(int argc, char **argv, Options &options) {
  CLI::App app("Trains, evaluates and runs a smallnn model on .npy files.", "smallnn-run");
  app.set_version_flag("--version", SMALLNN_VERSION);
  app.failure_message([](const CLI::App *, const CLI::Error &error) {
    return std::string("smallnn-run: error: ") + error.what() + "; see --help\n";
  });

  app.add_option("model", options.model, "A compiled model, or a .mlir file to compile")
      ->required()
      ->type_name("FILE");
  addNamed(app, "--input", "NAME=FILE", options.inputs, "The data of one input");
  addNamed(app, "--validation", "NAME=FILE", options.validation,
           "The same, for the data that is evaluated after each epoch");
  auto *epochs = addCount<int64_t>(app, "--epochs", options.epochs, 0,
                                   "Train until this many epochs are done in all");
  addCount<int64_t>(app, "--batch-size", options.batchRows, 1, "Rows in a batch (default: 64)");
  app.add_flag_callback(
      "--no-shuffle", [&] { options.shuffle = false; }, "Train on the rows in the files' order");
  auto *seed = addCount<uint64_t>(app, "--seed", options.modelOptions.seed, 0,
                                  "Decides initial weights, dropout and shuffles (default: 0)");
  addCount<int32_t>(app, "--threads", options.modelOptions.threads, 0,
                    "The most threads to use (default: 0, one for each core)");
  const std::array compilerOptions = addCompilerOptions(app, options);
  addCount<int32_t>(app, "--blocks", options.modelOptions.blocks, 0,
                    "The CUDA blocks to run on (default: 0, chosen for each call)");
  addNamed(app, "--set", "NAME=VALUE", options.hyperparameters,
           "Set a hyperparameter, such as lr; a list with commas has a value for each member");
  auto *members = addCount<size_t>(
      app, "--members", options.members, 1,
      "Train this many models, with consecutive seeds; {} in a file's name is a member's number");
  addPath(app, "--save", options.save, "Write checkpoints to this safetensors file")->needs(epochs);
  auto *weights =
      addPath(app, "--weights", options.weights, "Load only the parameters of a safetensors file");
  addPath(app, "--resume", options.resume, "Go on from a checkpoint, with its seed")
      ->excludes(weights, seed);
  addNamed(app, "--predict", "OUTPUT=FILE", options.predictions,
           "Write an output for the --input rows, after any training");
  app.add_flag("--check-gradients", options.checkGradients,
               "Check one batch's gradients against float64 and finite differences")
      ->excludes(members);
  app.add_flag("--describe", options.describe, "List the model's slots")->excludes(members);

  try {
    app.parse(argc, argv);
    for (const CLI::Option *option : compilerOptions)
      checkApplies(*option, options);
    checkMembers(options);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? 0 : kUsageStatus;
  }
  return std::nullopt;
}

} // namespace smallnn::run

// libnvrtc, for a "GPU" that is the host: a program's cubin is a shared object that clang builds.
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <regex.h>
#include <span>
#include <spawn.h>
#include <sstream>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace {

namespace fs = std::filesystem;

// NOLINTNEXTLINE(performance-enum-size): nvrtcResult is an int.
enum class Result : int32_t { Success = 0, InvalidOption = 5, Compilation = 6, Internal = 11 };

struct Program {
  std::string source;
  std::string name;
  std::string log;
  std::string image;
};

std::string contentsOf(const fs::path &path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

/// The lines that tell the driver how to call each kernel of `source`.
std::string describeKernels(const std::string &source) {
  regex_t pattern;
  regcomp(&pattern, R"(__global__\s+void\s+(__launch_bounds__\([^)]*\)\s*)?(\w+))", REG_EXTENDED);
  std::string lines;
  std::array<regmatch_t, 3> match{};
  for (const char *rest = source.c_str();
       regexec(&pattern, rest, match.size(), match.data(), 0) == 0; rest += match[0].rm_eo)
    lines += fmt::format("EMULATED_KERNEL({})\n",
                         std::string_view(rest + match[2].rm_so, rest + match[2].rm_eo));
  regfree(&pattern);
  return lines;
}

/// Gives 90 for `--gpu-architecture=sm_90`, and 0 if there is no such option.
int architectureIn(std::span<const char *const> options) {
  for (std::string_view option : options)
    for (std::string_view prefix : {"--gpu-architecture=sm_", "-arch=sm_"})
      if (option.starts_with(prefix))
        return static_cast<int>(std::strtol(&option[prefix.size()], nullptr, 10));
  return 0;
}

bool runClang(const fs::path &directory, int architecture) {
  const std::string source = directory / "source.cpp";
  const std::string image = directory / "image.so";
  const std::string definition = fmt::format("-DEMULATED_ARCHITECTURE={}", architecture);
  std::vector command = {CLANG_PATH,         "-std=c++17",   "-w", "-include",   PRELUDE_PATH,
                         definition.c_str(), source.c_str(), "-o", image.c_str()};
  command.insert(command.end(), {"-march=native", "-ffp-contract=fast", "-fno-math-errno",
                                 "-fno-strict-aliasing", "-fno-exceptions", "-fvisibility=hidden"});
  command.insert(command.end(), {"-fPIC", "-shared", "-fuse-ld=lld", "-nostdlib", "-lm", "-lc"});
  command.push_back(std::getenv("SMALLNN_EMULATOR_OPTIMIZE") ? "-O1" : "-O0");
  if (std::getenv("SMALLNN_EMULATOR_SANITIZE"))
    command.insert(command.end(),
                   {"-fsanitize=address,alignment", "-fsanitize-trap=alignment",
                    "-fsanitize-address-use-after-return=never", "-gline-tables-only"});
  command.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (directory / "log").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  int status = posix_spawn(&child, CLANG_PATH, &actions, nullptr,
                           const_cast<char *const *>(command.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  return status == 0 && waitpid(child, &status, 0) == child && status == 0;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

Result nvrtcVersion(int *major, int *minor) {
  *major = 13;
  *minor = 0;
  return Result::Success;
}

const char *nvrtcGetErrorString(Result result) {
  switch (result) {
  case Result::Success:
    return "NVRTC_SUCCESS";
  case Result::InvalidOption:
    return "NVRTC_ERROR_INVALID_OPTION";
  case Result::Compilation:
    return "NVRTC_ERROR_COMPILATION";
  case Result::Internal:
    return "NVRTC_ERROR_INTERNAL_ERROR";
  }
  return "NVRTC_ERROR unknown";
}

Result nvrtcCreateProgram(Program **program, const char *source, const char *name, int headerCount,
                          const char *const *headers, const char *const *headerNames) {
  *program = new Program{source, name ? name : "default_program"};
  return Result::Success;
}

Result nvrtcDestroyProgram(Program **program) {
  delete *program;
  *program = nullptr;
  return Result::Success;
}

Result nvrtcCompileProgram(Program *program, int optionCount, const char *const *options) {
  const int architecture = architectureIn({options, options + optionCount});
  if (architecture < 75) {
    program->log = "nvrtc: error: invalid value for --gpu-architecture (-arch)\n";
    return Result::InvalidOption;
  }
  std::string name = fs::temp_directory_path() / "smallnn-emulator-XXXXXX";
  if (!mkdtemp(name.data()))
    return Result::Internal;
  const fs::path directory = name;
  std::ofstream(directory / "source.cpp") << fmt::format(
      "#line 1 \"{}\"\n{}\n{}", program->name, program->source, describeKernels(program->source));
  const bool compiled = runClang(directory, architecture);
  program->log = contentsOf(directory / "log");
  program->image = contentsOf(directory / "image.so");
  fs::remove_all(directory);
  return compiled ? Result::Success : Result::Compilation;
}

Result nvrtcGetProgramLogSize(const Program *program, size_t *bytes) {
  *bytes = program->log.size() + 1;
  return Result::Success;
}

Result nvrtcGetProgramLog(const Program *program, char *log) {
  std::copy_n(program->log.c_str(), program->log.size() + 1, log);
  return Result::Success;
}

Result nvrtcGetCUBINSize(const Program *program, size_t *bytes) {
  *bytes = program->image.size();
  return Result::Success;
}

Result nvrtcGetCUBIN(const Program *program, char *cubin) {
  std::ranges::copy(program->image, cubin);
  return Result::Success;
}
}
#pragma GCC visibility pop

#include "compiler/Target/CUDA/Nvrtc.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

#include <dlfcn.h>

using namespace llvm;

namespace smallnn::cuda {
namespace {

/// The part of nvrtc.h that is used, so that building needs no CUDA toolkit.
struct Nvrtc {
  using Handle = struct Opaque *;
  static constexpr int kInvalidOption = 5;

  Nvrtc() {
    void *library = dlopen("libnvrtc.so.13", RTLD_NOW);
    if (!library)
      library = dlopen("libnvrtc.so.12", RTLD_NOW);
    auto find = [&]<typename Function>(Function *&function, const char *name) {
      function = reinterpret_cast<Function *>(dlsym(library, name));
      return function != nullptr;
    };
    isLoaded = library && find(create, "nvrtcCreateProgram") &&
               find(destroy, "nvrtcDestroyProgram") && find(compile, "nvrtcCompileProgram") &&
               find(logSize, "nvrtcGetProgramLogSize") && find(log, "nvrtcGetProgramLog") &&
               find(cubinSize, "nvrtcGetCUBINSize") && find(cubin, "nvrtcGetCUBIN") &&
               find(describe, "nvrtcGetErrorString");
  }

  bool isLoaded;
  int (*create)(Handle *, const char *source, const char *name, int headerCount,
                const char *const *headers, const char *const *headerNames) = nullptr;
  int (*destroy)(Handle *) = nullptr;
  int (*compile)(Handle, int optionCount, const char *const *options) = nullptr;
  int (*logSize)(Handle, size_t *) = nullptr;
  int (*log)(Handle, char *) = nullptr;
  int (*cubinSize)(Handle, size_t *) = nullptr;
  int (*cubin)(Handle, char *) = nullptr;
  const char *(*describe)(int result) = nullptr;
};

/// Empty on failure.
std::string fetch(Nvrtc::Handle program, int (*sizeOf)(Nvrtc::Handle, size_t *),
                  int (*copy)(Nvrtc::Handle, char *)) {
  size_t size = 0;
  std::string bytes(sizeOf(program, &size) == 0 ? size : 0, '\0');
  return size > 0 && copy(program, bytes.data()) == 0 ? bytes : "";
}

/// From what ptxas prints with -v. A kernel's lines follow the one that names it.
StringMap<Resources> readResources(StringRef log) {
  Regex names("Compiling entry function '([a-z_]+)'");
  Regex spills("([0-9]+) bytes spill stores, ([0-9]+) bytes spill loads");
  Regex registers("Used ([0-9]+) registers");
  StringMap<Resources> resources;
  StringRef kernel;
  for (StringRef line : split(log, '\n')) {
    SmallVector<StringRef> parts;
    auto number = [&](size_t part) { return std::stoll(parts[part].str()); };
    if (names.match(line, &parts))
      kernel = parts[1];
    else if (spills.match(line, &parts))
      resources[kernel].spillBytes += number(1) + number(2);
    else if (registers.match(line, &parts))
      resources[kernel].registers = number(1);
  }
  return resources;
}

} // namespace

Expected<Cubin> compileToCubin(const std::string &source, const Gpu &gpu) {
  static const Nvrtc kNvrtc;
  if (!kNvrtc.isLoaded)
    return createStringError(
        "compiling for CUDA needs NVRTC, but neither libnvrtc.so.13 nor libnvrtc.so.12 can be "
        "loaded; install the CUDA toolkit, or add NVRTC's folder to LD_LIBRARY_PATH");
  Nvrtc::Handle program = nullptr;
  if (int result = kNvrtc.create(&program, source.c_str(), "model.cu", 0, nullptr, nullptr))
    return createStringError(Twine("NVRTC cannot start: ") + kNvrtc.describe(result));
  scope_exit destroy([&] { kNvrtc.destroy(&program); });

  std::string architecture = "--gpu-architecture=" + gpu.name();
  // Denormals are flushed as on the CPU. Division and square roots stay exact. The kernels are
  // compiled side by side.
  std::array options = {architecture.c_str(), "--std=c++17",
                        "--ftz=true",         "--disable-warnings",
                        "--split-compile=0",  "--ptxas-options=--split-compile=0",
                        "--ptxas-options=-v"};
  int result = kNvrtc.compile(program, options.size(), options.data());
  std::string log = fetch(program, kNvrtc.logSize, kNvrtc.log);
  StringRef messages = StringRef(log).rtrim('\0').trim();
  if (result == Nvrtc::kInvalidOption)
    return createStringError("this NVRTC cannot compile for " + gpu.name() + ": " + messages);
  Cubin cubin{result == 0 ? fetch(program, kNvrtc.cubinSize, kNvrtc.cubin) : "",
              readResources(messages)};
  if (cubin.bytes.empty())
    return createStringError(Twine("NVRTC failed with ") + kNvrtc.describe(result) +
                             "; to repeat this, give the output of --emit=cuda to `nvcc -cubin " +
                             architecture + "`\n" + messages);
  return cubin;
}

} // namespace smallnn::cuda

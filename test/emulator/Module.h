// Loaded images, their kernels, and the rules for launching them.
#ifndef SMALLNN_TEST_EMULATOR_MODULE_H
#define SMALLNN_TEST_EMULATOR_MODULE_H

#include "runtime/Support/File.h"
#include "test/emulator/Grid.h"

namespace smallnn::emulator {

struct Function {
  std::string name;
  const Kernel *kernel;
  /// More than this needs an opt-in.
  int maxSharedBytes = 48 * 1024;

  /// Fills in the shape of `launch`, if the GPU of `settings` allows it.
  Status configure(const runtime::cuda::LaunchConfig &config, const Settings &settings,
                   Launch &launch) const;
  /// Copies the arguments into `launch`.
  Status bind(void *const *arguments, const AddressSpace &memory, Launch &launch) const;
};

class Module {
public:
  Module() = default;
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;
  ~Module();

  Status load(const void *image, int architecture);
  Status find(const std::string &name, Function *&function);

private:
  /// Stays open, since `dlopen` would take another image under the same number for this one.
  runtime::File file;
  void *library = nullptr;
  std::map<std::string, Function> functions;
};

} // namespace smallnn::emulator

#endif

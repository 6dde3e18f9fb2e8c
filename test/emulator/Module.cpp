#include "test/emulator/Module.h"

#include "smallnn/launch.h"

#include <cstring>
#include <utility>

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

namespace smallnn::emulator {
namespace {

using runtime::cuda::LaunchAttribute;
using runtime::cuda::LaunchAttributeId;

constexpr size_t kMaxArgumentBytes = 32764;

/// A word below 2^45 is taken for a number; under ASan, most of those are mapped.
bool pointsIntoProcess(void *word) {
  const auto address = reinterpret_cast<uintptr_t>(word);
  unsigned char isResident = 0;
  return address >> 45 &&
         mincore(static_cast<char *>(word) - address % getpagesize(), 1, &isResident) == 0;
}

} // namespace

Status Function::configure(const runtime::cuda::LaunchConfig &config, const Settings &settings,
                           Launch &launch) const {
  launch = {.kernel = kernel,
            .blocks = config.grid[0],
            .lines = config.grid[1],
            .sharedBytes = config.sharedBytes};
  if (launch.blocks == 0 || launch.lines == 0 || launch.lines > UINT16_MAX || config.grid[2] != 1 ||
      config.block != std::array<unsigned, 3>{SNN_BLOCK_THREADS, 1, 1})
    return failure(kInvalidValue, "a grid must be 1 to {} lines of blocks of {} threads",
                   UINT16_MAX, int{SNN_BLOCK_THREADS});
  if (std::cmp_greater(launch.sharedBytes, maxSharedBytes))
    return failure(kInvalidValue, "{} bytes of shared memory, but {} has opted in to {}",
                   launch.sharedBytes, name, maxSharedBytes);

  for (const LaunchAttribute &attribute : std::span(config.attributes, config.attributeCount)) {
    const auto &value = attribute.value;
    if (attribute.id == LaunchAttributeId::Cooperative)
      launch.isCooperative = value[0];
    else if (attribute.id != LaunchAttributeId::ClusterDimension)
      return failure(kInvalidValue, "unknown launch attribute");
    else if (!settings.hasClusters())
      return failure(kInvalidValue, "sm_{} has no clusters", settings.architecture);
    else if (value[0] < 1 || value[0] > SNN_MAX_CLUSTER_BLOCKS || launch.blocks % value[0] != 0 ||
             value[1] != 1 || value[2] != 1)
      return failure(kInvalidClusterSize, "clusters of {} blocks in a grid of {}", value[0],
                     launch.blocks);
    else
      launch.clusterBlocks = value[0];
  }
  return {};
}

Status Function::bind(void *const *arguments, const AddressSpace &memory, Launch &launch) const {
  size_t total = 0;
  for (unsigned i = 0; i < kernel->argumentCount; ++i) {
    const size_t bytes = kernel->argumentBytes[i];
    total += bytes;
    std::vector<void *> &words = launch.arguments.emplace_back((bytes - 1) / sizeof(void *) + 1);
    std::memcpy(static_cast<void *>(words.data()), arguments[i], bytes);
    // A kernel here could follow such a pointer, and one on a GPU could not.
    for (void *word : words)
      if (!memory.reaches(word) && pointsIntoProcess(word))
        return failure(kIllegalAddress, "argument {} of {} points to memory that is not mapped", i,
                       name);
  }
  if (total > kMaxArgumentBytes)
    return failure(kInvalidValue, "{} bytes of arguments, but {} fit", total, kMaxArgumentBytes);
  return {};
}

Module::~Module() {
  if (library)
    dlclose(library);
}

Status Module::load(const void *image, int architecture) {
  if (std::strncmp(static_cast<const char *>(image), ELFMAG, SELFMAG) != 0)
    return failure(kInvalidImage, "the image is not ELF");
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  if (header.e_machine == EM_CUDA)
    return failure(kInvalidImage,
                   "the emulator cannot run a real cubin; compile with its libnvrtc");

  // LLD puts the section headers last.
  const size_t bytes = header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
  file.reset(memfd_create("emulated-image", MFD_CLOEXEC));
  if (snn_error error; file.write({static_cast<const std::byte *>(image), bytes}, &error))
    return failure(kInvalidImage, "{}", error.message);
  library = dlopen(fmt::format("/proc/{}/fd/{}", getpid(), file.get()).c_str(), RTLD_NOW);
  auto *contract = static_cast<Image *>(library ? dlsym(library, "emulated_image") : nullptr);
  if (!contract)
    return failure(kInvalidImage, "{}", dlerror());

  // A cubin runs on later minor versions of its own major one.
  if (contract->architecture / 10 != architecture / 10 || contract->architecture > architecture)
    return failure(kNoBinaryForGpu, "the image is for sm_{}, and the device is sm_{}",
                   contract->architecture, architecture);
  contract->machine = &machine();
  return {};
}

Status Module::find(const std::string &name, Function *&function) {
  const auto *kernel = static_cast<Kernel *>(dlsym(library, ("emulated_kernel_" + name).c_str()));
  if (!kernel)
    return failure(kNotFound, "the image has no kernel {}", name);
  function = &functions.try_emplace(name, Function{name, kernel}).first->second;
  return {};
}

} // namespace smallnn::emulator

#include "runtime/Library.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <string_view>

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

namespace smallnn::runtime {
namespace {

#if defined(__x86_64__)
constexpr int kHostMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr int kHostMachine = EM_AARCH64;
#else
#error "smallnn runs on x86-64 and AArch64"
#endif

const char *machineName(int machine) {
  switch (machine) {
  case EM_X86_64:
    return "x86-64";
  case EM_AARCH64:
    return "AArch64";
  default:
    return "another architecture";
  }
}

const char *isaName(int32_t isa) {
  switch (isa) {
  case SNN_ISA_X86_64:
    return "SSE2";
  case SNN_ISA_X86_64_V3:
    return "AVX2";
  case SNN_ISA_X86_64_V4:
    return "AVX-512";
  case SNN_ISA_ARM64:
    return "NEON";
  default:
    return "unknown";
  }
}

snn_status requireRange(Bytes image, uint64_t offset, uint64_t bytes, snn_error *error) {
  if (offset <= image.size() && bytes <= image.size() - offset)
    return SNN_OK;
  return fail(error, SNN_BAD_FILE, "is truncated: it has {} bytes, but needs at least {}",
              image.size(), std::max(offset + bytes, offset));
}

template <typename Record>
snn_status readRecord(Bytes image, uint64_t offset, Record &record, snn_error *error) {
  if (snn_status status = requireRange(image, offset, sizeof(Record), error))
    return status;
  std::memcpy(&record, &image[offset], sizeof(Record));
  return SNN_OK;
}

/// dlopen dies of SIGBUS on a truncated file, and calls one for another architecture missing.
snn_status checkElf(Bytes image, snn_error *error) {
  if (image.size() < SELFMAG || std::memcmp(image.data(), ELFMAG, SELFMAG) != 0)
    return fail(error, SNN_BAD_FILE, "is not a compiled model; smallnnc makes those");
  Elf64_Ehdr header;
  if (snn_status status = readRecord(image, 0, header, error))
    return status;
  if (header.e_machine != kHostMachine)
    return fail(error, SNN_BAD_VERSION,
                "was compiled for {}, but this machine is {}; compile it again here",
                machineName(header.e_machine), machineName(kHostMachine));
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN)
    return fail(error, SNN_BAD_FILE, "is not a compiled model: it is not a 64-bit shared object");
  if (snn_status status =
          requireRange(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), error))
    return status;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    if (snn_status status = readRecord(image, header.e_phoff + i * sizeof segment, segment, error))
      return status;
    if (snn_status status = requireRange(image, segment.p_offset, segment.p_filesz, error))
      return status;
  }
  return SNN_OK;
}

/// dlopen returns the library that it already holds under a name, and descriptors are reused. So
/// each name spells a serial number in binary, in components that lead nowhere: "./" and "/".
std::array<char, 192> uniquePath(const File &file) {
  static std::atomic<uint64_t> serial = 1;
  std::array<char, 192> path{};
  char *out = fmt::format_to(path.data(), "/proc/self/fd/");
  for (uint64_t bits = serial++; bits != 0; bits >>= 1)
    out = fmt::format_to(out, "{}", (bits & 1) != 0 ? "./" : "/");
  fmt::format_to(out, "{}", file.get());
  return path;
}

} // namespace

void Library::Close::operator()(void *handle) const { dlclose(handle); }

snn_status Library::load(Bytes image, snn_error *error) {
  if (snn_status status = checkElf(image, error))
    return status;
  // A private copy keeps the code safe from whatever later happens to the file that it came from.
  const File copy(memfd_create("smallnn-model", MFD_CLOEXEC));
  if (copy.get() < 0)
    return failFromErrno("create a file in memory", error);
  if (snn_status status = copy.write(image, error))
    return status;
  const auto path = uniquePath(copy);
  handle.reset(dlopen(path.data(), RTLD_NOW | RTLD_LOCAL));
  if (!handle) {
    std::string_view cause = dlerror();
    if (cause.starts_with(path.data()))
      cause.remove_prefix(std::strlen(path.data()) + std::strlen(": "));
    return fail(error, SNN_BAD_FILE, "cannot be loaded: {}", cause);
  }

  descriptor = static_cast<const snn_artifact *>(dlsym(handle.get(), "smallnn_artifact"));
  if (!descriptor)
    return fail(error, SNN_BAD_FILE, "is not a compiled model: it exports no smallnn_artifact");
  if (descriptor->abi_version != SNN_ABI_VERSION)
    return fail(error, SNN_BAD_VERSION,
                "uses ABI version {}, but this runtime uses version {}; compile it again",
                descriptor->abi_version, int{SNN_ABI_VERSION});
  if (descriptor->isa != SNN_ISA_CUDA && !snn_isa_is_supported(descriptor->isa))
    return fail(error, SNN_BAD_VERSION,
                "needs {} instructions, which this CPU lacks; compile it again here",
                isaName(descriptor->isa));
  return SNN_OK;
}

} // namespace smallnn::runtime

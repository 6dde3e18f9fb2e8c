#include "runtime/Library.h"

#include "runtime/ArtifactChecks.h"

#include <atomic>
#include <cstring>
#include <string_view>

#include <dlfcn.h>
#include <sys/mman.h>

namespace smallnn::runtime {
namespace {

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
  return checkDescriptor(*descriptor, error);
}

} // namespace smallnn::runtime

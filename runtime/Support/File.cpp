#include "runtime/Support/File.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string_view>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace smallnn::runtime {
namespace {

snn_status requireRegular(const struct stat &info, snn_error *error) {
  if (S_ISREG(info.st_mode))
    return SNN_OK;
  return fail(error, SNN_SYSTEM_ERROR, "is {}, not a file",
              S_ISDIR(info.st_mode) ? "a directory" : "a pipe, socket or device");
}

} // namespace

snn_status failFromErrno(const char *action, snn_error *error) {
  return fail(error, SNN_SYSTEM_ERROR, "cannot {}: {}", action, std::strerror(errno));
}

void File::reset(int newDescriptor) {
  if (descriptor >= 0)
    close(descriptor);
  descriptor = newDescriptor;
}

snn_status File::open(const char *path, size_t &bytes, snn_error *error) {
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  reset(::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info{};
  if (descriptor < 0 || fstat(descriptor, &info) != 0)
    return failFromErrno("open", error);
  bytes = info.st_size;
  return requireRegular(info, error);
}

snn_status File::read(std::span<std::byte> bytes, snn_error *error) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor, bytes.data(), bytes.size()));
    if (count < 0)
      return failFromErrno("read", error);
    if (count == 0)
      return fail(error, SNN_BAD_FILE, "is truncated: at least {} bytes are missing", bytes.size());
    bytes = bytes.subspan(count);
  }
  return SNN_OK;
}

snn_status File::write(Bytes bytes, snn_error *error) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
    if (count < 0)
      return failFromErrno("write", error);
    bytes = bytes.subspan(count);
  }
  return SNN_OK;
}

snn_status readFile(const char *path, Buffer<std::byte> &contents, snn_error *error,
                    size_t maxBytes) {
  File file;
  size_t bytes = 0;
  if (snn_status status = file.open(path, bytes, error))
    return status;
  if (snn_status status = contents.resize(std::min(bytes, maxBytes), error))
    return status;
  return file.read(contents, error);
}

AtomicFile::~AtomicFile() {
  if (pending)
    unlink(temporary.data());
}

snn_status AtomicFile::create(const char *path, snn_error *error) {
  // Resolving links makes the rename replace the file that a link points to, not the link.
  struct stat old{};
  const bool replaces = realpath(path, target.data()) && stat(target.data(), &old) == 0;
  if (replaces) {
    if (snn_status status = requireRegular(old, error))
      return status;
    if (access(target.data(), W_OK) != 0)
      return failFromErrno("write", error);
  } else if (errno != ENOENT || *path == '\0') {
    return failFromErrno("write", error);
  } else {
    std::snprintf(target.data(), target.size(), "%s", path);
  }

  // Beside the target, since a rename cannot leave its file system. mkstemp would ignore the umask.
  static std::atomic<unsigned> serial;
  const auto directoryBytes = static_cast<int>(std::string_view(target.data()).rfind('/') + 1);
  do {
    std::snprintf(temporary.data(), temporary.size(), "%.*s.smallnn-%d-%u", directoryBytes,
                  target.data(), getpid(), serial++);
    file.reset(::open(temporary.data(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
  } while (file.get() < 0 && errno == EEXIST);
  pending = file.get() >= 0;
  if (!pending)
    return failFromErrno("write", error);
  // Some file systems have no permissions to keep, so a failure is no error.
  if (replaces)
    fchmod(file.get(), old.st_mode & ACCESSPERMS);
  return SNN_OK;
}

snn_status AtomicFile::commit(snn_error *error) {
  if (fsync(file.get()) != 0 || std::rename(temporary.data(), target.data()) != 0)
    return failFromErrno("write", error);
  pending = false;
  return SNN_OK;
}

} // namespace smallnn::runtime

// Reading and writing files. Messages give the cause alone; callers `locate` them.
#ifndef SMALLNN_RUNTIME_SUPPORT_FILE_H
#define SMALLNN_RUNTIME_SUPPORT_FILE_H

#include "runtime/Support/Buffer.h"

#include <array>
#include <climits>
#include <span>

namespace smallnn::runtime {

using Bytes = std::span<const std::byte>;

/// Reports `errno` as "cannot `action`: ...".
snn_status failFromErrno(const char *action, snn_error *error);

/// An owned file descriptor.
class File {
public:
  explicit File(int descriptor = -1) : descriptor(descriptor) {}
  File(const File &) = delete;
  File &operator=(const File &) = delete;
  ~File() { reset(-1); }

  void reset(int newDescriptor);
  [[nodiscard]] int get() const { return descriptor; }

  /// Opens a regular file for reading, and gives its size.
  snn_status open(const char *path, size_t &bytes, snn_error *error);
  snn_status read(std::span<std::byte> bytes, snn_error *error) const;
  snn_status write(Bytes bytes, snn_error *error) const;

private:
  int descriptor;
};

/// Leaves out whatever follows the first `maxBytes`.
snn_status readFile(const char *path, Buffer<std::byte> &contents, snn_error *error,
                    size_t maxBytes = SIZE_MAX);

/// A file that appears whole at its path on `commit`, and leaves no trace otherwise.
class AtomicFile {
public:
  ~AtomicFile();

  snn_status create(const char *path, snn_error *error);
  snn_status write(Bytes bytes, snn_error *error) const { return file.write(bytes, error); }
  snn_status commit(snn_error *error);

private:
  File file;
  std::array<char, PATH_MAX> target{};
  std::array<char, PATH_MAX + 32> temporary{};
  bool pending = false;
};

} // namespace smallnn::runtime

#endif

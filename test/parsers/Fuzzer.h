// What the libFuzzer targets share.
#ifndef SMALLNN_TEST_PARSERS_FUZZER_H
#define SMALLNN_TEST_PARSERS_FUZZER_H

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include <sys/mman.h>
#include <unistd.h>

namespace smallnn {

/// Ends the run as a finding unless `holds`.
inline void require(bool holds, const char *claim) {
  if (holds)
    return;
  std::fprintf(stderr, "not true: %s\n", claim);
  std::abort();
}

/// The path of a file that holds these bytes, until the next call.
inline std::string fileOf(const uint8_t *data, size_t size) {
  static const int descriptor = memfd_create("input", 0);
  require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, data, size, 0) >= 0,
          "a file in memory can be written");
  return "/proc/self/fd/" + std::to_string(descriptor);
}

} // namespace smallnn

#endif

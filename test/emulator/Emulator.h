// What the emulated libcuda exports besides the functions of runtime/Cuda/Driver.h.
#ifndef SMALLNN_TEST_EMULATOR_EMULATOR_H
#define SMALLNN_TEST_EMULATOR_EMULATOR_H

#include "runtime/Cuda/Driver.h"

#pragma GCC visibility push(default)
namespace smallnn::runtime::cuda {
extern "C" {

// NOLINTBEGIN(readability-identifier-naming)
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SMALLNN_DECLARE(member, symbol, parameters) Result symbol parameters;
SMALLNN_CUDA_FUNCTIONS(SMALLNN_DECLARE)
#undef SMALLNN_DECLARE

Result cuMemHostRegister_v2(void *start, size_t bytes, unsigned flags);
Result cuMemHostUnregister(void *start);
// NOLINTEND(readability-identifier-naming)

/// Changes a setting of README.md, after `cuInit` or before. False if it does not know them.
bool snn_emulator_set(const char *name, const char *value);

/// How often a driver function was called, by its symbol. "cluster launches" and "cooperative
/// launches" count those.
int64_t snn_emulator_count(const char *name);

/// Forgets a kernel's failure, which otherwise fails every later call as it does on a GPU.
void snn_emulator_recover();
}
} // namespace smallnn::runtime::cuda
#pragma GCC visibility pop

#endif

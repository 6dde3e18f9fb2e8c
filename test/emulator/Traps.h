#ifndef SMALLNN_TEST_EMULATOR_TRAPS_H
#define SMALLNN_TEST_EMULATOR_TRAPS_H

#include "test/emulator/Memory.h"

#include <functional>

namespace smallnn::emulator {

/// Runs `body` as a GPU would: with device memory in reach and denormals flushed. A wrong access,
/// or `milliseconds` of processor time, abandons it without running destructors.
Status runOnDevice(AddressSpace &memory, int milliseconds, const std::function<Status()> &body);

} // namespace smallnn::emulator

#endif

// Runs the threads of a launch, one at a time.
#ifndef SMALLNN_TEST_EMULATOR_GRID_H
#define SMALLNN_TEST_EMULATOR_GRID_H

#include "test/emulator/Image.h"
#include "test/emulator/Memory.h"
#include "test/emulator/Settings.h"

namespace smallnn::emulator {

struct Launch {
  const Kernel *kernel;
  /// A copy of each, in words so that pointers are aligned.
  std::vector<std::vector<void *>> arguments;
  unsigned blocks;
  /// The grid's second dimension.
  unsigned lines = 1;
  unsigned sharedBytes;
  /// 0 if the launch has no clusters.
  unsigned clusterBlocks = 0;
  bool isCooperative = false;
};

const Machine &machine();

Status runGrid(Launch &launch, const Settings &settings, AddressSpace &memory);

} // namespace smallnn::emulator

#endif

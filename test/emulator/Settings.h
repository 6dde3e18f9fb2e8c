// Which GPU the emulator poses as, and how it runs threads.
#ifndef SMALLNN_TEST_EMULATOR_SETTINGS_H
#define SMALLNN_TEST_EMULATOR_SETTINGS_H

#include <cstdint>
#include <string_view>

namespace smallnn::emulator {

enum class Order : uint8_t { Ascending, Descending, Random };

struct Settings {
  Order order = Order::Random;
  int seed = 1;
  int architecture = 90;
  int multiprocessors = 6;
  int memoryOrdinal = 0;
  int timeoutMilliseconds = 60'000;

  /// Takes a name from README.md. False if the name or the value is unknown.
  bool set(std::string_view name, std::string_view value);
  /// Takes each setting from `SMALLNN_EMULATOR_<name>`. False if a value is unknown.
  bool readEnvironment();

  bool hasClusters() const { return architecture >= 90; }
  /// The most that a block can opt in to.
  int maxSharedBytes() const;
  /// How many blocks a multiprocessor holds at once.
  int residentBlocks(size_t sharedBytes) const;
};

} // namespace smallnn::emulator

#endif

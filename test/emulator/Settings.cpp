#include "test/emulator/Settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string>

namespace smallnn::emulator {
namespace {

constexpr std::array<std::string_view, 3> kOrders = {"ascending", "descending", "random"};

struct Number {
  std::string_view name;
  int Settings::*member;
};

constexpr std::array kNumbers = {Number{"SEED", &Settings::seed},
                                 Number{"ARCHITECTURE", &Settings::architecture},
                                 Number{"MULTIPROCESSORS", &Settings::multiprocessors},
                                 Number{"MEMORY_ORDINAL", &Settings::memoryOrdinal},
                                 Number{"TIMEOUT_MS", &Settings::timeoutMilliseconds}};

/// The system takes this much shared memory for each block.
constexpr int kReservedSharedBytes = 1024;
/// What 64 K registers hold of 256 threads with 128 each.
constexpr int kBlocksThatRegistersHold = 2;

} // namespace

bool Settings::set(std::string_view name, std::string_view value) {
  if (const auto *found = std::ranges::find(kOrders, value);
      name == "ORDER" && found != kOrders.end()) {
    order = static_cast<Order>(found - kOrders.begin());
    return true;
  }
  const auto *number = std::ranges::find(kNumbers, name, &Number::name);
  return number != kNumbers.end() && !value.empty() &&
         std::from_chars(value.begin(), value.end(), this->*number->member).ptr == value.end();
}

bool Settings::readEnvironment() {
  auto read = [this](std::string_view name) {
    const char *value = std::getenv(std::string("SMALLNN_EMULATOR_").append(name).c_str());
    return !value || set(name, value);
  };
  return read("ORDER") && std::ranges::all_of(kNumbers, read, &Number::name);
}

int Settings::maxSharedBytes() const {
  return 1024 * (architecture == 90 ? 227 : architecture == 80 ? 163 : 99);
}

int Settings::residentBlocks(size_t sharedBytes) const {
  return std::min<size_t>(kBlocksThatRegistersHold, (maxSharedBytes() + kReservedSharedBytes) /
                                                        (sharedBytes + kReservedSharedBytes));
}

} // namespace smallnn::emulator

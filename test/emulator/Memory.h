// Memory that shows a wrong access.
#ifndef SMALLNN_TEST_EMULATOR_MEMORY_H
#define SMALLNN_TEST_EMULATOR_MEMORY_H

#include "test/emulator/Status.h"

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

namespace smallnn::emulator {

/// Bytes of 0xFF, which are NaN as floats, between two stretches of address space that fault. They
/// end as near the second as their alignment allows.
class FencedMemory {
public:
  FencedMemory(size_t bytes, size_t alignment);
  FencedMemory(const FencedMemory &) = delete;
  FencedMemory &operator=(const FencedMemory &) = delete;
  ~FencedMemory();

  std::span<char> bytes() const { return usable; }
  void setAccessible(bool isAccessible) const;
  /// Whether nothing was written between the bytes and the fences.
  bool hasIntactMargins() const;

private:
  std::span<char> pages;
  std::span<char> usable;
};

enum class Place : uint8_t { Device, Host };

/// All that kernels may address. Device memory faults on any access until it is opened.
class AddressSpace {
public:
  Status allocate(Place place, size_t bytes, void *&start);
  /// Adds host memory that the caller owns.
  void adopt(std::span<char> bytes);
  Status release(Place place, const void *start);

  /// Whether one allocation in `place` holds the whole range.
  bool holds(Place place, const void *start, size_t bytes = 1) const;
  /// Whether kernels may use the address, or it is the end of something that they may use.
  bool reaches(const void *address) const;

  /// Opens the device allocation around `address`; false if there is none that is closed. A launch
  /// calls it on each fault, so that its cost does not grow with the allocations of other models.
  bool open(const void *address);
  /// Fails if something was written beside an open allocation.
  Status closeAll();

private:
  struct Region {
    Place place;
    std::span<char> bytes;
    std::unique_ptr<FencedMemory> owned;
    bool isOpen = false;
  };

  const Region *find(const void *start, size_t bytes) const;

  /// In descending order, so that `lower_bound` gives the region at or before an address.
  std::map<const void *, Region, std::greater<>> regions;
  std::vector<Region *> opened;
};

} // namespace smallnn::emulator

#endif

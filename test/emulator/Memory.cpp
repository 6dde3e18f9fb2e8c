#include "test/emulator/Memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

// Present in a process that runs under AddressSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] void __asan_poison_memory_region(const void *start, size_t bytes);
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const void *start, size_t bytes);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace smallnn::emulator {
namespace {

constexpr char kPoison = '\xFF';
constexpr size_t kFenceBytes = 1 << 20;
constexpr size_t kAllocationAlignment = 256;
constexpr size_t kMaxAllocationBytes = size_t{1} << 30;

size_t roundUp(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

bool isPoison(const char *first, const char *end) {
  return std::string_view(first, end).find_first_not_of(kPoison) == std::string_view::npos;
}

} // namespace

FencedMemory::FencedMemory(size_t bytes, size_t alignment) {
  const size_t pageBytes = roundUp(bytes, getpagesize());
  void *mapping =
      mmap(nullptr, pageBytes + 2 * kFenceBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    std::perror("the CUDA emulator cannot map memory");
    std::abort();
  }
  pages = {static_cast<char *>(mapping) + kFenceBytes, pageBytes};
  usable = pages.last(roundUp(bytes, alignment)).first(bytes);
  setAccessible(true);
  std::memset(pages.data(), kPoison, pages.size());
  if (__asan_poison_memory_region) {
    __asan_poison_memory_region(pages.data(), pages.size());
    __asan_unpoison_memory_region(usable.data(), usable.size());
  }
}

FencedMemory::~FencedMemory() {
  if (__asan_unpoison_memory_region)
    __asan_unpoison_memory_region(pages.data(), pages.size());
  munmap(pages.data() - kFenceBytes, pages.size() + 2 * kFenceBytes);
}

void FencedMemory::setAccessible(bool isAccessible) const {
  mprotect(pages.data(), pages.size(), isAccessible ? PROT_READ | PROT_WRITE : PROT_NONE);
}

bool FencedMemory::hasIntactMargins() const {
  return isPoison(pages.data(), usable.data()) &&
         isPoison(usable.data() + usable.size(), pages.data() + pages.size());
}

Status AddressSpace::allocate(Place place, size_t bytes, void *&start) {
  if (bytes == 0)
    return failure(kInvalidValue, "an allocation needs at least one byte");
  if (bytes > kMaxAllocationBytes)
    return failure(kOutOfMemory, "out of memory");
  auto memory = std::make_unique<FencedMemory>(bytes, kAllocationAlignment);
  memory->setAccessible(place == Place::Host);
  start = memory->bytes().data();
  regions[start] = {place, memory->bytes(), std::move(memory)};
  // `open` runs in a signal handler, where it must not allocate.
  opened.reserve(regions.size());
  return {};
}

void AddressSpace::adopt(std::span<char> bytes) { regions[bytes.data()] = {Place::Host, bytes}; }

Status AddressSpace::release(Place place, const void *start) {
  if (!holds(place, start, 0) || !regions.erase(start))
    return failure(kInvalidValue, "{} is not the start of such an allocation", start);
  return {};
}

const AddressSpace::Region *AddressSpace::find(const void *start, size_t bytes) const {
  const auto entry = regions.lower_bound(start);
  if (entry == regions.end())
    return nullptr;
  const std::span<char> whole = entry->second.bytes;
  const size_t offset = static_cast<const char *>(start) - whole.data();
  return offset <= whole.size() && bytes <= whole.size() - offset ? &entry->second : nullptr;
}

bool AddressSpace::holds(Place place, const void *start, size_t bytes) const {
  const Region *region = find(start, bytes);
  return region && region->place == place;
}

bool AddressSpace::reaches(const void *address) const { return find(address, 0); }

bool AddressSpace::open(const void *address) {
  if (!holds(Place::Device, address))
    return false;
  Region &region = regions.lower_bound(address)->second;
  if (std::exchange(region.isOpen, true))
    return false;
  region.owned->setAccessible(true);
  opened.push_back(&region);
  return true;
}

Status AddressSpace::closeAll() {
  Status status;
  for (Region *region : opened) {
    if (!region->owned->hasIntactMargins())
      status = failure(kIllegalAddress, "a write landed beside an allocation of {} bytes",
                       region->bytes.size());
    region->owned->setAccessible(false);
    region->isOpen = false;
  }
  opened.clear();
  return status;
}

} // namespace smallnn::emulator

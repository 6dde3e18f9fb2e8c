#include "test/runtime/Fixtures.h"

#include <atomic>

// Sanitizers bring their own allocator.
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)

namespace {
std::atomic<int> allocations;
std::atomic<size_t> largestGranted = SIZE_MAX;

bool grant(size_t bytes) {
  ++allocations;
  return bytes <= largestGranted;
}
} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*): these stand in front of glibc's.
extern "C" {
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
SNN_API void *malloc(size_t bytes) { return grant(bytes) ? __libc_malloc(bytes) : nullptr; }
SNN_API void *calloc(size_t count, size_t bytes) {
  return grant(count * bytes) ? __libc_calloc(count, bytes) : nullptr;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-*)

namespace smallnn {
namespace {

TEST(Allocation, NoCallAllocatesOnceItsBuffersHaveGrown) {
  Model model = loadClassifier({.threads = 1});
  Model probe = loadProbe({.threads = 3});
  const Points points(50);
  const Ramp ramp(4000);
  const auto countAllocations = [&] {
    const int before = allocations;
    must(model.step(points.all()));
    must(model.step(points.rows(0, 7)));
    must(model.gradients(points.all()));
    must(model.evaluate(points.all(), 8));
    must(model.predict(points.all()));
    must(model.fit(points.all(), {.epochs = 3, .batch_rows = 8, .shuffle = true}));
    must(probe.step({tensor("x", ramp.x.data(), 100)}));
    must(probe.step(ramp.all()));
    return allocations - before;
  };
  EXPECT_GT(countAllocations(), 0);
  EXPECT_EQ(countAllocations(), 0);
}

TEST(Allocation, AWorkspaceThatCannotGrowIsAnErrorAndTheModelLivesOn) {
  Model probe = loadProbe({.threads = 1});
  const Ramp large(100000);
  must(probe.step(Ramp(3).all()));
  largestGranted = 1 << 20;
  const Result<double> failed = probe.step(large.all());
  largestGranted = SIZE_MAX;
  EXPECT_THAT(failed, FailsWith(SNN_NO_MEMORY, "a batch of 100000 rows needs a workspace"));
  EXPECT_EQ(must(probe.step(Ramp(3).all())), 2);
}

TEST(Allocation, ACheckpointThatRunsOutOfMemoryIsAnError) {
  const Model model = loadClassifier();
  largestGranted = 512;
  const Result<> failed = model.save("");
  largestGranted = SIZE_MAX;
  EXPECT_THAT(failed, FailsWith(SNN_NO_MEMORY, "out of memory"));
}

} // namespace
} // namespace smallnn

#endif

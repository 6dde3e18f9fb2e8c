// A thread runs until it must wait. Then its warp runs on until it must wait, then its block, and
// only then another block. Each thus gets as far ahead as the barriers allow, which is what shows
// that one is missing.
#include "test/emulator/Grid.h"

#include "smallnn/launch.h"
#include "test/emulator/Fiber.h"
#include "test/emulator/Traps.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <numeric>
#include <optional>
#include <random>
#include <utility>

namespace smallnn::emulator {
namespace {

constexpr unsigned kBlockWarps = SNN_BLOCK_THREADS / kWarpLanes;
constexpr size_t kSharedAlignment = 16;
/// Rounds in which threads do nothing but poll, after which they never will do more.
constexpr int kMaxIdleRounds = 100;

enum class Wait : uint8_t { None, Poll, Warp, Block, Cluster, Exit };

struct Position {
  Wait wait = Wait::None;
  int line = 0;

  bool operator==(const Position &) const = default;

  std::string describe() const {
    constexpr std::array kPlaces = {"", "a spin loop", "a warp collective", "a block barrier",
                                    "a cluster barrier"};
    return wait == Wait::Exit
               ? "has exited"
               : fmt::format("is at {} on line {}", kPlaces[static_cast<int>(wait)], line);
  }
};

struct Thread {
  Fiber fiber;
  Position position;
};

/// What each lane gives to one collective.
struct Exchange {
  std::array<unsigned long long, kWarpLanes> bits;
  std::array<std::array<float, 8>, 16> a;
  /// Transposed.
  std::array<std::array<float, 8>, 8> b;
};

struct Warp {
  /// A lane may enter the next collective before others have read the last, so two alternate.
  std::array<Exchange, 2> exchanges;
  unsigned collectives = 0;
};

struct Block {
  unsigned index = 0;
  std::array<Warp, kBlockWarps> warps;
  std::optional<FencedMemory> shared;
  std::array<Thread, SNN_BLOCK_THREADS> threads;
};

/// Whether all have reached one `wait`, in one place. If so, they may go on.
bool release(std::span<Thread> threads, Wait wait) {
  const Position first = threads.front().position;
  if (first.wait != wait ||
      std::ranges::any_of(threads, [&](const Thread &x) { return x.position != first; }))
    return false;
  for (Thread &thread : threads)
    thread.position = {};
  return true;
}

bool allAre(const Block &block, Wait wait) {
  return std::ranges::all_of(block.threads,
                             [&](const Thread &x) { return x.position.wait == wait; });
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): each launch seeds it.
class Scheduler {
public:
  Status run(Launch &newLaunch, const Settings &settings, AddressSpace &memory);

  /// These run on the current thread's fiber.
  void wait(Wait wait, int line) {
    current->position = {wait, line};
    current->fiber.suspend();
  }
  void syncWarp(unsigned mask, int line) {
    if (mask != ~0U)
      abandon("a warp collective without the full mask", line);
    wait(Wait::Warp, line);
  }
  void syncCluster(int line) {
    // A GPU would take each block for a cluster, and not wait at all.
    if (!launch->clusterBlocks && launch->blocks > 1)
      abandon("a cluster barrier in a launch without clusters", line);
    wait(Wait::Cluster, line);
  }
  Exchange &exchange() { return currentWarp->exchanges[currentWarp->collectives % 2]; }

  Machine machine;

private:
  static void threadMain();
  void abandon(const char *reason, int line);
  void arrange(std::span<unsigned> turns);
  void start(unsigned firstBlock, unsigned count);
  Status runResidents();
  void runBlock(Block &block);
  void runWarp(Block &block, unsigned warp);
  void releaseClusters();
  Status describeDeadlock() const;

  Launch *launch = nullptr;
  std::vector<void *> arguments;
  Order order = Order::Ascending;
  std::minstd_rand random;

  /// Only grows, since stacks are slow to map. The first `residentTurns.size()` are in use.
  std::deque<Block> blocks;
  std::vector<unsigned> residentTurns;
  Warp *currentWarp = nullptr;
  Thread *current = nullptr;
  int idleRounds = 0;
  Status misuse;
};

/// Never destroyed, so that a launch from an exit handler finds it.
Scheduler &scheduler = *new Scheduler; // NOLINT(bugprone-throwing-static-initialization)

void Scheduler::threadMain() {
  scheduler.launch->kernel->run(scheduler.arguments.data());
  scheduler.wait(Wait::Exit, 0);
}

void Scheduler::abandon(const char *reason, int line) {
  misuse = failure(kLaunchFailed, "{} on line {}", reason, line);
  wait(Wait::Exit, 0);
}

void Scheduler::arrange(std::span<unsigned> turns) {
  std::iota(turns.begin(), turns.end(), 0);
  if (order == Order::Descending)
    std::ranges::reverse(turns);
  if (order == Order::Random)
    std::shuffle(turns.begin(), turns.end(), random);
}

void Scheduler::start(unsigned firstBlock, unsigned count) {
  while (blocks.size() < count)
    blocks.emplace_back();
  residentTurns.resize(count);
  idleRounds = 0;
  for (unsigned resident = 0; resident < count; ++resident) {
    Block &block = blocks[resident];
    block.index = firstBlock + resident;
    block.shared.emplace(launch->sharedBytes, kSharedAlignment);
    for (unsigned i = 0; i < block.threads.size(); ++i) {
      block.threads[i].position = {};
      block.threads[i].fiber.restart(threadMain, i);
    }
  }
}

void Scheduler::runWarp(Block &block, unsigned warp) {
  const std::span lanes = std::span(block.threads).subspan(size_t{warp} * kWarpLanes, kWarpLanes);
  std::array<unsigned, kWarpLanes> turns;
  arrange(turns);
  currentWarp = &block.warps[warp];
  while (true) {
    for (unsigned lane : turns) {
      if (lanes[lane].position.wait > Wait::Poll)
        continue;
      current = &lanes[lane];
      machine.threadIdx.x = warp * kWarpLanes + lane;
      current->fiber.resume();
      if (current->position.wait != Wait::Poll)
        idleRounds = 0;
    }
    if (!release(lanes, Wait::Warp))
      return;
    ++currentWarp->collectives;
  }
}

void Scheduler::runBlock(Block &block) {
  machine.blockIdx.x = block.index;
  machine.sharedMemory = block.shared->bytes().data();
  std::array<unsigned, kBlockWarps> turns;
  do {
    arrange(turns);
    for (unsigned warp : turns)
      runWarp(block, warp);
  } while (release(block.threads, Wait::Block));
}

void Scheduler::releaseClusters() {
  const unsigned size = std::max(launch->clusterBlocks, 1U);
  for (auto first = blocks.begin(); first != blocks.begin() + residentTurns.size(); first += size)
    if (std::all_of(first, first + size, [](Block &x) { return allAre(x, Wait::Cluster); }))
      std::for_each(first, first + size, [](Block &x) { release(x.threads, Wait::Cluster); });
}

Status Scheduler::runResidents() {
  const auto end = blocks.begin() + residentTurns.size();
  while (!std::all_of(blocks.begin(), end, [](Block &x) { return allAre(x, Wait::Exit); })) {
    arrange(residentTurns);
    for (unsigned resident : residentTurns)
      runBlock(blocks[resident]);
    releaseClusters();
    if (misuse)
      return std::exchange(misuse, {});
    if (++idleRounds > kMaxIdleRounds)
      return describeDeadlock();
  }
  if (std::all_of(blocks.begin(), end, [](Block &x) { return x.shared->hasIntactMargins(); }))
    return {};
  return failure(kIllegalAddress, "a write landed beside shared memory");
}

Status Scheduler::describeDeadlock() const {
  std::string text;
  std::vector<Position> seen;
  for (unsigned resident = 0; resident < residentTurns.size(); ++resident) {
    const Block &block = blocks[resident];
    for (unsigned i = 0; i < block.threads.size(); ++i) {
      const Position position = block.threads[i].position;
      if (std::ranges::count(seen, position))
        continue;
      seen.push_back(position);
      text += fmt::format("; thread {} of block {} {}", i, block.index, position.describe());
    }
  }
  if (residentTurns.size() < launch->blocks)
    text += "; blocks can wait for each other only in a cluster or a cooperative launch";
  return failure(kLaunchFailed, "deadlock{}", text);
}

Status Scheduler::run(Launch &newLaunch, const Settings &settings, AddressSpace &memory) {
  launch = &newLaunch;
  arguments.clear();
  for (std::vector<void *> &argument : launch->arguments)
    arguments.push_back(static_cast<void *>(argument.data()));
  order = settings.order;
  random.seed(settings.seed);
  machine.gridDim.x = launch->blocks;
  misuse = {};

  // Only the blocks that a GPU promises to run together are resident together.
  const unsigned together =
      launch->isCooperative ? launch->blocks : std::max(launch->clusterBlocks, 1U);
  const unsigned groups = launch->blocks / together;
  std::vector<unsigned> turns(size_t{groups} * launch->lines);
  arrange(turns);
  for (unsigned group : turns) {
    machine.blockIdx.y = group / groups;
    Status status = runOnDevice(memory, settings.timeoutMilliseconds, [&] {
      // A fiber inherits the floating-point mode that it starts under.
      start(group % groups * together, together);
      return runResidents();
    });
    if (status && status.code.value != kLaunchFailed.value)
      status.message +=
          fmt::format("; thread {} of block {} ran last", machine.threadIdx.x, machine.blockIdx.x);
    if (status)
      return status;
  }
  return {};
}

unsigned currentLane() { return scheduler.machine.threadIdx.x % kWarpLanes; }

unsigned long long shuffle(unsigned mask, unsigned long long bits, unsigned lane, int line) {
  Exchange &exchange = scheduler.exchange();
  exchange.bits[currentLane()] = bits;
  scheduler.syncWarp(mask, line);
  return exchange.bits[lane % kWarpLanes];
}

/// The layout is that of mma.m16n8k8 for .tf32 in the PTX manual.
void multiplyTiles(float *sums, const Fragments &fragments, int line) {
  auto value = [](unsigned bits) { return std::bit_cast<float>(bits & 0xFFFFE000); };
  const unsigned g = currentLane() / 4;
  const unsigned t = currentLane() % 4;
  Exchange &exchange = scheduler.exchange();
  exchange.a[g][t] = value(fragments.a0);
  exchange.a[g + 8][t] = value(fragments.a1);
  exchange.a[g][t + 4] = value(fragments.a2);
  exchange.a[g + 8][t + 4] = value(fragments.a3);
  exchange.b[g][t] = value(fragments.b0);
  exchange.b[g][t + 4] = value(fragments.b1);
  scheduler.wait(Wait::Warp, line);
  for (unsigned i = 0; i < 4; ++i) {
    const auto &row = exchange.a[g + i / 2 * 8];
    sums[i] =
        std::inner_product(row.begin(), row.end(), exchange.b[2 * t + i % 2].begin(), sums[i]);
  }
}

} // namespace

const Machine &machine() {
  Machine &machine = scheduler.machine;
  machine.syncWarp = [](unsigned mask, int line) { scheduler.syncWarp(mask, line); };
  machine.syncBlock = [](int line) { scheduler.wait(Wait::Block, line); };
  machine.syncCluster = [](int line) { scheduler.syncCluster(line); };
  machine.poll = [](int line) { scheduler.wait(Wait::Poll, line); };
  machine.shuffle = shuffle;
  machine.multiplyTiles = multiplyTiles;
  return machine;
}

Status runGrid(Launch &launch, const Settings &settings, AddressSpace &memory) {
  return scheduler.run(launch, settings, memory);
}

} // namespace smallnn::emulator

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/Layout.h"
#include "compiler/Passes.h"

#include <map>

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_PLANMEMORY
#include "compiler/Passes.h.inc"

namespace {

/// The first and the last op, in program order, between which a buffer must keep its place.
struct Lifetime {
  kernel::BufferOp buffer;
  int64_t bytes;
  int64_t first = INT64_MAX;
  int64_t last = 0;
};

class Lifetimes {
public:
  explicit Lifetimes(kernel::ScheduleOp schedule) : steps(schedule.getSteps()) {
    // Threads run all the nests between two barriers at once.
    bool hasThreads = kernel::TargetAttr::of(schedule).hasThreads();
    int64_t clock = 0;
    schedule.walk([&](Operation *op, const WalkStage &stage) {
      if (stage.isBeforeAllRegions())
        spans[op].first = clock;
      spans[op].second = clock;
      clock += !hasThreads || isa<kernel::SyncOp, kernel::BarrierOp>(op);
      return isa<kernel::NestOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
  }

  Lifetime of(kernel::BufferOp buffer, int64_t bytes) const {
    Lifetime lifetime{.buffer = buffer, .bytes = bytes};
    auto cover = [&](Operation *op) {
      lifetime.first = std::min(lifetime.first, spans.at(op).first);
      lifetime.last = std::max(lifetime.last, spans.at(op).second);
    };
    for (Operation *user : buffer->getUsers()) {
      // A buffer that is also used outside a loop must survive all of its iterations.
      Operation *op = statementOf(user);
      while (!llvm::all_of(buffer->getUsers(),
                           [&](Operation *other) { return op->getParentOp()->isAncestor(other); }))
        op = op->getParentOp();
      cover(op);
    }
    // Barriers order the uses of one buffer, not those of two that take turns at an address.
    if (buffer.getShared())
      cover(steps->getParentOp());
    if (isPartial(buffer))
      lifetime.last = std::max(lifetime.last, spans.at(steps).second);
    return lifetime;
  }

private:
  kernel::StepsOp steps;
  DenseMap<Operation *, std::pair<int64_t, int64_t>> spans;
};

/// Gives each buffer the lowest offset that is free during its life, unless it would then end past
/// `limit`. Returns the bytes used.
int64_t assignOffsets(MutableArrayRef<Lifetime> lifetimes, int64_t limit = INT64_MAX) {
  llvm::stable_sort(lifetimes, [](const auto &a, const auto &b) { return a.first < b.first; });
  std::map<int64_t, const Lifetime *> live;
  int64_t total = 0;
  for (Lifetime &lifetime : lifetimes) {
    std::erase_if(live, [&](const auto &placed) { return placed.second->last < lifetime.first; });
    uint64_t alignment = llvm::PowerOf2Ceil(std::min(lifetime.bytes, kernel::kCacheLineBytes));
    int64_t offset = 0;
    for (auto [start, other] : live) {
      if (offset + lifetime.bytes <= start)
        break;
      offset = llvm::alignTo(start + other->bytes, alignment);
    }
    if (offset + lifetime.bytes > limit)
      continue;
    live[offset] = &lifetime;
    lifetime.buffer.setOffset(offset);
    total = std::max(total, offset + lifetime.bytes);
  }
  return llvm::alignTo(total, kernel::kCacheLineBytes);
}

/// A loop touches each part of such a buffer once, so it gains least from fast memory.
bool isSequence(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation *user) {
    return isa<kernel::LoadOp, kernel::StoreOp>(user) &&
           llvm::any_of(Access::of(user).indices, [&](Value index) {
             return kernel::LoopOp::of(index) && !isa<kernel::ReduceOp>(user->getParentOp());
           });
  });
}

struct PlanMemoryPass : impl::PlanMemoryBase<PlanMemoryPass> {
  void runOnOperation() override {
    kernel::ScheduleOp schedule = getOperation();
    Lifetimes lifetimes(schedule);
    auto unplaced = [&](auto belongs) {
      SmallVector<Lifetime> found;
      for (auto buffer : schedule.getOps<kernel::BufferOp>())
        if (std::optional<int64_t> bytes = Layout(buffer).bytes();
            bytes && !buffer.getPerTile() && !buffer.getOffset() && belongs(buffer))
          found.push_back(lifetimes.of(buffer, *bytes));
      return found;
    };

    if (kernel::TargetAttr target = kernel::TargetAttr::of(schedule); target.hasThreads()) {
      auto place = [&](bool withSequences) {
        SmallVector<Lifetime> own = unplaced([&](kernel::BufferOp buffer) {
          return !buffer.getShared() && !isPartial(buffer) &&
                 (withSequences || !isSequence(buffer));
        });
        schedule.setFastBytes(assignOffsets(own, target.getFastBytes()));
        return own;
      };
      auto isPlaced = [](Lifetime &lifetime) { return lifetime.buffer.getOffset().has_value(); };
      SmallVector<Lifetime> own = place(/*withSequences=*/true);
      if (!llvm::all_of(own, isPlaced)) {
        for (Lifetime &lifetime : own)
          lifetime.buffer.setOffset(std::nullopt);
        own = place(/*withSequences=*/false);
      }
      for (Lifetime &lifetime : own)
        lifetime.buffer.setFast(isPlaced(lifetime));
    }
    SmallVector<Lifetime> shared = unplaced(std::mem_fn(&kernel::BufferOp::getShared));
    schedule.setSharedBytes(assignOffsets(shared));
    SmallVector<Lifetime> rest = unplaced([](kernel::BufferOp) { return true; });
    schedule.setWorkerBytes(assignOffsets(rest));
  }
};

} // namespace
} // namespace smallnn

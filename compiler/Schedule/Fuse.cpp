#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/Layout.h"
#include "compiler/Analysis/NestLoops.h"
#include "compiler/Passes.h"
#include "compiler/Schedule/NestBuilder.h"
#include "compiler/Schedule/Phases.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_FUSE
#include "compiler/Passes.h.inc"

namespace {

/// Past this many ops a body spills registers and takes long to compile.
constexpr size_t kMaxFusedOps = 96;

constexpr size_t kMaxRepeatedOps = 16;
constexpr int64_t kLargeCaches = 4;

size_t sizeOf(kernel::NestOp nest) { return nest.getBody()->getOperations().size(); }

/// The one store that fills a temporary point by point, or null.
kernel::StoreOp producerOf(Value buffer) {
  if (!buffer.getDefiningOp<kernel::BufferOp>())
    return {};
  auto stores = llvm::make_filter_range(buffer.getUsers(), llvm::IsaPred<kernel::StoreOp>);
  if (!llvm::hasSingleElement(stores))
    return {};
  auto store = cast<kernel::StoreOp>(*stores.begin());
  return Access(store).isPointwise() ? store : kernel::StoreOp();
}

//===----------------------------------------------------------------------===//
// Moving a producer to its reader
//===----------------------------------------------------------------------===//

/// Whether the loops around `load` would come back to an element that they have read.
bool repeats(kernel::LoadOp load) {
  NestLoops loops(load->getParentOfType<kernel::NestOp>());
  int64_t depth = isa<kernel::NestOp>(load->getParentOp()) ? loops.rank : std::ssize(loops.extents);
  return llvm::popcount(loops.axesOf(load)) < depth;
}

/// Computes the element that `load` reads in its place.
void recompute(kernel::StoreOp producer, kernel::LoadOp load) {
  OpBuilder builder(load);
  IRMapping mapping;
  for (Operation &op : *producer->getBlock()) {
    if (&op == producer)
      continue;
    Operation *copy = builder.clone(op, mapping);
    auto reindex = [&](auto indexed) {
      SmallVector<Value> variables = load.getIndices();
      auto point = llvm::map_to_vector(indexed.getIndices(), [&](Value variable) {
        if (auto own = dyn_cast<BlockArgument>(variable);
            own && own.getOwner() == producer->getBlock())
          return load.getMap().getResult(own.getArgNumber());
        if (!llvm::is_contained(variables, variable))
          variables.push_back(variable);
        return builder.getAffineDimExpr(llvm::find(variables, variable) - variables.begin());
      });
      AffineMap map = indexed.getMap().replaceDimsAndSymbols(point, {}, variables.size(), 0);
      Indices at(map.getResults(), variables, builder.getContext());
      indexed.setMap(at.map);
      indexed.getIndicesMutable().assign(at.variables);
    };
    TypeSwitch<Operation *>(copy).Case<kernel::LoadOp, kernel::PositionOp>(reindex);
  }
  load.replaceAllUsesWith(mapping.lookup(producer.getValue()));
  load.erase();
}

/// Whether something that `nest` reads is written again by the time `reader` is done.
bool losesOperands(kernel::NestOp nest, kernel::NestOp reader) {
  auto precedes = [&](Operation *first, Operation *second) {
    Operation *outer = first;
    while (!outer->getBlock()->findAncestorOpInBlock(*second))
      outer = outer->getParentOp();
    Operation *other = outer->getBlock()->findAncestorOpInBlock(*second);
    return outer != other && outer->isBeforeInBlock(other);
  };
  return llvm::any_of(Effects(nest).reads, [&](Value buffer) {
    return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
      return isa<kernel::StoreOp>(user) && !precedes(user, nest) && !precedes(reader, user);
    });
  });
}

/// Whether a tile's part of the buffer is far beyond the first cache.
bool isLarge(Value buffer) {
  auto schedule = buffer.getParentRegion()->getParentOfType<kernel::ScheduleOp>();
  auto type = cast<kernel::BufferType>(buffer.getType());
  return assumedPoints(type.getShape(), schedule.getTypicalRows()) * Layout(buffer).elementBytes >
         kLargeCaches * kernel::TargetAttr::of(schedule).getFastBytes();
}

/// Whether computing the nest's value again takes less than reading it back.
bool isCheaperThanMemory(kernel::NestOp nest, Value result) {
  auto isSlow = [](Operation &op) {
    return isTranscendental(&op) || isa<arith::DivFOp, math::SqrtOp>(op);
  };
  return isLarge(result) && sizeOf(nest) <= kMaxRepeatedOps &&
         llvm::none_of(*nest.getBody(), isSlow) &&
         llvm::count_if(Effects(nest).reads, isLarge) <= 1;
}

/// This is where saving and recomputing are chosen between. An elementwise value with one reader,
/// such as an activation's slope, is computed by that reader from what the forward pass keeps. One
/// that is cheaper than memory is computed by each reader, in later phases too.
void inlineIntoReaders(kernel::NestOp nest) {
  auto producer = dyn_cast<kernel::StoreOp>(nest.getBody()->back());
  if (!producer || nest.getReduction() || producerOf(producer.getBuffer()) != producer ||
      !llvm::hasSingleElement(nest.getOps<kernel::StoreOp>()))
    return;
  auto users =
      llvm::make_filter_range(producer.getBuffer().getUsers(), llvm::IsaPred<kernel::LoadOp>);
  auto loads = llvm::map_to_vector(users, llvm::CastTo<kernel::LoadOp>);
  if (loads.empty())
    return;

  bool mayRepeat = isCheaperThanMemory(nest, producer.getBuffer());
  kernel::LoadOp first = loads.front();
  for (kernel::LoadOp load : loads) {
    kernel::NestOp reader = Access(load).nest();
    bool isNear = reader->getBlock() == nest->getBlock();
    bool isInOtherPass =
        isa<kernel::TilesOp>(reader->getParentOp()) && isa<kernel::TilesOp>(nest->getParentOp());
    bool isOnly = isNear && reader == Access(first).nest() && load.getMap() == first.getMap() &&
                  llvm::equal(load.getIndices(), first.getIndices());
    if (!(isOnly || (mayRepeat && (isNear || isInOtherPass))) || repeats(load) ||
        reader.getCommits() ||
        (sizeOf(nest) * loads.size()) + load->getBlock()->getOperations().size() > kMaxFusedOps ||
        losesOperands(nest, reader))
      return;
  }
  for (kernel::LoadOp load : loads)
    recompute(producer, load);
  nest.erase();
}

//===----------------------------------------------------------------------===//
// Appending a reader to its producer
//===----------------------------------------------------------------------===//

/// Whether a transcendental op of `reader` would wait for one of `producer`.
bool chainsTranscendentals(kernel::NestOp producer, kernel::NestOp reader) {
  DenseSet<Value> waiting;
  auto follow = [&](Operation &op) {
    bool waits = llvm::any_of(op.getOperands(), [&](Value x) { return waiting.contains(x); });
    if (auto store = dyn_cast<kernel::StoreOp>(op); store && waits)
      waiting.insert(store.getBuffer());
    else if (waits || (isTranscendental(&op) && op.getParentOp() == producer))
      waiting.insert_range(op.getResults());
    return waits && isTranscendental(&op);
  };
  llvm::for_each(*producer.getBody(), follow);
  return llvm::any_of(*reader.getBody(), follow);
}

class Merger {
public:
  void mergeIntoProducers(kernel::NestOp nest) {
    while (llvm::any_of(producersOf(nest), [&](kernel::NestOp producer) {
      return canMerge(producer, nest) && makeAdjacent(producer, nest) && merge(producer, nest);
    })) {
    }
  }

private:
  const Effects &effectsOf(Operation *op) {
    auto [entry, isNew] = effects.try_emplace(op);
    if (isNew)
      entry->second = std::make_unique<Effects>(op);
    return *entry->second;
  }

  /// The latest first, since it is the one most likely to have nothing in between.
  static SmallVector<kernel::NestOp> producersOf(kernel::NestOp nest) {
    SmallVector<kernel::NestOp> producers;
    for (auto load : nest.getOps<kernel::LoadOp>()) {
      // A scalar's producer never merges, and finding it takes a look at each of its many readers.
      if (load.getMap().isEmpty())
        continue;
      if (kernel::StoreOp store = producerOf(load.getBuffer());
          store && store->getParentOp()->getBlock() == nest->getBlock())
        producers.push_back(store.getParentOp());
    }
    llvm::sort(producers, [](Operation *a, Operation *b) { return b->isBeforeInBlock(a); });
    return producers;
  }

  bool canMerge(kernel::NestOp producer, kernel::NestOp reader) {
    // Scalars stay apart: there is no loop to share, and each may have different owners.
    if (producer.getExtents() != reader.getExtents() || reader.getExtents().empty() ||
        (producer.getReduction() && reader.getReduction()) ||
        sizeOf(producer) + sizeOf(reader) > kMaxFusedOps)
      return false;
    // A polynomial's coefficients and a block of accumulators do not fit the registers together.
    if (producer.getReduction() && producer.getReduction().isContraction() &&
        llvm::any_of(llvm::make_pointer_range(*reader.getBody()), isTranscendental))
      return false;
    // Two polynomials in a row are longer than a core looks ahead, so its iterations would not
    // overlap.
    if (!kernel::TargetAttr::of(reader).hasThreads() && chainsTranscendentals(producer, reader))
      return false;
    // These cannot run on padding, which would keep the producer from using lanes over rows.
    if (effectsOf(reader).checks || llvm::any_of(effectsOf(reader).writes, hasScatteredRows))
      return false;
    // An index is needed lane by lane, and a reduction gives whole vectors.
    SmallVector<Access> own = accessesIn(reader);
    if (producer.getReduction() && llvm::any_of(own, std::mem_fn(&Access::isIndirect)))
      return false;
    for (const Access &earlier : accessesIn(producer))
      for (const Access &later : own)
        if (earlier.buffer == later.buffer && (earlier.isStore() || later.isStore()) &&
            !(earlier.isPointwise() && later.isPointwise()) && !earlier.isDisjointFrom(later))
          return false;
    return true;
  }

  /// Moves whatever depends on `producer` behind `reader`, unless `reader` depends on it in turn.
  bool makeAdjacent(kernel::NestOp producer, kernel::NestOp reader) {
    Effects upstream = effectsOf(producer);
    SmallVector<Operation *> dependents;
    for (Operation *op = producer->getNextNode(); op != reader; op = op->getNextNode()) {
      if (!upstream.mustPrecede(effectsOf(op)))
        continue;
      if (effectsOf(op).mustPrecede(effectsOf(reader)))
        return false;
      upstream.add(effectsOf(op));
      dependents.push_back(op);
    }
    for (Operation *op : llvm::reverse(dependents))
      op->moveAfter(reader);
    return true;
  }

  bool merge(kernel::NestOp producer, kernel::NestOp reader) {
    for (auto store : llvm::make_early_inc_range(producer.getOps<kernel::StoreOp>())) {
      for (auto load : llvm::make_early_inc_range(reader.getOps<kernel::LoadOp>())) {
        if (load.getBuffer() != store.getBuffer() || !Access(store).isPointwise())
          continue;
        load.replaceAllUsesWith(store.getValue());
        load.erase();
      }
      if (store.getBuffer().hasOneUse() && store.getBuffer().getDefiningOp<kernel::BufferOp>())
        store.erase();
    }
    Block *body = reader.getBody();
    for (auto [from, to] : llvm::zip(producer.getBody()->getArguments(), body->getArguments()))
      from.replaceAllUsesWith(to);
    body->getOperations().splice(body->begin(), producer.getBody()->getOperations());
    for (auto store : llvm::to_vector(reader.getOps<kernel::StoreOp>()))
      store->moveBefore(body, body->end());
    reader.setCommits(reader.getCommits() || producer.getCommits());
    effects.erase(producer);
    effects.erase(reader);
    producer.erase();
    return true;
  }

  DenseMap<Operation *, std::unique_ptr<Effects>> effects;
};

struct FusePass : impl::FuseBase<FusePass> {
  SmallVector<kernel::NestOp> nests() {
    SmallVector<kernel::NestOp> all;
    getOperation().walk([&](kernel::NestOp nest) { all.push_back(nest); });
    return all;
  }

  void runOnOperation() override {
    llvm::for_each(nests(), inlineIntoReaders);
    Merger merger;
    for (kernel::NestOp nest : nests())
      merger.mergeIntoProducers(nest);
    for (auto buffer : llvm::make_early_inc_range(getOperation().getOps<kernel::BufferOp>()))
      if (buffer->use_empty())
        buffer.erase();
    keepTilesBetweenPhases(getOperation());
  }
};

} // namespace
} // namespace smallnn

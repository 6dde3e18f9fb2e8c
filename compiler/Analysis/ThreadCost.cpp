#include "compiler/Analysis/ThreadCost.h"

#include "compiler/Analysis/Layout.h"

using namespace mlir;

namespace smallnn {

constexpr int64_t kSchedulers = 4;
constexpr int64_t kBanks = 32;
constexpr int64_t kWordBytes = 4;
constexpr int64_t kSectorBytes = 32;
constexpr int64_t kLineBytes = 128;
constexpr double kFastLatency = 30;
constexpr double kGlobalLatency = 280;
constexpr double kShuffleLatency = 28;
constexpr double kArithmeticLatency = 4;
/// To find a thread's points, and to go round a loop.
constexpr double kSetUpInstructions = 16;
constexpr double kLoopInstructions = 3;
/// Unrolling a reduction's loop lets its loads overlap.
constexpr int64_t kMaxUnroll = 8;
/// The model of the banks is rough, so a conflict must win by this much.
constexpr double kConflictHandicap = 1.5;
/// Smaller products are bound by latency, and would lose precision for nothing.
constexpr int64_t kTensorCoreSide = 16;
constexpr int64_t kTensorCoreDepth = 32;
constexpr double kTensorCoreSpeedUp = 6;

static double instructionsOf(Operation *op) {
  if (op->getNumResults() == 0 || isa<arith::ConstantOp, kernel::WorkerOp, kernel::ReduceOp>(op))
    return 0;
  double single = isTranscendental(op) ? 18 : isa<arith::DivFOp, math::SqrtOp>(op) ? 8 : 1;
  return op->getResult(0).getType().isF64() ? 2 * single : single;
}

ThreadCost::ThreadCost(kernel::NestOp nest, int64_t rows, int64_t workers)
    : loops(nest), target(kernel::TargetAttr::of(nest)),
      workers(nest.getOwner() == kernel::Owner::Split ? workers : 1) {
  int64_t team = nest->getParentOfType<kernel::ScheduleOp>().getTypicalWorkers();
  for (prim::Extent extent : loops.extents)
    sizes.push_back(extent == prim::Symbol::Workers ? team : assumedExtent(extent, rows));

  nest.getBody()->walk([&](Operation *op) {
    Part &part = isa<kernel::NestOp>(op->getParentOp()) ? afterReduction : inReduction;
    if (isa<kernel::LoadOp, kernel::StoreOp>(op)) {
      const Operand &operand = part.operands.emplace_back(describe(Access::of(op)));
      if (operand.isLoad)
        part.latency = std::max(part.latency, operand.isFast ? kFastLatency : kGlobalLatency);
    } else if (double instructions = instructionsOf(op); instructions > 0) {
      part.arithmetic[loops.axesOf(op->getResult(0))] += instructions;
    }
  });
  // A product's addition is part of its multiplication.
  if (kernel::ReduceOp reduction = loops.reduction; reduction && !reduction.isContraction())
    inReduction.arithmetic[~uint64_t{0}] += 1;
}

ThreadCost::Operand ThreadCost::describe(const Access &access) const {
  constexpr int64_t kFarBytes = 1 << 20;
  Layout layout(access.buffer);
  auto temporary = access.buffer.getDefiningOp<kernel::BufferOp>();
  Operand operand{.elementBytes = layout.elementBytes,
                  .run = longestRun(access, loops),
                  .isFast = temporary && temporary.getFast(),
                  .isLoad = !access.isStore()};
  for (auto [axis, variable] : llvm::enumerate(loops.variables)) {
    int64_t stride = 0;
    if (access.dependsOn(variable)) {
      operand.axes |= uint64_t{1} << axis;
      // An index that is not a plain walk comes from a reshape, which mostly keeps the order.
      std::optional<int64_t> walked = access.axisWalkedBy(variable);
      stride = walked ? layout.strideBytes(*walked).value_or(kFarBytes) : layout.elementBytes;
      if (loops.extents[axis] == prim::Symbol::Workers)
        stride = kFarBytes;
    }
    operand.strideBytes.push_back(stride);
  }
  return operand;
}

//===----------------------------------------------------------------------===//
// One plan
//===----------------------------------------------------------------------===//

int64_t ThreadCost::groups(const ThreadPlan &plan, int64_t axis) const {
  return llvm::divideCeilSigned(sizes[axis], plan.groupPoints(axis));
}

int64_t ThreadCost::warps(const ThreadPlan &plan) const {
  int64_t threads = plan.sharers;
  for (int64_t axis : llvm::seq(loops.rank))
    threads *= groups(plan, axis);
  return llvm::divideCeilSigned(threads, kWarpThreads * workers);
}

/// The values that one thread has at a time of something that varies with `axes`.
int64_t ThreadCost::instances(const ThreadPlan &plan, uint64_t axes) {
  int64_t count = 1;
  for (size_t axis : llvm::seq(plan.runs.size()))
    if (axes >> axis & 1)
      count *= axis < plan.block.size() ? plan.block[axis] : plan.runs[axis];
  return count;
}

int64_t ThreadCost::runLength(const ThreadPlan &plan, const Operand &operand) {
  return operand.run ? std::min(operand.run->length, plan.runs[operand.run->axis]) : 1;
}

ThreadCost::Addresses ThreadCost::firstWarpAddresses(const ThreadPlan &plan,
                                                     const Operand &operand) const {
  Addresses addresses{};
  int64_t period = 1;
  auto advance = [&](int64_t axis, int64_t threads) {
    for (auto [lane, address] : llvm::enumerate(addresses))
      address += lane / period % threads * plan.runs[axis] * operand.strideBytes[axis];
    period *= threads;
  };
  if (loops.reduction)
    advance(plan.sharedAxis, plan.sharers);
  for (int64_t axis : plan.order())
    if (period < kWarpThreads)
      advance(axis, groups(plan, axis));
  return addresses;
}

/// The distinct pieces of memory of `pieceBytes` that `addresses` start in.
static SmallVector<int64_t, kWarpThreads> piecesOf(ArrayRef<int64_t> addresses,
                                                   int64_t pieceBytes) {
  auto pieces = llvm::map_to_vector<kWarpThreads>(
      addresses, [&](int64_t address) { return address / pieceBytes; });
  llvm::sort(pieces);
  pieces.erase(llvm::unique(pieces), pieces.end());
  return pieces;
}

/// The passes through shared memory that a warp takes, and the least that as many pieces could. A
/// bank gives one word a pass, and wider accesses go half a warp at a time.
static std::pair<int64_t, int64_t> bankPasses(ArrayRef<int64_t> addresses, int64_t bytes) {
  size_t together = bytes > kWordBytes ? kWarpThreads / 2 : kWarpThreads;
  int64_t places = kBanks * kWordBytes / bytes;
  std::pair<int64_t, int64_t> passes;
  for (; !addresses.empty(); addresses = addresses.drop_front(together)) {
    std::array<int64_t, kBanks> queued{};
    SmallVector<int64_t, kWarpThreads> pieces = piecesOf(addresses.take_front(together), bytes);
    for (int64_t piece : pieces)
      ++queued[piece % places];
    passes.first += std::ranges::max(queued);
    passes.second += llvm::divideCeilSigned(std::ssize(pieces), places);
  }
  return passes;
}

int64_t ThreadCost::bankConflicts(const ThreadPlan &plan) const {
  int64_t worst = 1;
  for (const Operand &operand : inReduction.operands) {
    if (!operand.isFast)
      continue;
    auto [taken, least] = bankPasses(firstWarpAddresses(plan, operand),
                                     runLength(plan, operand) * operand.elementBytes);
    worst = std::max(worst, llvm::divideCeilSigned(taken, least));
  }
  return worst;
}

double ThreadCost::memoryCycles(const ThreadPlan &plan, const Part &part) const {
  auto ownAxes = llvm::maskTrailingOnes<uint64_t>(loops.rank);
  double total = 0;
  for (const Operand &operand : part.operands) {
    Addresses addresses = firstWarpAddresses(plan, operand);
    int64_t length = runLength(plan, operand);
    int64_t each = 0;
    if (operand.isFast)
      each = bankPasses(addresses, length * operand.elementBytes).first;
    else if (ownAxes & ~operand.axes) // Other threads read it too, so it is in the first cache.
      each = std::ssize(piecesOf(addresses, kLineBytes));
    else
      each = std::ssize(piecesOf(addresses, kSectorBytes));
    int64_t accesses = instances(plan, operand.axes) / length;
    total += static_cast<double>(each * accesses);
  }
  return total;
}

ThreadCost::Demand ThreadCost::demand(const ThreadPlan &plan, const Part &part) {
  Demand total;
  for (auto [axes, instructions] : part.arithmetic)
    total.instructions += instructions * static_cast<double>(instances(plan, axes));
  for (const Operand &operand : part.operands) {
    auto values = static_cast<double>(instances(plan, operand.axes));
    total.instructions += values / static_cast<double>(runLength(plan, operand));
    total.registers += values * static_cast<double>(operand.elementBytes) / kWordBytes;
  }
  return total;
}

double ThreadCost::cycles(const ThreadPlan &plan, double bound) const {
  double instructions = kSetUpInstructions + demand(plan, afterReduction).instructions;
  double waits = afterReduction.latency;
  double iterations = 0;
  double folds = 0;
  if (loops.reduction) {
    int64_t run = plan.runs[plan.sharedAxis];
    iterations = 1;
    for (int64_t axis : llvm::seq(loops.rank, std::ssize(sizes)))
      iterations *= static_cast<double>(
          llvm::divideCeilSigned(sizes[axis], axis == plan.sharedAxis ? run * plan.sharers : 1));
    double each = demand(plan, inReduction).instructions;
    if (plan.usesTensorCores)
      each *= static_cast<double>(plan.sharers) / kTensorCoreSpeedUp;
    double levels = plan.usesTensorCores ? 0 : llvm::Log2_64(plan.sharers);
    double trips = std::ceil(iterations / static_cast<double>(plan.unroll));
    folds = levels * static_cast<double>(llvm::product_of(plan.block));
    instructions += iterations * std::max(each, kArithmeticLatency * static_cast<double>(run)) +
                    trips * kLoopInstructions + 2 * folds;
    waits += trips * inReduction.latency + levels * kShuffleLatency;
  }

  int64_t all = warps(plan);
  auto inTurnsOf = [&](int64_t atOnce) {
    return static_cast<double>(llvm::divideCeilSigned(all, atOnce));
  };
  double least = std::max(inTurnsOf(kSchedulers) * instructions,
                          inTurnsOf(target.getThreads() / kWarpThreads) * (instructions + waits));
  if (least > bound)
    return INFINITY;
  if (plan.usesTensorCores)
    return least;
  double memory = inTurnsOf(1) * (iterations * memoryCycles(plan, inReduction) + folds +
                                  memoryCycles(plan, afterReduction));
  // The two never overlap in full.
  return std::max(least, memory) + std::min(least, memory) / 4;
}

double ThreadCost::cycles(const ThreadPlan &plan) const { return cycles(plan, INFINITY); }

//===----------------------------------------------------------------------===//
// The search
//===----------------------------------------------------------------------===//

int64_t ThreadCost::longestRunAlong(int64_t axis) const {
  int64_t longest = 1;
  for (const Operand &operand :
       llvm::concat<const Operand>(inReduction.operands, afterReduction.operands))
    if (operand.run && operand.run->axis == axis)
      longest = std::max(longest, operand.run->length);
  return longest;
}

/// Besides the fastest axis, one more is blocked: two sides give all the reuse there is.
void ThreadCost::forEachBlock(function_ref<void(const ThreadPlan &)> visit) const {
  ThreadPlan plan = ThreadPlan::of(loops.nest);
  if (loops.rank == 0)
    return visit(plan);
  auto forEachSide = [&](int64_t axis, int64_t shortest, function_ref<void()> next) {
    for (int64_t side = shortest; side <= 8 && side < 2 * sizes[axis]; side *= 2) {
      plan.block[axis] = side;
      for (plan.runs[axis] = std::min(side, longestRunAlong(axis)); plan.runs[axis] > 0;
           plan.runs[axis] /= 2)
        next();
    }
    plan.block[axis] = plan.runs[axis] = 1;
  };
  for (int64_t fastest : llvm::reverse(llvm::seq(loops.rank))) {
    // Otherwise a warp's addresses, and so its conflicts, would change with the batch.
    auto isContiguous = [&](const Operand &operand) {
      return operand.strideBytes[fastest] == operand.elementBytes;
    };
    if (fastest + 1 < loops.rank && !loops.extents[fastest].isStatic() &&
        llvm::none_of(afterReduction.operands, isContiguous))
      continue;
    plan.fastestAxis = fastest;
    forEachSide(fastest, 1, [&] {
      visit(plan);
      for (int64_t other : llvm::seq(loops.rank))
        if (other != fastest)
          forEachSide(other, 2, [&] { visit(plan); });
    });
  }
}

void ThreadCost::forEachSharing(ThreadPlan plan,
                                function_ref<void(const ThreadPlan &)> visit) const {
  if (!loops.reduction)
    return visit(plan);
  for (int64_t axis : llvm::seq(loops.rank, std::ssize(sizes))) {
    plan.sharedAxis = axis;
    for (plan.sharers = 1; plan.sharers <= kWarpThreads && plan.sharers < 2 * sizes[axis];
         plan.sharers *= 2) {
      int64_t share = llvm::PowerOf2Ceil(llvm::divideCeilSigned(sizes[axis], plan.sharers));
      plan.runs[axis] = std::min(longestRunAlong(axis), share);
      for (plan.unroll = 1; plan.unroll <= std::min(kMaxUnroll, share / plan.runs[axis]);
           plan.unroll *= 2)
        visit(plan);
    }
    plan.runs[axis] = 1;
  }
}

/// The largest tile that still leaves each scheduler a warp.
std::optional<ThreadPlan> ThreadCost::planForTensorCores() const {
  if (!target.getTensorCores() || !matrixFactors(loops) ||
      !loops.reduction->getResult(0).getType().isF32() ||
      loops.nest->getParentOfType<kernel::ScheduleOp>().getResident() ||
      std::min(sizes[0], sizes[1]) < kTensorCoreSide || sizes[2] < kTensorCoreDepth)
    return std::nullopt;
  ThreadPlan plan{.runs = {1, 2, 1},
                  .fastestAxis = 1,
                  .sharers = kWarpThreads,
                  .sharedAxis = 2,
                  .unroll = 2,
                  .usesTensorCores = true};
  for (auto [down, across] : {std::pair(4, 8), {4, 4}, {2, 4}, {2, 2}}) {
    plan.block = {down, across};
    if (warps(plan) >= kSchedulers &&
        demand(plan, afterReduction).registers <= static_cast<double>(target.getRegisters()))
      break;
  }
  return plan;
}

ThreadPlan ThreadCost::best(double cyclesPerInstructionOfCode) const {
  if (std::optional<ThreadPlan> plan = planForTensorCores())
    return *plan;
  double sumRegisters = loops.reduction ? loops.reduction->getResult(0).getType().isF64() + 1 : 0;
  // Addresses and strides along time take more of the registers.
  bool runsAlongTime = llvm::any_of(loops.extents, std::mem_fn(&prim::Extent::isLength));
  double registers = static_cast<double>(target.getRegisters()) * (runsAlongTime ? 0.75 : 1);
  ThreadPlan best = ThreadPlan::of(loops.nest);
  double bestScore = INFINITY;
  auto consider = [&](const ThreadPlan &plan) {
    Demand each = demand(plan, inReduction);
    Demand after = demand(plan, afterReduction);
    double sums = sumRegisters * static_cast<double>(llvm::product_of(plan.block));
    auto copies = static_cast<double>(plan.unroll);
    if (std::max(sums + each.registers * copies, after.registers) > registers)
      return;
    double price = cyclesPerInstructionOfCode * (after.instructions + each.instructions * copies +
                                                 2 * sums * llvm::Log2_64(plan.sharers));
    double score = cycles(plan, bestScore - price) + price;
    if (score < bestScore && bankConflicts(plan) > 1)
      score *= kConflictHandicap;
    if (score < bestScore)
      std::tie(best, bestScore) = std::tie(plan, score);
  };
  forEachBlock([&](const ThreadPlan &blocked) { forEachSharing(blocked, consider); });
  return best;
}

} // namespace smallnn

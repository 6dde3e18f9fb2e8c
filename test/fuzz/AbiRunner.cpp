#include "test/fuzz/Elements.h"
#include "test/fuzz/Runner.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Memory.h"
#include "llvm/Support/Process.h"

#include <condition_variable>
#include <cstring>
#include <mutex>
#include <sys/mman.h>
#include <thread>

namespace smallnn::fuzz {
namespace {

/// Blocks that are full of NaN, and that end where a page begins that may not be touched.
class GuardedMemory {
public:
  void *allocate(size_t bytes) {
    using llvm::sys::Memory;
    const size_t page = llvm::sys::Process::getPageSizeEstimate();
    const size_t usable = llvm::alignTo(bytes, page);
    std::error_code error;
    auto *start = static_cast<char *>(
        blocks
            .emplace_back(Memory::allocateMappedMemory(usable + page, nullptr,
                                                       Memory::MF_READ | Memory::MF_WRITE, error))
            .base());
    if (error || mprotect(start + usable, page, PROT_NONE) != 0)
      llvm::report_fatal_error("cannot map guarded memory");
    std::memset(start, 0xff, usable);
    return start + usable - bytes;
  }

private:
  std::vector<llvm::sys::OwningMemoryBlock> blocks;
};

/// Workers of which only one runs at a time.
class Team {
public:
  Team(int32_t workers, TurnOrder turns)
      : workers(workers), stride(turns == TurnOrder::Ascending ? 1 : workers - 1),
        running(turns == TurnOrder::Ascending ? 0 : workers - 1) {}

  void run(const snn_schedule &schedule, snn_call &call) {
    std::vector<std::jthread> threads;
    threads.reserve(workers);
    for (int32_t worker = 0; worker < workers; ++worker)
      threads.emplace_back([&, worker] {
        awaitTurn(worker);
        schedule.run(&call, worker, workers, barrier, this);
        passTurn();
      });
  }

private:
  static void barrier(void *team, int32_t worker) {
    static_cast<Team *>(team)->passTurn();
    static_cast<Team *>(team)->awaitTurn(worker);
  }

  void awaitTurn(int32_t worker) {
    std::unique_lock lock(mutex);
    turnPassed.wait(lock, [&] { return running == worker; });
  }

  void passTurn() {
    const std::scoped_lock lock(mutex);
    running = (running + stride) % workers;
    turnPassed.notify_all();
  }

  int32_t workers;
  int32_t stride;
  int32_t running;
  std::mutex mutex;
  std::condition_variable turnPassed;
};

class AbiRunner : public Runner {
public:
  AbiRunner(const snn_artifact &artifact, int32_t workers, TurnOrder turns)
      : artifact(artifact), maxWorkers(workers), turns(turns) {}

  std::string name() const override {
    return fmt::format("{} workers in {} turns", maxWorkers,
                       turns == TurnOrder::Ascending ? "ascending" : "descending");
  }

  Result<Slots> run(const Call &call, Slots slots) override {
    GuardedMemory memory;
    std::vector<void *> table;
    for (const snn_slot &slot : runtime::slotsOf(artifact))
      table.push_back(runtime::isUsedBy(slot, call.entry) ? place(slot, call, slots, memory)
                                                          : nullptr);

    const Array order{.integers = call.order()};
    auto *positions = static_cast<int64_t *>(memory.allocate(call.rows * sizeof(int64_t)));
    store(order, SNN_I64, positions);
    snn_call arguments = {.slots = table.data(),
                          .order = call.shuffled ? positions : nullptr,
                          .end = call.rows,
                          .batch_rows = call.batchRows,
                          .data_rows = call.rows,
                          .time = call.time};
    const snn_schedule &schedule = *snn_artifact_schedule(&artifact, call.entry, call.batchRows);
    const int32_t workers = std::min(maxWorkers, schedule.max_workers);
    arguments.workspace = memory.allocate(
        llvm::alignTo(schedule.workspace_bytes(&arguments, workers), SNN_WORKSPACE_ALIGNMENT));
    Team(workers, turns).run(schedule, arguments);
    if (arguments.fault.message)
      return Error{SNN_BAD_DATA, arguments.fault.message};

    for (size_t index = 0; const snn_slot &slot : runtime::slotsOf(artifact))
      if (const void *data = table[index++])
        slots[keyOf(slot)] = load(data, slot.dtype, call.resolve(runtime::Shape(slot)));
    return slots;
  }

private:
  static void *place(const snn_slot &slot, const Call &call, const Slots &slots,
                     GuardedMemory &memory) {
    void *data = memory.allocate(runtime::elementCount(call.resolve(runtime::Shape(slot))) *
                                 runtime::elementBytes(slot.dtype));
    if (slot.role == SNN_ROLE_LOSS_SUM)
      *static_cast<double *>(data) = 0;
    else if (const auto given = slots.find(keyOf(slot)); given != slots.end())
      store(given->second, slot.dtype, data);
    return data;
  }

  const snn_artifact &artifact;
  int32_t maxWorkers;
  TurnOrder turns;
};

} // namespace

std::unique_ptr<Runner> createAbiRunner(const snn_artifact &artifact, int32_t workers,
                                        TurnOrder turns) {
  return std::make_unique<AbiRunner>(artifact, workers, turns);
}

} // namespace smallnn::fuzz

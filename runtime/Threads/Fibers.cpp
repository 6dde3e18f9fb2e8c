#include "runtime/Threads/Fibers.h"

#include "runtime/Support/Error.h"

#include <csignal>
#include <new>

#include <sys/mman.h>
#include <ucontext.h>

namespace smallnn::runtime {
namespace {

constexpr size_t kStackBytes = size_t{2} << 20;
/// A multiple of every page size.
constexpr size_t kGuardBytes = size_t{64} << 10;

/// makecontext passes no pointers, so a new fiber finds its team here.
thread_local Fibers *currentTeam = nullptr;

} // namespace

struct Fibers::Fiber {
  ~Fiber() {
    if (stack != MAP_FAILED)
      munmap(stack, kStackBytes);
  }

  bool prepare() {
    stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, kGuardBytes, PROT_NONE) != 0)
      return false;
    getcontext(&context);
    context.uc_stack = {.ss_sp = stack, .ss_size = kStackBytes};
    // Signals wait for the caller's context, whatever its mask is by then.
    sigfillset(&context.uc_sigmask);
    makecontext(&context, serve, 0);
    return true;
  }

  ucontext_t context{};
  void *stack = MAP_FAILED;
};

Fibers::Fibers() = default;
Fibers::~Fibers() = default;

snn_status Fibers::grow(int32_t workerCount, snn_error *error) {
  for (; size < workerCount; ++size) {
    fibers[size].reset(new (std::nothrow) Fiber);
    // Worker 0 runs on the caller's stack.
    if (!fibers[size] || (size > 0 && !fibers[size]->prepare()))
      return fail(error, SNN_NO_MEMORY, "out of memory for the stack of worker {}", size + 1);
  }
  return SNN_OK;
}

void Fibers::serve() {
  Fibers &team = *currentTeam;
  const int32_t index = team.running;
  for (;;) {
    team.job.run(index, switchToNext, &team);
    switchToNext(&team, index);
  }
}

void Fibers::switchToNext(void *team, int32_t index) {
  Fibers &self = *static_cast<Fibers *>(team);
  self.running = (index + 1) % self.job.workers;
  swapcontext(&self.fibers[index]->context, &self.fibers[self.running]->context);
}

snn_status Fibers::run(const Job &newJob, snn_error *error) {
  if (snn_status status = grow(newJob.workers, error))
    return status;
  job = newJob;
  currentTeam = this;
  job.run(0, switchToNext, this);
  // One more turn takes the others from their last barrier to their end.
  switchToNext(this, 0);
  return SNN_OK;
}

} // namespace smallnn::runtime

#include "test/emulator/Traps.h"

#include <array>
#include <cfenv>
#include <csetjmp>
#include <csignal>
#include <ctime>

#include <unistd.h>

namespace smallnn::emulator {
namespace {

/// A failed alignment check raises SIGILL on x86-64, and SIGTRAP on AArch64.
constexpr std::array kSignals = {SIGSEGV, SIGILL, SIGTRAP, SIGFPE, SIGVTALRM};

/// The driver's lock allows one launch at a time.
struct {
  AddressSpace *memory;
  pid_t thread;
  sigjmp_buf exit;
  int signal;
  void *address;
  bool isProtectionFault;
  alignas(64) std::array<char, 1 << 17> stack;
} trap;

void onSignal(int signal, siginfo_t *info, void *) {
  if (gettid() != trap.thread) {
    // Host code has crashed, and will again when this returns.
    std::signal(signal, SIG_DFL);
    return;
  }
  if (signal == SIGSEGV && trap.memory->open(info->si_addr))
    return;
  trap.signal = signal;
  trap.address = info->si_addr;
  trap.isProtectionFault = info->si_code == SI_KERNEL;
  siglongjmp(trap.exit, 1);
}

Status describeTrap(int milliseconds) {
  if (trap.signal == SIGVTALRM)
    return failure(kLaunchTimeout, "still running after {} ms", milliseconds);
  if (trap.signal == SIGFPE)
    return failure(kLaunchFailed, "integer division by zero");
  if (trap.signal != SIGSEGV)
    return failure(kMisalignedAddress, "misaligned address");
  if (trap.isProtectionFault)
    return failure(kIllegalAddress, "wild or misaligned address");
  return failure(kIllegalAddress, "illegal address {}", trap.address);
}

/// Sends this thread's faults and timeout to `onSignal`, on a stack that a fiber cannot overflow.
class Handlers {
public:
  explicit Handlers(int milliseconds) {
    const stack_t stack = {.ss_sp = trap.stack.data(), .ss_size = trap.stack.size()};
    sigaltstack(&stack, &previousStack);
    struct sigaction action = {};
    action.sa_sigaction = onSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (size_t i = 0; i < kSignals.size(); ++i)
      sigaction(kSignals[i], &action, &previous[i]);

    sigevent event = {.sigev_signo = SIGVTALRM, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = trap.thread;
    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
    const itimerspec limit = {.it_value = {milliseconds / 1000, milliseconds % 1000 * 1'000'000L}};
    timer_settime(timer, 0, &limit, nullptr);
  }

  ~Handlers() {
    timer_delete(timer);
    for (size_t i = 0; i < kSignals.size(); ++i)
      sigaction(kSignals[i], &previous[i], nullptr);
    sigaltstack(&previousStack, nullptr);
  }

private:
  std::array<struct sigaction, kSignals.size()> previous{};
  stack_t previousStack{};
  timer_t timer{};
};

class FlushedDenormals {
public:
  FlushedDenormals() {
    std::fegetenv(&previous);
    std::fenv_t flushing = previous;
#ifdef __x86_64__
    flushing.__mxcsr |= 0x8040; // FTZ and DAZ
#else
    flushing.__fpcr |= 1 << 24; // FZ
#endif
    std::fesetenv(&flushing);
  }

  ~FlushedDenormals() { std::fesetenv(&previous); }

private:
  std::fenv_t previous{};
};

} // namespace

Status runOnDevice(AddressSpace &memory, int milliseconds, const std::function<Status()> &body) {
  trap.memory = &memory;
  trap.thread = gettid();
  const FlushedDenormals denormals;
  const Handlers handlers(milliseconds);
  if (sigsetjmp(trap.exit, 1))
    return describeTrap(milliseconds);
  return body();
}

} // namespace smallnn::emulator

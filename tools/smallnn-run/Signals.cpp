#include "tools/smallnn-run/Signals.h"

#include <csignal>

namespace smallnn::run {
namespace {

volatile std::sig_atomic_t caughtSignal = 0;

sighandler_t defer(int number) {
  const sighandler_t previous = std::signal(number, [](int caught) { caughtSignal = caught; });
  // A shell has its background jobs ignore SIGINT.
  if (previous == SIG_IGN)
    std::signal(number, SIG_IGN);
  return previous;
}

} // namespace

snn_status withDeferredSignals(const std::function<snn_status()> &body) {
  const sighandler_t interrupt = defer(SIGINT);
  const sighandler_t terminate = defer(SIGTERM);
  const snn_status status = body();
  std::signal(SIGINT, interrupt);
  std::signal(SIGTERM, terminate);
  if (status == SNN_OK && caughtSignal != 0)
    std::raise(caughtSignal);
  return status;
}

bool isInterrupted() { return caughtSignal != 0; }

} // namespace smallnn::run

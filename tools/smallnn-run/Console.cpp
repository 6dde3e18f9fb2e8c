#include "tools/smallnn-run/Console.h"

#include <cstdio>

#include <sys/ioctl.h>
#include <unistd.h>

namespace smallnn::run {
namespace {

constexpr const char *kEraseLine = "\r\x1b[K";
constexpr size_t kBarColumns = 24;

} // namespace

void print(const std::string &text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

ProgressBar::ProgressBar() : enabled(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::draw(const std::string &before, double fraction, const std::string &after) {
  if (!enabled)
    return;
  const std::string bar(static_cast<size_t>(fraction * kBarColumns), '#');
  std::string line =
      fmt::format("{}  [{:.<{}}] {:3.0f}%  {}", before, bar, kBarColumns, 100 * fraction, after);
  // A line that wraps cannot be erased.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0)
    line = line.substr(0, window.ws_col - 1);
  std::fputs((kEraseLine + line).c_str(), stderr);
  drawn = true;
}

void ProgressBar::clear() {
  if (drawn)
    std::fputs(kEraseLine, stderr);
  drawn = false;
}

} // namespace smallnn::run

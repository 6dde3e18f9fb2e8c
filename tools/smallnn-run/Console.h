#ifndef SMALLNN_TOOLS_RUN_CONSOLE_H
#define SMALLNN_TOOLS_RUN_CONSOLE_H

#include <fmt/core.h>

#include <string>

namespace smallnn::run {

/// Writes to standard output at once, so that a log is up to date.
void print(const std::string &text);

/// One line on standard error that is drawn again and again, if that is a terminal.
class ProgressBar {
public:
  ProgressBar();
  ~ProgressBar() { clear(); }

  void draw(const std::string &before, double fraction, const std::string &after);
  void clear();

private:
  bool enabled;
  bool drawn = false;
};

} // namespace smallnn::run

#endif

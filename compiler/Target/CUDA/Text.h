#ifndef SMALLNN_COMPILER_TARGET_CUDA_TEXT_H
#define SMALLNN_COMPILER_TARGET_CUDA_TEXT_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <fmt/format.h>

namespace smallnn::cuda {

/// Indented source code.
class Text {
public:
  template <typename... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments &&...arguments) {
    text.append(2 * depth, ' ');
    text += fmt::format(format, std::forward<Arguments>(arguments)...);
    text += '\n';
  }
  void blank() { text += '\n'; }

  /// Writes `header { ... }`.
  void scope(std::string_view header, llvm::function_ref<void()> body, std::string_view end = "}") {
    line("{}{}{{", header, header.empty() || header.ends_with(' ') ? "" : " ");
    ++depth;
    body();
    --depth;
    line("{}", end);
  }

  std::string text;

private:
  size_t depth = 0;
};

} // namespace smallnn::cuda

#endif

#include "runtime/Support/Error.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace smallnn::runtime {

void setMessage(snn_error *error, fmt::string_view format, fmt::format_args args) {
  if (!error)
    return;
  // Formatting elsewhere first also lets the arguments include the old message.
  std::array<char, size_t{8} * SNN_MESSAGE_BYTES> buffer;
  const char *end = fmt::vformat_to_n(buffer.data(), buffer.size(), format, args).out;
  std::string_view text(buffer.data(), end);

  char *out = error->message;
  if (text.size() >= SNN_MESSAGE_BYTES) {
    constexpr std::string_view kGap = " ... ";
    constexpr size_t kKeptBytes = (SNN_MESSAGE_BYTES - 1 - kGap.size()) / 2;
    out = std::ranges::copy(text.substr(0, kKeptBytes), out).out;
    out = std::ranges::copy(kGap, out).out;
    text.remove_prefix(text.size() - kKeptBytes);
  }
  *std::ranges::copy(text, out).out = '\0';
  error->row = -1;
  error->value = 0;
}

snn_status locate(snn_status status, fmt::string_view place, snn_error *error) {
  if (status == SNN_OK || !error)
    return status;
  const int64_t row = error->row;
  const double value = error->value;
  fail(error, status, "{}: {}", place, error->message);
  error->row = row;
  error->value = value;
  return status;
}

} // namespace smallnn::runtime

#ifndef SMALLNN_RUNTIME_AUTO_CHOICE_H
#define SMALLNN_RUNTIME_AUTO_CHOICE_H

#include "runtime/Auto/GpuCode.h"
#include "runtime/Backend.h"

#include <array>

namespace smallnn::runtime {

/// A string that never allocates. What does not fit is lost.
class Text {
public:
  template <typename... Args>
  void add(fmt::format_string<Args...> format, Args &&...args) {
    size = fmt::vformat_to_n(&letters[size], letters.size() - 1 - size, format,
                             fmt::make_format_args(args...))
               .out -
           letters.data();
  }
  [[nodiscard]] const char *get() const { return letters.data(); }

private:
  std::array<char, 3072> letters{};
  size_t size = 0;
};

/// Where the caller's arrays are.
enum class Arrays : uint8_t {
  InputsOnHost,
  /// Bound arrays too, which a GPU would have to copy for each call.
  BoundOnHost,
  OnGpu
};

/// A prepared call, and what may run it.
struct Occasion {
  const snn_artifact &artifact;
  const Slots &slots;
  const snn_model_options &options;
  GpuCode &gpu;
  snn_entry entry;
  const Batching &batching;
  Arrays arrays;
  /// The most threads that are both allowed and of use.
  int32_t threads;
};

/// How long a choice is worth keeping.
enum class Worth : uint8_t {
  /// Making it again is faster than looking it up.
  Evident,
  /// The trial failed, perhaps on the data of this call alone.
  Provisional,
  ThisProcess,
  Lasting
};

struct Choice {
  /// 0 for the GPU.
  int32_t workers = 0;
  Worth worth = Worth::Evident;
  Text explanation;
};

/// Lists the candidates, times those that can win, and explains the result. The host's copies of
/// the slots must be up to date.
snn_status makeChoice(const Occasion &occasion, Choice &choice, snn_error *error);

} // namespace smallnn::runtime

#endif

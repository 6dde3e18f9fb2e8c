#include "runtime/Auto/Choices.h"

#include <bit>
#include <charconv>
#include <new>
#include <string_view>
#include <utility>

namespace smallnn::runtime {
namespace {

/// It changes with the form of a record, or with the way to measure.
constexpr int kRecordVersion = 1;

/// Rounds up by less than a quarter. Schedules change at powers of two, which stay as they are.
uint64_t roundToThreeBits(uint64_t count) {
  const int dropped = std::max(static_cast<int>(std::bit_width(count)) - 3, 0);
  return (((count - 1) >> dropped) + 1) << dropped;
}

} // namespace

Choices::Kind Choices::Kind::of(const Occasion &occasion) {
  const Batching &batching = occasion.batching;
  // Past a few hundred steps, the cost of starting a call no longer counts.
  const double steps = batching.allSteps();
  return {occasion.entry, occasion.arrays, roundToThreeBits(batching.batchRows),
          std::bit_ceil<uint64_t>(batching.extents.time),
          steps <= 1     ? 1U
          : steps <= 16  ? 16U
          : steps <= 256 ? 256U
                         : 4096U};
}

bool Choices::find(const Occasion &occasion) {
  const Kind kind = Kind::of(occasion);
  std::unique_ptr<Node> *link = &first;
  while (*link && (*link)->kind != kind)
    link = &(*link)->next;
  if (!*link)
    return false;
  if (link != &first) {
    std::unique_ptr<Node> found = std::move(*link);
    *link = std::exchange(found->next, nullptr);
    found->next = std::move(first);
    first = std::move(found);
  }
  return true;
}

snn_status Choices::add(const Occasion &occasion, snn_error *error) {
  const Kind kind = Kind::of(occasion);
  Text key;
  key.add(
      "version={} entry={} arrays={} rows={} time={} steps={} threads={} gpu=sm_{}x{} blocks={}",
      kRecordVersion, static_cast<int>(kind.entry), static_cast<int>(kind.arrays), kind.batchRows,
      kind.time, kind.steps, occasion.threads, occasion.gpu.architecture(),
      occasion.gpu.multiprocessors(), occasion.options.blocks);

  // The hooks are promised an error to fill.
  snn_error own;
  error = error ? error : &own;
  std::optional<Choice> choice;
  if (snn_status status = recall(occasion, key.get(), choice, error))
    return status;
  if (!choice) {
    choice = Choice();
    if (snn_status status = makeChoice(occasion, *choice, error))
      return status;
    if (snn_status status = remember(key.get(), *choice, error))
      return status;
  }

  auto *node = new (std::nothrow) Node{kind, *choice};
  if (!node)
    return fail(error, SNN_NO_MEMORY, "out of memory");
  node->view = {choice->workers == 0, choice->workers, node->choice.explanation.get()};
  node->next = std::move(first);
  first.reset(node);
  return SNN_OK;
}

/// A record is the workers on a line, and then the explanation.
snn_status Choices::remember(const char *key, const Choice &choice, snn_error *error) const {
  if (!hooks.remember || choice.worth < Worth::ThisProcess)
    return SNN_OK;
  Text record;
  record.add("{}\n{}", choice.workers, choice.explanation.get());
  return hooks.remember(hooks.context, key, record.get(), choice.worth == Worth::Lasting, error);
}

/// Gives no choice for a record that is damaged, or that cannot be followed.
snn_status Choices::recall(const Occasion &occasion, const char *key, std::optional<Choice> &choice,
                           snn_error *error) const {
  const char *found = nullptr;
  if (hooks.recall && occasion.arrays != Arrays::OnGpu)
    if (snn_status status = hooks.recall(hooks.context, key, &found, error))
      return status;
  const std::string_view record = found ? found : "";
  Choice read{.workers = -1, .worth = Worth::Lasting};
  const char *rest = std::from_chars(record.begin(), record.end(), read.workers).ptr;
  if (read.workers < 0 || read.workers > occasion.threads || *rest != '\n')
    return SNN_OK;
  read.explanation.add("{}  remembered from that measurement\n", rest + 1);
  if (read.workers == 0) {
    const snn_status status = occasion.gpu.compile(error);
    if (status != SNN_OK || occasion.gpu.obstacle())
      return status;
  }
  choice = read;
  return SNN_OK;
}

void Choices::dropLatest() { first = std::exchange(first->next, nullptr); }

const snn_choice *Choices::at(size_t index) const {
  const Node *node = first.get();
  for (; node && index > 0; --index)
    node = node->next.get();
  return node ? &node->view : nullptr;
}

} // namespace smallnn::runtime

#ifndef SMALLNN_TEST_EMULATOR_STREAMS_H
#define SMALLNN_TEST_EMULATOR_STREAMS_H

#include "test/emulator/Status.h"

#include <deque>
#include <functional>
#include <map>

namespace smallnn::emulator {

/// Queued work, which runs as late as it can: when something waits for it. Any handle names a
/// stream, and no stream waits for another unless it is told to.
class Streams {
public:
  using Stream = runtime::cuda::Stream;
  using Work = std::function<Status()>;

  /// The point after a stream's first `count` pieces of work.
  struct Mark {
    Stream stream = nullptr;
    size_t count = 0;
  };

  void enqueue(Stream stream, Work work) { queues[stream].pending.push_back(std::move(work)); }

  Mark end(Stream stream) { return {stream, queues[stream].begun + queues[stream].pending.size()}; }

  Status runUntil(Mark mark) {
    Queue &queue = queues[mark.stream];
    while (queue.begun < mark.count) {
      const Work work = std::move(queue.pending.front());
      queue.pending.pop_front();
      ++queue.begun;
      if (Status status = work())
        return status;
    }
    return {};
  }

  Status runAll() {
    for (const auto &[stream, queue] : queues)
      if (Status status = runUntil(end(stream)))
        return status;
    return {};
  }

  void discardAll() {
    for (auto &[stream, queue] : queues)
      queue = {.begun = end(stream).count};
  }

private:
  struct Queue {
    std::deque<Work> pending;
    size_t begun = 0;
  };

  std::map<Stream, Queue> queues;
};

} // namespace smallnn::emulator

#endif

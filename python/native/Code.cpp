#include "python/native/Code.h"

#include "python/native/AutoHooks.h"

#include <algorithm>

#include <pthread.h>

namespace smallnn::python {

/// How many forks lie between the process that first asked and this one.
static int generation() {
  static int forks = (pthread_atfork(nullptr, nullptr, [] { ++forks; }), 0);
  return forks;
}

Code::Code(const nb::bytes &image, int32_t threads)
    : model(must(Model::loadBytes({static_cast<const std::byte *>(image.data()), image.size()},
                                  {.threads = threads}))),
      slots(model.slots()), holdings(slots.size()) {}

Code::Code(const Code &original, int32_t threads)
    : model(must(original.model.spawn({.threads = threads}))), slots(model.slots()),
      holdings(slots.size()) {}

bool Code::lockAtOnce() {
  if (caller == std::this_thread::get_id())
    refuse("a compiled function was called while it was running");
  const bool wasFree = mutex.try_lock();
  if (!wasFree) {
    if (callerGeneration != generation())
      refuse("this process was forked while another thread ran the compiled function, so its "
             "weights may be half updated; fork between steps");
    const nb::gil_scoped_release released;
    mutex.lock();
  }
  caller = std::this_thread::get_id();
  callerGeneration = generation();
  return wasFree;
}

void Code::unlock() {
  caller = {};
  mutex.unlock();
}

const snn_slot *Code::slot(nb::handle index) const {
  return index.is_none() ? nullptr : &slots[nb::cast<size_t>(index)];
}

nb::list Code::describeSlots() const {
  nb::list described;
  for (const snn_slot &slot : slots)
    described.append(nb::make_tuple(slot.role, slot.name, slot.entries));
  return described;
}

void Code::makeAuto(nb::handle hooks) {
  const snn_auto_hooks forwarded = forwardTo(hooks);
  Result<> made = model.makeAuto(forwarded);
  if (!made)
    forwarded.release(forwarded.context);
  must(std::move(made));
}

nb::list Code::describeChoices() {
  lockAtOnce();
  const std::scoped_lock lock(std::adopt_lock, *this);
  nb::list described;
  for (size_t i = 0; const snn_choice *choice = model.choice(i); ++i)
    described.append(nb::make_tuple(choice->on_gpu, nb::bytes(choice->explanation)));
  return described;
}

void Code::lend(const snn_slot &slot, nb::handle tensor, const View &view) {
  Held &now = held(slot);
  if (now.data == view.data)
    return;
  nb::object owner = tensor.attr("detach")();
  must(model.bind(static_cast<snn_role>(slot.role), describe(slot, view.data, view.shape)));
  now = {view.data, std::move(owner)};
}

void Code::set(const snn_slot &slot, double value) {
  if (held(slot).value == value)
    return;
  if (slot.role == SNN_ROLE_HYPERPARAMETER) {
    must(model.setHyperparameter(slot.name, value));
  } else {
    const auto count = static_cast<int64_t>(value);
    must(model.set(SNN_ROLE_STATE, tensor(slot.name, &count)));
  }
  assume(slot, value);
}

snn_tensor describe(const snn_slot &slot, const void *data, std::span<const int64_t> extents) {
  snn_tensor tensor{slot.name, data, static_cast<snn_dtype>(slot.dtype),
                    static_cast<int32_t>(extents.size())};
  // The runtime refuses a higher rank.
  std::copy_n(extents.begin(), std::min<size_t>(extents.size(), SNN_MAX_RANK), tensor.shape);
  return tensor;
}

} // namespace smallnn::python

// Reading a plan, and checking a call against it. Run.cpp makes the call.
#include "python/native/Variant.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace smallnn::python {
namespace {

template <typename T>
T field(nb::handle record, const char *name) {
  return nb::cast<T>(record.attr(name));
}

} // namespace

Variant::Variant(nb::handle plan, Arguments &recorded)
    : plan(nb::borrow(plan)), code(field<Code &>(plan, "code")),
      entry(static_cast<snn_entry>(field<int>(plan, "entry"))),
      gpu(field<std::optional<int32_t>>(plan, "gpu")), guards(plan.attr("guards")),
      structure(recorded.structure().begin(), recorded.structure().end()),
      finish(field<nb::handle>(plan, "finish")), returnsTuple(field<bool>(plan, "returns_tuple")),
      isRandom(field<bool>(plan, "is_random")), isLoopable(field<bool>(plan, "is_loopable")) {
  const auto slotOf = [&](nb::handle part) { return code.slot(part.attr("slot")); };
  for (const auto [leaf, value] : field<nb::dict>(plan, "constants"))
    constants.emplace_back(nb::cast<size_t>(leaf), value);
  for (const nb::handle input : plan.attr("inputs")) {
    const auto leaf = field<size_t>(input, "leaf");
    const nb::handle tensor = recorded.asTensor(leaf).tensor;
    inputs.push_back({leaf, slotOf(input), TensorKind(tensor), field<nb::handle>(input, "admits"),
                      field<bool>(input, "is_written")});
  }
  for (const nb::handle live : plan.attr("lives")) {
    const auto tensor = field<nb::handle>(live, "tensor");
    const auto places = field<std::vector<nb::handle>>(live, "places");
    const snn_slot *slot = slotOf(live);
    if (slot && slot->role == SNN_ROLE_STATE) {
      states.push_back({slot, StateTensor(tensor)});
      continue;
    }
    lives.push_back({slot, tensor, std::vector<Place>(places.begin(), places.end()),
                     TensorKind(tensor), field<bool>(live, "is_pinned"),
                     field<bool>(live, "is_trained"), field<bool>(live, "is_written")});
  }
  for (const nb::handle number : plan.attr("numbers")) {
    const auto place = field<nb::handle>(number, "place");
    numbers.push_back(
        {slotOf(number), place.is_none() ? std::optional<Place>() : std::optional<Place>(place),
         field<std::optional<size_t>>(number, "item"), field<std::optional<size_t>>(number, "leaf"),
         field<nb::handle>(number, "value")});
  }
  for (const nb::handle counter : plan.attr("counters")) {
    const auto tensors = field<std::vector<nb::handle>>(counter, "tensors");
    counters.push_back({slotOf(counter), std::vector<StateTensor>(tensors.begin(), tensors.end()),
                        field<std::optional<double>>(counter, "start")});
  }
  for (const nb::handle output : plan.attr("outputs"))
    outputs.push_back({slotOf(output), field<std::vector<int64_t>>(output, "shape"),
                       TensorKind(output.attr("like"))});
}

bool Variant::accepts(Arguments &arguments, int64_t rows) const {
  const auto isAlike = [&](const Input &input) {
    const Arguments::Leaf &leaf = arguments.asTensor(input.leaf);
    return leaf.view && input.kind.describes(leaf.tensor, *leaf.view, rows) &&
           (input.admits.is_none() || input.admits(leaf.tensor).is(Py_True));
  };
  const auto isSame = [&](const auto &constant) {
    return isSameValue(arguments[constant.first], constant.second);
  };
  return std::ranges::equal(arguments.structure(), structure) &&
         std::ranges::all_of(inputs, isAlike) && std::ranges::all_of(constants, isSame);
}

bool Variant::readLive(const Live &live, Reading &reading) const {
  nb::object tensor = live.places.empty() ? nb::borrow(live.recorded) : live.places.front().get();
  for (size_t i = 1; i < live.places.size(); ++i)
    if (!live.places[i].get().is(tensor))
      return false;
  if (live.isPinned ? !tensor.is(live.recorded) : !tensor.type().is(live.recorded.type()))
    return false;
  const std::optional<View> view = viewOf(tensor);
  if (!view || !live.kind.describes(tensor, *view) || (live.isTrained && hasGradientHooks(tensor)))
    return false;
  reading.tensors.push_back({std::move(tensor), *view});
  return true;
}

bool Variant::readNumber(const Number &number, const Arguments &arguments, Reading &reading) const {
  nb::object value = number.place
                         ? number.place->get()
                         : nb::borrow(number.leaf ? arguments[*number.leaf] : number.recorded);
  if (!value.type().is(number.recorded.type()))
    return false;
  if (number.item)
    value = nb::object(value[*number.item]);
  reading.numbers.push_back(PyFloat_AsDouble(value.ptr()));
  if (reading.numbers.back() == -1 && PyErr_Occurred())
    nb::raise_python_error();
  return true;
}

bool Variant::readCounter(const Counter &counter, Reading &reading) const {
  std::optional<double> common;
  for (const StateTensor &tensor : counter.tensors) {
    if (tensor.hasMoved())
      return false;
    const View &view = tensor.view();
    const double count = view.isPlain(SNN_F32) ? *reinterpret_cast<float *>(view.data)
                                               : *reinterpret_cast<double *>(view.data);
    if (common.value_or(count) != count)
      return false;
    common = count;
  }
  reading.numbers.push_back(
      common.value_or(counter.start ? *counter.start + static_cast<double>(stepsDone) : 0));
  return true;
}

bool Variant::standsFor(const Reading &own, const Variant &other, const Reading &its) const {
  const auto isSameTensor = [](const Sight &a, const Sight &b) {
    return Range(a.view) == Range(b.view);
  };
  return &code == &other.code && std::ranges::equal(own.tensors, its.tensors, isSameTensor) &&
         std::equal(own.numbers.begin(), own.numbers.begin() + std::ssize(numbers),
                    its.numbers.begin());
}

bool Variant::check(const Arguments &arguments, Reading &reading) const {
  if (!guards.hold() || std::ranges::any_of(states, &StateTensor::hasMoved, &State::tensor))
    return false;
  reading.tensors.clear();
  reading.numbers.clear();
  reading.tensors.reserve(lives.size());
  reading.numbers.reserve(numbers.size() + counters.size());
  return std::ranges::all_of(lives, [&](auto &live) { return readLive(live, reading); }) &&
         std::ranges::all_of(
             numbers, [&](auto &number) { return readNumber(number, arguments, reading); }) &&
         std::ranges::all_of(counters,
                             [&](auto &counter) { return readCounter(counter, reading); });
}

} // namespace smallnn::python

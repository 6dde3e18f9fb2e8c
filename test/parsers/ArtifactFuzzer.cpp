// A compiled model. The input is checked as a shared object's bytes, which are never loaded; and a
// descriptor is drawn from it, whose schedules run only the code in this file.
#include "runtime/ArtifactChecks.h"
#include "runtime/Support/Tensor.h"
#include "smallnn/smallnn.hpp"
#include "test/parsers/Fuzzer.h"

#include <fuzzer/FuzzedDataProvider.h>

#include <array>
#include <bit>
#include <vector>

using namespace smallnn;

/// What descriptor.so exports once it is loaded.
extern "C" SNN_API snn_artifact drawnArtifact;
snn_artifact drawnArtifact;

namespace {

/// Larger arrays are left to the runtime to refuse, if it can, and otherwise not touched.
constexpr size_t kSmallBytes = 4096;

int64_t workspaceBytes = 0;

void countSteps(snn_call *call, int32_t worker, int32_t, snn_barrier *, void *) {
  if (worker == 0)
    call->steps_done = (call->end - call->first - 1) / call->batch_rows + 1;
}

/// Draws mostly what a compiler might write, and now and then any bits.
class Drawer {
public:
  Drawer(const uint8_t *data, size_t size) : input(data, size) {}

  snn_artifact artifact() {
    slots.resize(input.ConsumeIntegralInRange(0, 8));
    std::ranges::generate(slots, [&] { return slot(); });
    schedules.resize(input.ConsumeIntegralInRange(0, 6));
    std::ranges::generate(schedules, [&] { return schedule(); });
    // No check can tell that a count passes the end of its table.
    return {.abi_version = number<int32_t>(SNN_ABI_VERSION, SNN_ABI_VERSION),
            .isa = number<int32_t>(SNN_ISA_X86_64, SNN_ISA_CUDA),
            .slot_count = std::min<int32_t>(number<int32_t>(8, 8), slots.size()),
            .schedule_count = std::min<int32_t>(number<int32_t>(6, 6), schedules.size()),
            .slots = orNull(slots.data()),
            .schedules = orNull(schedules.data()),
            .name = orNull("model"),
            .source = orNull("")};
  }

  template <typename Number>
  Number number(int low, int high) {
    if (!isOdd())
      return static_cast<Number>(input.ConsumeIntegralInRange(low, high));
    if constexpr (std::is_integral_v<Number>)
      return input.ConsumeIntegral<Number>();
    else
      return std::bit_cast<Number>(input.ConsumeIntegral<uint64_t>());
  }

private:
  bool isOdd() { return input.ConsumeIntegral<uint8_t>() > 250; }

  template <typename T>
  T *orNull(T *pointer) {
    return isOdd() ? nullptr : pointer;
  }

  snn_slot slot() {
    snn_slot drawn{orNull(input.PickValueInArray({"x", "y", "lr", "", "__metadata__", "\xff"})),
                   number<int32_t>(SNN_ROLE_INPUT, SNN_ROLE_LOSS_SUM),
                   number<int32_t>(SNN_F32, SNN_BOOL), number<uint32_t>(0, 63),
                   number<int32_t>(0, 3)};
    for (int64_t &extent : std::span(drawn.shape, std::clamp<int>(drawn.rank, 0, SNN_MAX_RANK)))
      extent = number<int64_t>(SNN_TIME, 5);
    return drawn;
  }

  snn_schedule schedule() {
    return {number<int32_t>(SNN_ENTRY_INITIALIZE, SNN_ENTRY_ENSEMBLE),
            number<int32_t>(1, 3),
            number<int64_t>(1, 16),
            number<int64_t>(0, 4),
            number<double>(0, 100),
            number<double>(0, 100),
            number<double>(0, 100),
            orNull(+[](const snn_call *, int32_t) { return workspaceBytes; }),
            orNull(countSteps)};
  }

  FuzzedDataProvider input;
  std::vector<snn_slot> slots;
  std::vector<snn_schedule> schedules;
};

bool isSmall(const snn_tensor &tensor) {
  return runtime::checkedBytes(tensor, runtime::elementBytes(tensor.dtype)).value_or(SIZE_MAX) <=
         kSmallBytes;
}

/// Any call may fail; none may crash or hang.
void callEverything(Model &model) {
  alignas(double) static constexpr std::array<std::byte, kSmallBytes> kZeros{};
  std::vector<snn_tensor> inputs;
  std::vector<std::pair<snn_role, snn_tensor>> others;
  for (const snn_slot &slot : model.slots()) {
    snn_tensor tensor{slot.name, kZeros.data(), static_cast<snn_dtype>(slot.dtype), slot.rank};
    std::ranges::transform(runtime::Shape(slot), tensor.shape,
                           [](int64_t extent) { return extent < 0 ? 7 : extent; });
    if (slot.role != SNN_ROLE_OUTPUT && !isSmall(tensor))
      return;
    if (slot.role == SNN_ROLE_INPUT)
      inputs.push_back(tensor);
    else
      others.emplace_back(static_cast<snn_role>(slot.role), tensor);
  }
  require(std::cmp_less(model.runInfo().schedule, model.describe().schedule_count) &&
              model.runInfo().schedule >= 0,
          "the run's schedule is one of the model's");
  std::ignore = model.step(inputs);
  std::ignore = model.gradients(inputs);
  std::ignore = model.evaluate(inputs, 3);
  std::ignore = model.predict(inputs, 3);
  std::ignore = model.fit(inputs, {.epochs = 2, .batch_rows = 3, .shuffle = true});
  if (Result<Model> sibling = model.spawn()) {
    std::array members = {snn_member{model.handle(), inputs.data(), inputs.size()},
                          snn_member{sibling->handle(), inputs.data(), inputs.size()}};
    std::ignore = fitEnsemble(members, {.epochs = 2, .batch_rows = 3, .threads = 1});
  }
  for (const auto &[role, tensor] : others) {
    std::ignore = model.get(role, tensor.name);
    std::ignore = model.set(role, tensor);
  }
  std::ignore = model.hyperparameter("lr");
  // It builds the whole file before it finds that the path is empty.
  std::ignore = model.save("");
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  snn_error error;
  runtime::checkElf(std::as_bytes(std::span(data, size)), &error);

  Drawer drawer(data, size);
  drawnArtifact = drawer.artifact();
  workspaceBytes = drawer.number<int64_t>(0, 200);
  // Loading is the slow part.
  if (runtime::checkDescriptor(drawnArtifact, &error) == SNN_OK)
    if (Result<Model> model = Model::load(DESCRIPTOR_MODULE, {.threads = 2}))
      callEverything(*model);
  return 0;
}

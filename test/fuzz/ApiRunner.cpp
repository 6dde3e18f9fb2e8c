#include "test/fuzz/Elements.h"
#include "test/fuzz/Runner.h"

namespace smallnn::fuzz {
namespace {

class ApiRunner : public Runner {
public:
  ApiRunner(Model &model, std::string name, size_t others)
      : model(model), title(std::move(name)), others(others) {}

  std::string name() const override { return title; }

  bool accepts(const Call &call) const override {
    if (others > 0 &&
        (call.entry != SNN_ENTRY_TRAIN ||
         !snn_artifact_schedule(&model.describe(), SNN_ENTRY_ENSEMBLE, call.batchRows)))
      return false;
    // A CUDA kernel shuffles in an order of its own.
    return !call.shuffled || (call.entry == SNN_ENTRY_TRAIN && !model.describe().cuda);
  }

  Result<Slots> run(const Call &call, Slots slots) override {
    if (const Result<> done = model.initialize(kModelSeed); !done)
      return done.error();
    storage.clear();
    std::vector<snn_tensor> inputs;
    for (const snn_slot &slot : model.slots()) {
      const auto given = slots.find(keyOf(slot));
      if (given == slots.end() || slot.role == SNN_ROLE_SEED)
        continue;
      const snn_tensor tensor = convert(slot, given->second);
      if (slot.role == SNN_ROLE_INPUT)
        inputs.push_back(tensor);
      else if (const Result<> done = model.set(given->first.first, tensor); !done)
        return done.error();
    }

    Result<double> loss = runEntry(call, inputs);
    if (!loss)
      return loss.error();

    for (const snn_slot &slot : model.slots()) {
      if (slot.role == SNN_ROLE_INPUT || !runtime::isUsedBy(slot, call.entry))
        continue;
      if (slot.role == SNN_ROLE_LOSS_SUM) {
        slots[keyOf(slot)].reals = {*loss * static_cast<double>(call.rows)};
        continue;
      }
      Result<snn_tensor> tensor = model.get(keyOf(slot).first, slot.name);
      if (!tensor)
        return tensor.error();
      slots[keyOf(slot)] = load(tensor->data, slot.dtype, *tensor);
    }
    return slots;
  }

private:
  snn_tensor convert(const snn_slot &slot, const Array &array) {
    void *data = storage.emplace_back(runtime::elementCount(array.shape)).data();
    store(array, slot.dtype, data);
    snn_tensor tensor{slot.name, data, static_cast<snn_dtype>(slot.dtype), slot.rank};
    std::ranges::copy(array.shape, tensor.shape);
    return tensor;
  }

  Result<> fitAmongOthers(const Call &call, Tensors inputs, double &loss) {
    std::vector<Model> neighbours;
    std::vector<snn_member> members;
    for (size_t seed = 0; seed < others; ++seed) {
      Result<Model> other = model.spawn({.seed = seed});
      if (!other)
        return other.error();
      members.push_back({other->handle(), inputs.data(), inputs.size()});
      neighbours.push_back(*std::move(other));
    }
    members.insert(members.begin() + (call.rows % std::ssize(members)),
                   {model.handle(), inputs.data(), inputs.size(), &loss});
    return fitEnsemble(
        members,
        {.epochs = 1, .batch_rows = call.batchRows, .shuffle = call.shuffled, .threads = 1});
  }

  /// Gives the mean loss, or zero if the entry has none.
  Result<double> runEntry(const Call &call, Tensors inputs) {
    double loss = 0;
    auto lossIf = [&](const Result<> &done) { return done ? Result<double>(loss) : done.error(); };
    switch (call.entry) {
    case SNN_ENTRY_INITIALIZE:
      return loss;
    case SNN_ENTRY_TRAIN:
    case SNN_ENTRY_ENSEMBLE:
      if (others > 0)
        return lossIf(fitAmongOthers(call, inputs, loss));
      return lossIf(model.fit(inputs, {.epochs = 1,
                                       .batch_rows = call.batchRows,
                                       .shuffle = call.shuffled,
                                       .epoch_losses = &loss}));
    case SNN_ENTRY_GRADIENTS:
      return model.gradients(inputs);
    case SNN_ENTRY_EVALUATE:
      return model.evaluate(inputs, call.batchRows);
    case SNN_ENTRY_PREDICT:
      return lossIf(model.predict(inputs, call.batchRows));
    }
  }

  Model &model;
  std::string title;
  size_t others;
  /// Eight bytes hold an element of any type.
  std::vector<std::vector<int64_t>> storage;
};

} // namespace

std::unique_ptr<Runner> createApiRunner(Model &model, std::string name, size_t others) {
  return std::make_unique<ApiRunner>(model, std::move(name), others);
}

} // namespace smallnn::fuzz

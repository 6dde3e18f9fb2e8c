#include "runtime/Checkpoint/Checkpoint.h"

#include "runtime/Checkpoint/Safetensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <new>

namespace smallnn::runtime {
namespace {

constexpr int kVersion = 1;
constexpr const char *kVersionKey = "smallnn.version";

/// A tensor of the file, and where its values are in memory.
struct Item {
  std::string key;
  snn_tensor tensor;
  /// Null for a part of the progress.
  const snn_slot *slot;
};

std::string keyOf(const snn_slot &slot) {
  if (slot.role == SNN_ROLE_PARAMETER)
    return slot.name;
  return fmt::format("{}{}/{}", kPrefix, slot.role == SNN_ROLE_STATE ? "state" : "hyperparameter",
                     slot.name);
}

std::vector<Item> listItems(snn_contents contents, const snn_artifact &artifact, const Slots &slots,
                            const snn_progress &progress) {
  std::vector<Item> items;
  for (const snn_slot &slot : slotsOf(artifact))
    if (isSaved(slot, contents))
      items.push_back({keyOf(slot), slots.view(slot), &slot});
  if (contents == SNN_WEIGHTS)
    return items;
  for (const snn_tensor &field :
       {snn_tensor{"seed", &progress.seed, SNN_I64}, snn_tensor{"steps", &progress.steps, SNN_I64},
        snn_tensor{"epochs", &progress.epochs, SNN_I64},
        snn_tensor{"rows_done", &progress.rows_done, SNN_I64},
        snn_tensor{"rows", &progress.rows, SNN_I64},
        snn_tensor{"loss_sum", &progress.loss_sum, SNN_F64}})
    items.push_back({fmt::format("{}progress/{}", kPrefix, field.name), field, nullptr});
  return items;
}

snn_status save(const char *path, snn_contents contents, const snn_artifact &artifact,
                const Slots &slots, const snn_progress &progress, snn_error *error) {
  Safetensors file;
  // Loaders of PyTorch weights look for this.
  file.metadata["format"] = "pt";
  if (contents != SNN_WEIGHTS)
    file.metadata[kVersionKey] = std::to_string(kVersion);
  for (const Item &item : listItems(contents, artifact, slots, progress)) {
    // A model that has diverged must not replace a good file with one that does not load.
    if (item.slot)
      if (snn_status status = slots.checkValues(*item.slot, item.tensor, error))
        return locate(status, "not saved", error);
    if (!file.tensors.emplace(item.key, toStored(item.tensor)).second)
      return fail(error, SNN_BAD_ARGUMENT, "checkpoints reserve the name '{}'", item.key);
  }
  return writeSafetensors(path, file, error);
}

snn_status checkVersion(const Safetensors &file, snn_contents contents, snn_error *error) {
  const auto found = file.metadata.find(kVersionKey);
  if (found == file.metadata.end())
    return contents == SNN_WEIGHTS
               ? SNN_OK
               : fail(error, SNN_BAD_FILE,
                      "holds weights alone, so training cannot resume from it; load it as weights");
  const std::string &text = found->second;
  int version = 0;
  const char *end = std::to_address(text.end());
  if (std::from_chars(text.data(), end, version).ptr != end || version < 1)
    return fail(error, SNN_BAD_FILE, "its format version is '{}', not a positive number", text);
  if (version > kVersion)
    return fail(error, SNN_BAD_VERSION,
                "has format version {}, but this release reads up to {}; upgrade smallnn", version,
                kVersion);
  return SNN_OK;
}

/// Moves `item`'s tensor out of `file`, and converts it into `values`.
snn_status takeItem(Safetensors &file, const Item &item, const Slots &slots,
                    Buffer<std::byte> &values, snn_error *error) {
  const auto node = file.tensors.extract(item.key);
  if (node.empty())
    return fail(error, SNN_BAD_FILE, "has no tensor '{}', which the model needs", item.key);
  const Safetensors::Tensor &stored = node.mapped();
  snn_tensor staged = item.tensor;
  if (snn_status status = values.resize(tensorBytes(staged), error))
    return status;
  staged.data = values.data();
  if (!std::ranges::equal(stored.shape, Shape(staged)) ||
      !fromStored(stored, staged.dtype, values.data()))
    return fail(error, SNN_BAD_FILE, "tensor '{}' is {}{}, but the model takes {}{}", item.key,
                stored.dtype, Shape(stored.shape), toStored(staged).dtype, Shape(staged));
  return item.slot && slots.checkValues(*item.slot, staged, error) != SNN_OK ? SNN_BAD_FILE
                                                                             : SNN_OK;
}

snn_status restore(const char *path, snn_contents contents, const snn_artifact &artifact,
                   Slots &slots, snn_progress &progress, snn_error *error) {
  Safetensors file;
  if (snn_status status = readSafetensors(path, file, error))
    return status;
  if (snn_status status = checkVersion(file, contents, error))
    return status;

  snn_progress restored = progress;
  const std::vector<Item> items = listItems(contents, artifact, slots, restored);
  std::vector<Buffer<std::byte>> staged(items.size());
  for (size_t i = 0; i < items.size(); ++i)
    if (snn_status status = takeItem(file, items[i], slots, staged[i], error))
      return status;
  for (const auto &[key, tensor] : file.tensors)
    if (contents != SNN_WEIGHTS || !key.starts_with(kPrefix))
      return fail(error, SNN_BAD_FILE, "has a tensor '{}', which the model does not", key);

  const auto commit = [&](bool slotItems) {
    for (size_t i = 0; i < items.size(); ++i)
      if ((items[i].slot != nullptr) == slotItems)
        std::ranges::copy(staged[i],
                          static_cast<std::byte *>(const_cast<void *>(items[i].tensor.data)));
  };
  commit(/*slotItems=*/false);
  if (checkProgress(restored, error) != SNN_OK)
    return SNN_BAD_FILE;
  commit(/*slotItems=*/true);
  progress = restored;
  return SNN_OK;
}

/// JSON and the standard containers report a failed allocation by throwing. It stops here.
template <typename Body>
snn_status catchNoMemory(snn_error *error, Body body) {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    return fail(error, SNN_NO_MEMORY, "out of memory");
  }
}

} // namespace

snn_status checkProgress(const snn_progress &progress, snn_error *error) {
  // Far enough from overflow that no training can close the gap.
  constexpr int64_t kMaxCount = INT64_MAX / 2;
  const auto isCount = [](int64_t value) { return value >= 0 && value <= kMaxCount; };
  if (isCount(progress.steps) && isCount(progress.epochs) && isCount(progress.rows_done) &&
      isCount(progress.rows) && progress.rows_done < std::max<int64_t>(progress.rows, 1))
    return SNN_OK;
  return fail(error, SNN_BAD_ARGUMENT,
              "its progress is impossible: {} steps, {} epochs, row {} of {}", progress.steps,
              progress.epochs, progress.rows_done, progress.rows);
}

snn_status saveCheckpoint(const char *path, snn_contents contents, const snn_artifact &artifact,
                          const Slots &slots, const snn_progress &progress, snn_error *error) {
  return catchNoMemory(error,
                       [&] { return save(path, contents, artifact, slots, progress, error); });
}

snn_status restoreCheckpoint(const char *path, snn_contents contents, const snn_artifact &artifact,
                             Slots &slots, snn_progress &progress, snn_error *error) {
  return catchNoMemory(error,
                       [&] { return restore(path, contents, artifact, slots, progress, error); });
}

} // namespace smallnn::runtime

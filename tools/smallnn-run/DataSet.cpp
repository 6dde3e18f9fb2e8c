#include "tools/smallnn-run/DataSet.h"

#include "runtime/Support/Tensor.h"
#include "tools/smallnn-run/Convert.h"

#include <algorithm>
#include <cstring>
#include <random>

namespace smallnn::run {
namespace {

using namespace runtime;

bool isChosenAtRunTime(int64_t extent) { return extent == SNN_ROWS || extent == SNN_TIME; }

/// Whether two shapes differ only by axes of 1, or one is the other flattened.
bool holdSameElements(Shape first, Shape second) {
  std::vector<int64_t> a(first.begin(), first.end());
  std::vector<int64_t> b(second.begin(), second.end());
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b || ((a.size() == 1 || b.size() == 1) && elementCount(a) == elementCount(b));
}

/// The shape under which `slot` takes an array of shape `given`, if it does.
std::optional<std::vector<int64_t>> adaptShape(const snn_slot &slot, Shape given) {
  const Shape wanted(slot);
  const auto fits = [](int64_t want, int64_t have) {
    return isChosenAtRunTime(want) || want == have;
  };
  if (std::ranges::equal(wanted, given, fits))
    return std::vector(given.begin(), given.end());

  // Leading run-time extents stay, and what follows them may be reshaped.
  const size_t kept = std::ranges::find_if_not(wanted, isChosenAtRunTime) - wanted.begin();
  const Shape rest = wanted.subspan(kept);
  if (given.size() < kept || std::ranges::any_of(rest, isChosenAtRunTime) ||
      !holdSameElements(rest, given.subspan(kept)))
    return std::nullopt;
  std::vector shape(wanted.begin(), wanted.end());
  std::ranges::copy(given.first(kept), shape.begin());
  return shape;
}

bool rowHolds(const snn_slot &slot, const snn_tensor &tensor, size_t row, double value) {
  const RowLayout layout = rowLayout(slot, tensor);
  for (size_t outer = 0; outer < layout.outer && row < layout.rows; ++outer)
    for (size_t inner = 0; inner < layout.inner; ++inner)
      if (elementAt(tensor, (outer * layout.rows + row) * layout.inner + inner) == value)
        return true;
  return false;
}

template <typename Element, typename Distribution>
void fillRandomly(const Buffer<std::byte> &storage, Distribution distribution,
                  std::mt19937_64 &random) {
  std::generate_n(reinterpret_cast<Element *>(storage.data()), storage.size() / sizeof(Element),
                  [&] { return distribution(random); });
}

} // namespace

snn_status DataSet::add(const snn_slot &slot, const std::string &path,
                        std::span<const int64_t> shape, snn_error *error) {
  Buffer<std::byte> storage;
  const std::optional<size_t> bytes = checkedBytes(shape, elementBytes(slot.dtype));
  if (!bytes)
    return fail(error, SNN_NO_MEMORY, "input '{}' is too large: {}", slot.name, Shape(shape));
  if (snn_status status = storage.resize(*bytes, error))
    return status;
  tensors.push_back({slot.name, storage.data(), static_cast<snn_dtype>(slot.dtype), slot.rank});
  std::ranges::copy(shape, tensors.back().shape);
  origins.push_back({&slot, path, std::move(storage)});
  return SNN_OK;
}

snn_status DataSet::checkExtents(const snn_slot &slot, std::span<const int64_t> shape,
                                 snn_error *error) const {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!isChosenAtRunTime(slot.shape[axis]))
      continue;
    const char *unit = slot.shape[axis] == SNN_ROWS ? "rows" : "time steps";
    if (shape[axis] == 0)
      return fail(error, SNN_BAD_FILE, "has 0 {}; it needs at least 1", unit);
    for (size_t i = 0; i < size(); ++i)
      for (int32_t other = 0; other < tensors[i].rank; ++other)
        if (origins[i].slot->shape[other] == slot.shape[axis] &&
            tensors[i].shape[other] != shape[axis])
          return fail(error, SNN_BAD_FILE, "has {} {}, but {} has {}", shape[axis], unit,
                      origins[i].path, tensors[i].shape[other]);
  }
  return SNN_OK;
}

snn_status DataSet::readInput(const snn_slot &slot, const std::string &path, snn_error *error) {
  File file;
  NpyHeader header;
  if (snn_status status = openNpy(path.c_str(), file, header, error))
    return status;
  const std::optional<std::vector<int64_t>> shape = adaptShape(slot, header.shape);
  if (!shape)
    return fail(error, SNN_BAD_FILE, "has shape {}, but input '{}' takes {}", Shape(header.shape),
                slot.name, Shape(slot));
  if (snn_status status = checkExtents(slot, *shape, error))
    return status;
  if (snn_status status = add(slot, path, *shape, error))
    return status;
  return readElements(file, header, tensors.back().dtype, origins.back().storage.data(), error);
}

snn_status DataSet::read(const snn_artifact &artifact, const Files &files, snn_error *error) {
  for (const auto &[name, path] : files) {
    const snn_slot *slot = nullptr;
    if (snn_status status = findSlot(artifact, SNN_ROLE_INPUT, name.c_str(), slot, error))
      return locate(status, option, error);
    if (snn_status status = readInput(*slot, path, error))
      return locate(status, path, error);
  }
  return SNN_OK;
}

snn_status DataSet::generate(const snn_artifact &artifact, int64_t rows, uint64_t seed,
                             snn_error *error) {
  constexpr int64_t kTimeSteps = 3;
  std::mt19937_64 random(seed);
  for (const snn_slot &slot : slotsOf(artifact)) {
    if (slot.role != SNN_ROLE_INPUT)
      continue;
    std::vector shape(slot.shape, slot.shape + slot.rank);
    std::ranges::replace(shape, int64_t{SNN_ROWS}, rows);
    std::ranges::replace(shape, int64_t{SNN_TIME}, kTimeSteps);
    if (snn_status status = add(slot, fmt::format("random input '{}'", slot.name), shape, error))
      return status;
    const Buffer<std::byte> &storage = origins.back().storage;
    if (slot.dtype == SNN_F32)
      fillRandomly<float>(storage, std::uniform_real_distribution<float>(), random);
    else if (slot.dtype == SNN_F64)
      fillRandomly<double>(storage, std::uniform_real_distribution<double>(), random);
    else if (slot.dtype == SNN_I64)
      fillRandomly<int64_t>(storage, std::bernoulli_distribution(), random);
    else
      fillRandomly<bool>(storage, std::bernoulli_distribution(), random);
  }
  return SNN_OK;
}

snn_status DataSet::copyFirstRows(const DataSet &source, int64_t maxRows, snn_error *error) {
  for (size_t i = 0; i < source.size(); ++i) {
    const snn_slot &slot = *source.origins[i].slot;
    snn_tensor part = source.tensors[i];
    if (const std::optional<size_t> axis = rowAxis(slot))
      part.shape[*axis] = std::min(part.shape[*axis], maxRows);
    if (snn_status status = add(slot, source.origins[i].path, Shape(part), error))
      return status;
    const Buffer<std::byte> &from = source.origins[i].storage;
    const Buffer<std::byte> &to = origins.back().storage;
    const size_t runs = rowLayout(slot, part).outer;
    for (size_t run = 0; run < runs; ++run)
      std::memcpy(&to[run * (to.size() / runs)], &from[run * (from.size() / runs)],
                  to.size() / runs);
  }
  return SNN_OK;
}

const snn_tensor *DataSet::find(const snn_slot &slot) const {
  const auto found = std::ranges::find(origins, &slot, &Origin::slot);
  return found == origins.end() ? nullptr : &tensors[found - origins.begin()];
}

snn_status DataSet::require(const snn_artifact &artifact, snn_entry entry, snn_error *error) const {
  for (const snn_slot &slot : slotsOf(artifact))
    if (slot.role == SNN_ROLE_INPUT && isUsedBy(slot, entry) && !find(slot))
      return fail(error, SNN_BAD_ARGUMENT, "input '{}' is missing; give {} {}=FILE.npy with {}{}",
                  slot.name, option, slot.name, dtypeName(slot.dtype), Shape(slot));
  return SNN_OK;
}

snn_status DataSet::blame(snn_status status, snn_error *error) const {
  if (status != SNN_BAD_DATA || error->row < 0)
    return status;
  // A fault has a row and a value, but no input. Labels and indices are the usual cause, so a float
  // that happens to equal one takes no blame.
  for (const bool integers : {true, false})
    for (size_t i = 0; i < size(); ++i)
      if ((tensors[i].dtype == SNN_I64) == integers &&
          rowHolds(*origins[i].slot, tensors[i], error->row, error->value))
        return locate(status, origins[i].path, error);
  return locate(status, option, error);
}

} // namespace smallnn::run

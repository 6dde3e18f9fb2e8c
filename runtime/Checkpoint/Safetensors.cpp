#include "runtime/Checkpoint/Safetensors.h"

#include "runtime/Support/Float16.h"
#include "runtime/Support/Tensor.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace smallnn::runtime {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr size_t kMaxHeaderBytes = size_t{4} << 20;
/// The header, a tensor, and its shape.
constexpr int kMaxNesting = 3;
constexpr const char *kMetadataKey = "__metadata__";

template <typename Element>
double readFloat(const std::byte *bytes) {
  Element element;
  std::memcpy(&element, bytes, sizeof element);
  return static_cast<double>(element);
}

struct StoredType {
  const char *name;
  size_t bytes;
  /// Null for a type that is not a float.
  double (*readFloat)(const std::byte *);
};

/// In the order of snn_dtype, as far as that goes.
constexpr std::array<StoredType, 6> kTypes = {{{"F32", 4, readFloat<float>},
                                               {"F64", 8, readFloat<double>},
                                               {"I64", 8, nullptr},
                                               {"BOOL", 1, nullptr},
                                               {"F16", 2, readFloat<Float16>},
                                               {"BF16", 2, readFloat<BFloat16>}}};

const StoredType *findType(const std::string &name) {
  const auto *type = std::ranges::find(kTypes, name, &StoredType::name);
  return type == kTypes.end() ? nullptr : type;
}

/// Checked before parsing, which would spend a hundred bytes on each level.
bool nestsTooDeeply(std::string_view json) {
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < json.size() && depth <= kMaxNesting; ++i) {
    const char c = json[i];
    if (c == '"')
      inString = !inString;
    else if (inString)
      i += c == '\\' ? 1 : 0;
    else if (c == '{' || c == '[')
      ++depth;
    else if (c == '}' || c == ']')
      --depth;
  }
  return depth > kMaxNesting;
}

bool readSizes(const Json &tensor, const char *key, std::vector<int64_t> &sizes) {
  const auto list = tensor.find(key);
  if (list == tensor.end() || !list->is_array())
    return false;
  for (const Json &size : *list) {
    if (!size.is_number_unsigned() || size.get<uint64_t>() > INT64_MAX)
      return false;
    sizes.push_back(size.get<int64_t>());
  }
  return true;
}

snn_status parseTensor(const std::string &name, const Json &entry, Bytes data,
                       Safetensors::Tensor &tensor, snn_error *error) {
  std::vector<int64_t> offsets;
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string() || !readSizes(entry, "shape", tensor.shape) ||
      !readSizes(entry, "data_offsets", offsets) || offsets.size() != 2 || offsets[0] > offsets[1])
    return fail(error, SNN_BAD_FILE, "tensor '{}' lacks a valid dtype, shape or data_offsets",
                name);
  if (std::cmp_greater(offsets[1], data.size()))
    return fail(error, SNN_BAD_FILE, "is truncated: tensor '{}' ends at byte {} of {} of data",
                name, offsets[1], data.size());
  tensor.dtype = dtype->get<std::string>();
  tensor.data = data.subspan(offsets[0], offsets[1] - offsets[0]);

  const StoredType *type = findType(tensor.dtype);
  if (!type)
    return fail(error, SNN_BAD_FILE,
                "tensor '{}' is {}; F16, BF16, F32, F64, I64 and BOOL are supported", name,
                tensor.dtype);
  if (checkedBytes(tensor.shape, type->bytes) != tensor.data.size())
    return fail(error, SNN_BAD_FILE, "tensor '{}' is {}{}, which does not make its {} bytes", name,
                tensor.dtype, Shape(tensor.shape), tensor.data.size());
  return SNN_OK;
}

using NamedTensor = decltype(Safetensors::tensors)::value_type;

template <typename Key>
std::vector<const NamedTensor *> sortTensors(const Safetensors &contents, Key key) {
  std::vector<const NamedTensor *> sorted;
  sorted.reserve(contents.tensors.size());
  for (const NamedTensor &tensor : contents.tensors)
    sorted.push_back(&tensor);
  std::ranges::sort(sorted, {}, [&](const NamedTensor *item) { return key(item->second); });
  return sorted;
}

/// The format requires every byte of the data to belong to exactly one tensor.
snn_status checkCoverage(const Safetensors &contents, Bytes data, snn_error *error) {
  const auto byPlace = [](const Safetensors::Tensor &tensor) {
    return std::pair(tensor.data.data(), tensor.data.size());
  };
  size_t covered = 0;
  for (const NamedTensor *item : sortTensors(contents, byPlace)) {
    const size_t offset = item->second.data.data() - data.data();
    if (offset != covered)
      return fail(error, SNN_BAD_FILE, "tensor '{}' {}: it starts at byte {} of the data, not {}",
                  item->first, offset < covered ? "overlaps another" : "follows a gap", offset,
                  covered);
    covered += item->second.data.size();
  }
  if (covered != data.size())
    return fail(error, SNN_BAD_FILE, "has {} bytes after its last tensor", data.size() - covered);
  return SNN_OK;
}

snn_status parseMetadata(const Json &entry, Safetensors &contents, snn_error *error) {
  if (!entry.is_object() || !std::ranges::all_of(entry, &Json::is_string))
    return fail(error, SNN_BAD_FILE, "its metadata is not a table of strings");
  entry.get_to(contents.metadata);
  return SNN_OK;
}

snn_status checkHeaderSize(uint64_t bytes, snn_error *error) {
  if (bytes <= kMaxHeaderBytes)
    return SNN_OK;
  return fail(error, SNN_BAD_FILE, "its header takes {} bytes; the limit is {}", bytes,
              kMaxHeaderBytes);
}

} // namespace

snn_status readSafetensors(const char *path, Safetensors &contents, snn_error *error) {
  if (snn_status status = readFile(path, contents.bytes, error))
    return status;
  Bytes file = contents.bytes;
  if (file.size() <= kLengthBytes || file[kLengthBytes] != std::byte{'{'})
    return fail(error, SNN_BAD_FILE,
                "is not a safetensors file; in PyTorch, safetensors.torch.save_file writes those");
  uint64_t headerBytes = 0;
  std::memcpy(&headerBytes, file.data(), kLengthBytes);
  file = file.subspan(kLengthBytes);
  if (headerBytes > file.size())
    return fail(error, SNN_BAD_FILE, "is truncated: its header takes {} bytes, but {} are there",
                headerBytes, file.size());
  if (snn_status status = checkHeaderSize(headerBytes, error))
    return status;
  const std::string_view text(reinterpret_cast<const char *>(file.data()), headerBytes);
  if (nestsTooDeeply(text))
    return fail(error, SNN_BAD_FILE, "its header nests more than {} deep", kMaxNesting);
  const Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    return fail(error, SNN_BAD_FILE, "its header is not valid JSON");

  const Bytes data = file.subspan(headerBytes);
  for (const auto &[name, entry] : header.get_ref<const Json::object_t &>())
    if (snn_status status = name == kMetadataKey
                                ? parseMetadata(entry, contents, error)
                                : parseTensor(name, entry, data, contents.tensors[name], error))
      return status;
  return checkCoverage(contents, data, error);
}

snn_status writeSafetensors(const char *path, const Safetensors &contents, snn_error *error) {
  // With the widest elements first, every tensor is aligned for readers that map the file.
  const auto tensors = sortTensors(contents, [](const Safetensors::Tensor &tensor) {
    return -static_cast<int>(findType(tensor.dtype)->bytes);
  });
  Json header = {{kMetadataKey, contents.metadata}};
  size_t offset = 0;
  for (const NamedTensor *item : tensors) {
    const auto &[name, tensor] = *item;
    if (name == kMetadataKey)
      return fail(error, SNN_BAD_ARGUMENT, "the format reserves the name '{}'", name);
    header[name] = {{"dtype", tensor.dtype},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + tensor.data.size()}}};
    offset += tensor.data.size();
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error &) {
    return fail(error, SNN_BAD_ARGUMENT, "the format takes only names that are valid UTF-8");
  }
  text.append(-text.size() % kLengthBytes, ' ');
  const uint64_t headerBytes = text.size();
  if (snn_status status = checkHeaderSize(headerBytes, error))
    return status;
  text.insert(0, reinterpret_cast<const char *>(&headerBytes), kLengthBytes);

  AtomicFile file;
  if (snn_status status = file.create(path, error))
    return status;
  if (snn_status status = file.write(std::as_bytes(std::span(text)), error))
    return status;
  for (const NamedTensor *item : tensors)
    if (snn_status status = file.write(item->second.data, error))
      return status;
  return file.commit(error);
}

Safetensors::Tensor toStored(const snn_tensor &tensor) {
  return {kTypes[tensor.dtype].name,
          {tensor.shape, tensor.shape + tensor.rank},
          {static_cast<const std::byte *>(tensor.data), tensorBytes(tensor)}};
}

bool fromStored(const Safetensors::Tensor &stored, snn_dtype dtype, void *array) {
  const StoredType &type = *findType(stored.dtype);
  if (&type == &kTypes[dtype]) {
    std::ranges::copy(stored.data, static_cast<std::byte *>(array));
    return true;
  }
  if (!type.readFloat || !kTypes[dtype].readFloat)
    return false;
  for (size_t i = 0; i < stored.data.size() / type.bytes; ++i) {
    const double value = type.readFloat(&stored.data[i * type.bytes]);
    if (dtype == SNN_F32)
      static_cast<float *>(array)[i] = static_cast<float>(value);
    else
      static_cast<double *>(array)[i] = value;
  }
  return true;
}

} // namespace smallnn::runtime

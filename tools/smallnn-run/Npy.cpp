#include "tools/smallnn-run/Npy.h"

#include "runtime/Support/Tensor.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string>

namespace smallnn::run {
namespace {

using namespace runtime;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;
constexpr size_t kMaxHeaderBytes = 65535;
constexpr size_t kHeaderAlignment = 64;

/// Reads the few Python literals that a header holds.
class Scanner {
public:
  explicit Scanner(std::string_view text) : rest(text) {}

  bool take(std::string_view token) {
    skipSpace();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  bool takeString(std::string_view &value) {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const size_t end = rest.find(quote);
    if (quote == '\0' || end == std::string_view::npos)
      return false;
    value = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return true;
  }

  bool takeBool(bool &value) {
    value = take("True");
    return value || take("False");
  }

  bool takeShape(std::vector<int64_t> &shape) {
    return takeList("(", ")", [&] {
      skipSpace();
      const auto [end, cause] = std::from_chars(rest.begin(), rest.end(), shape.emplace_back());
      rest.remove_prefix(end - rest.data());
      // Python 2 marked long integers.
      take("L");
      return cause == std::errc() && shape.back() >= 0;
    });
  }

  template <typename TakeItem>
  bool takeList(std::string_view open, std::string_view close, TakeItem takeItem) {
    if (!take(open))
      return false;
    while (!take(close)) {
      if (!takeItem())
        return false;
      if (!take(","))
        return take(close);
    }
    return true;
  }

private:
  void skipSpace() { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size())); }

  std::string_view rest;
};

snn_status parseDtype(std::string_view descr, NpyHeader &header, snn_error *error) {
  constexpr auto kKnown = std::to_array<std::string_view>(
      {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"});
  header.bigEndian = descr.starts_with('>');
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O'))
    return fail(error, SNN_BAD_FILE, "holds Python objects; save a rectangular array of numbers");
  if (std::ranges::find(kKnown, code) == kKnown.end())
    return fail(error, SNN_BAD_FILE,
                "has dtype '{}'; save bools, integers, or floats of up to 64 bits", descr);
  header.kind = code[0];
  header.elementBytes = code[1] - '0';
  return SNN_OK;
}

snn_status parseHeader(std::string_view text, NpyHeader &header, snn_error *error) {
  Scanner scanner(text);
  std::string_view descr;
  bool structured = false;
  bool hasOrder = false;
  bool hasShape = false;
  const bool parsed = scanner.takeList("{", "}", [&] {
    std::string_view key;
    if (!scanner.takeString(key) || !scanner.take(":"))
      return false;
    if (key == "descr") {
      structured = scanner.take("[");
      return !structured && scanner.takeString(descr);
    }
    if (key == "fortran_order")
      return hasOrder = scanner.takeBool(header.fortranOrder);
    return key == "shape" && !hasShape && (hasShape = scanner.takeShape(header.shape));
  });
  if (structured)
    return fail(error, SNN_BAD_FILE, "holds records with named fields; save an array of numbers");
  if (!parsed || descr.empty() || !hasOrder || !hasShape)
    return fail(error, SNN_BAD_FILE, "has a damaged .npy header");
  return parseDtype(descr, header, error);
}

snn_status refuseOtherFormat(std::string_view start, snn_error *error) {
  if (start.empty())
    return fail(error, SNN_BAD_FILE, "is empty");
  if (start.starts_with("PK\x03\x04"))
    return fail(error, SNN_BAD_FILE,
                "is a zip archive such as .npz, not a .npy file; write each array with numpy.save");
  return fail(error, SNN_BAD_FILE,
              "is not a .npy file; read CSV and other formats with NumPy, then use numpy.save");
}

snn_status readText(const File &file, size_t bytes, std::string &text, snn_error *error) {
  text.resize(bytes);
  return file.read(std::as_writable_bytes(std::span(text)), error);
}

} // namespace

snn_status openNpy(const char *path, File &file, NpyHeader &header, snn_error *error) {
  size_t fileBytes = 0;
  if (snn_status status = file.open(path, fileBytes, error))
    return status;
  std::string text;
  if (snn_status status = readText(file, std::min(fileBytes, kMagic.size()), text, error))
    return status;
  if (text != kMagic)
    return refuseOtherFormat(text, error);

  if (snn_status status = readText(file, kVersionBytes, text, error))
    return status;
  const int version = static_cast<unsigned char>(text[0]);
  if (version < 1 || version > 3)
    return fail(error, SNN_BAD_VERSION, "has .npy version {}; 1 to 3 are supported", version);
  const size_t lengthBytes = version == 1 ? 2 : 4;
  if (snn_status status = readText(file, lengthBytes, text, error))
    return status;
  size_t headerBytes = 0;
  std::memcpy(&headerBytes, text.data(), lengthBytes);
  if (headerBytes > kMaxHeaderBytes)
    return fail(error, SNN_BAD_FILE, "its header takes {} bytes; the limit is {}", headerBytes,
                kMaxHeaderBytes);
  if (snn_status status = readText(file, headerBytes, text, error))
    return status;
  if (snn_status status = parseHeader(text, header, error))
    return status;

  const size_t dataBytes = fileBytes - kMagic.size() - kVersionBytes - lengthBytes - headerBytes;
  const std::optional<size_t> needed = checkedBytes(header.shape, header.elementBytes);
  if (!needed)
    return fail(error, SNN_BAD_FILE, "has an impossible shape, {}", Shape(header.shape));
  if (*needed != dataBytes)
    return fail(error, SNN_BAD_FILE, "{}: shape {} takes {} bytes, but {} are there",
                dataBytes < *needed ? "is truncated" : "holds more than its array",
                Shape(header.shape), *needed, dataBytes);
  return SNN_OK;
}

snn_status writeNpy(const AtomicFile &file, const snn_tensor &tensor, snn_error *error) {
  constexpr std::array kDescrs = {"<f4", "<f8", "<i8", "|b1"};
  std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (", kDescrs[tensor.dtype]);
  for (const int64_t extent : Shape(tensor))
    dict += fmt::format("{}, ", extent);
  dict += ")}";
  const size_t unpadded = kMagic.size() + kVersionBytes + sizeof(uint16_t) + dict.size() + 1;
  dict += std::string(-unpadded % kHeaderAlignment, ' ') + '\n';

  std::string header(kMagic);
  header += {1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)};
  header += dict;
  if (snn_status status = file.write(std::as_bytes(std::span(header)), error))
    return status;
  return file.write({static_cast<const std::byte *>(tensor.data), tensorBytes(tensor)}, error);
}

} // namespace smallnn::run

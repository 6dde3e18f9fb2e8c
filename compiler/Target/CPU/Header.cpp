#include "compiler/Target/CPU/Header.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <fmt/format.h>

namespace smallnn::cpu {

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the file gives the length.
static constexpr char kAbiHeader[] = {
#embed "runtime/include/smallnn/abi.h"
    , '\0'};

/// Only letters and digits of a user's name reach the C source.
static std::string toIdentifier(llvm::StringRef name) {
  std::string identifier = name.upper();
  std::ranges::replace_if(identifier, std::not_fn(llvm::isAlnum), '_');
  return identifier;
}

static llvm::StringRef cTypeOf(int32_t dtype) {
  constexpr std::array<llvm::StringLiteral, 4> kNames = {"float", "double", "int64_t", "bool"};
  return kNames[dtype];
}

std::string writeHeader(const Descriptor &descriptor) {
  std::string prefix = toIdentifier(descriptor.name);
  llvm::StringSet<> taken;
  std::string slots;
  for (const auto &[record, name] : descriptor.slots) {
    auto role = static_cast<prim::Role>(record.role);
    std::string identifier = prefix + "_" + toIdentifier(stringifyRole(role));
    if (role != prim::Role::Seed && role != prim::Role::LossSum)
      identifier += "_" + toIdentifier(name);
    while (!taken.insert(identifier).second)
      identifier += '_';
    prim::Shape shape(record.shape, record.shape + record.rank);
    slots += fmt::format("  {}, /* {}{} */\n", identifier, cTypeOf(record.dtype).str(),
                         shape.empty() ? "" : prim::toString(shape));
  }

  return fmt::format(R"(#ifndef SMALLNN_MODEL_{prefix}_H
#define SMALLNN_MODEL_{prefix}_H

{abi}
#ifdef __cplusplus
extern "C" {{
#endif

extern const snn_artifact {symbol};

/* Positions in snn_call.slots. */
enum {{
{slots}  {prefix}_SLOT_COUNT
}};

#ifdef __cplusplus
}}
#endif
#endif
)",
                     fmt::arg("prefix", prefix), fmt::arg("abi", kAbiHeader),
                     fmt::arg("symbol", descriptor.symbol()), fmt::arg("slots", slots));
}

} // namespace smallnn::cpu

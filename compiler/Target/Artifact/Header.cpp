#include "compiler/Target/Artifact/Header.h"

#include <fmt/format.h>

namespace smallnn::artifact {

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the file gives the length.
static constexpr char kAbiHeader[] = {
#embed "runtime/include/smallnn/abi.h"
    , '\0'};

static llvm::StringRef cTypeOf(int32_t dtype) {
  constexpr std::array<llvm::StringLiteral, 4> kNames = {"float", "double", "int64_t", "bool"};
  return kNames[dtype];
}

std::string writeHeader(const Descriptor &descriptor) {
  std::string prefix = llvm::StringRef(descriptor.name).upper();
  std::string slots;
  for (const auto &[record, name, lowerCase] : descriptor.slots) {
    std::string identifier = prefix + "_" + llvm::StringRef(lowerCase).upper();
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

} // namespace smallnn::artifact

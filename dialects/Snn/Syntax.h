// The one syntax of a model's ops: `op ["name"] operand, ..., key = value, ... [: dtype[shape]]`.
#ifndef SMALLNN_DIALECTS_SNN_SYNTAX_H
#define SMALLNN_DIALECTS_SNN_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

#include <vector>

namespace smallnn::snn {

struct Setting {
  llvm::StringRef key;
  /// What `accepts` accepts, in words.
  llvm::StringRef expected;
  bool required;
  bool (*accepts)(mlir::Attribute);
};

enum class Presence : uint8_t { Never, Optional, Required };

/// What an op takes. SnnBase.td generates one for each op.
struct Signature {
  std::vector<llvm::StringRef> operands;
  size_t minOperands;
  /// Whether the last operand may be repeated.
  bool repeats;
  Presence named;
  Presence typed;
  size_t maxResults;
  /// Whether each operand is bound to an argument of a body.
  bool hasBody;
  std::vector<Setting> settings;
};

// The attributes that SnnBase.td gives to ops, besides their settings.
constexpr llvm::StringLiteral kLabelAttr = "label";
/// For each operand as written, its literal, or a unit for the next SSA value. Absent if the SSA
/// values are all that is written before the settings.
constexpr llvm::StringLiteral kLiteralsAttr = "literals";
/// For each argument of a body, whether it is carried, and not a step of a sequence.
constexpr llvm::StringLiteral kCarriedAttr = "carried";
constexpr llvm::StringLiteral kDeclaredTypeAttr = "declared_type";

mlir::ParseResult parseStatement(mlir::OpAsmParser &parser, mlir::OperationState &state,
                                 const Signature &signature);
void printStatement(mlir::OpAsmPrinter &printer, mlir::Operation *op, const Signature &signature);

/// A tensor type as users write it: "f32[rows, 8]", or "bool" for a scalar.
std::string spell(mlir::Type tensor);
/// A number, word, list or call as users write it.
std::string spell(mlir::Attribute value);

} // namespace smallnn::snn

#endif

// The values of settings and literals.
//
// The parser knows no op, so it stores what it sees: every number as an f64, a word as a string, a
// name in quotes as a symbol, a %value as its position, a list as an array. Each `read` function
// gives the value if the attribute is of its kind.
#ifndef SMALLNN_DIALECTS_SNN_SETTINGS_H
#define SMALLNN_DIALECTS_SNN_SETTINGS_H

#include "dialects/Prim/Shape.h"
#include "mlir/IR/Builders.h"

#include <cmath>
#include <limits>
#include <optional>

namespace smallnn::snn {

// Bounds are inclusive, so an open range ends at the neighbouring number.
constexpr double kLargest = std::numeric_limits<double>::max();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kAboveZero = std::numeric_limits<double>::min();
constexpr double kBelowOne = 1 - std::numeric_limits<double>::epsilon() / 2;

/// A number, or nested lists of numbers in C order.
struct Literal {
  prim::Shape shape;
  llvm::SmallVector<double, 1> numbers;
};

/// A shape in which one size may be left to infer.
struct ShapePattern {
  /// Holds 1 at the inferred axis.
  prim::Shape shape;
  std::optional<size_t> inferredAxis;
};

/// A convolution's padding.
struct Padding {
  /// Whether it is what keeps the input's size.
  bool same;
  llvm::SmallVector<int64_t> widths;
};

struct Initializer {
  enum class Kind : uint8_t { Literal, Uniform, Normal };
  /// What the spread is divided by: the root of a matrix's inputs, or of the mean of
  /// its inputs and outputs.
  enum class Fan : uint8_t { None, In, Mean };

  Kind kind;
  Literal literal;
  double center = 0;
  /// Half the width of a uniform distribution, or the standard deviation of a normal one.
  double spread = 0;
  Fan fan = Fan::None;
  /// A row that is not drawn, as an embedding's for padding.
  std::optional<int64_t> zeroRow;

  static Initializer filling(double number) { return {Kind::Literal, {.numbers = {number}}}; }
  /// PyTorch's default for a layer.
  static Initializer uniformFor(int64_t inputs) {
    return {.kind = Kind::Uniform, .spread = 1 / std::sqrt(inputs)};
  }
};

/// Whether a number is an integer that an f64 holds exactly.
bool isExactInteger(double number);

std::optional<double> readNumber(mlir::Attribute value, double low, double high);
std::optional<int64_t> readInteger(mlir::Attribute value, double low, double high);
std::optional<bool> readFlag(mlir::Attribute value);
std::optional<llvm::StringRef> readChoice(mlir::Attribute value,
                                          llvm::ArrayRef<llvm::StringRef> choices);
/// One integer, or a list of them.
std::optional<llvm::SmallVector<int64_t>> readIntegers(mlir::Attribute value, double low);
std::optional<Padding> readPadding(mlir::Attribute value);
std::optional<llvm::SmallVector<llvm::StringRef>> readNames(mlir::Attribute value);
std::optional<llvm::SmallVector<prim::EntryKind>> readEntries(mlir::Attribute value);
std::optional<mlir::Type> readDtype(mlir::Attribute value);
std::optional<ShapePattern> readShapePattern(mlir::Attribute value);
std::optional<Literal> readLiteral(mlir::Attribute value);
std::optional<Initializer> readInitializer(mlir::Attribute value);

// These may refer to the op's operands, and give the attribute back.
std::optional<mlir::Attribute> readOperand(mlir::Attribute value);
std::optional<mlir::ArrayAttr> readOperands(mlir::Attribute value);
std::optional<mlir::Attribute> readWeight(mlir::Attribute value);
std::optional<mlir::Attribute> readChance(mlir::Attribute value);

// The ways back, for the defaults and setters that TableGen generates.
mlir::Attribute writeSetting(mlir::Builder builder, double number);
mlir::Attribute writeSetting(mlir::Builder builder, llvm::ArrayRef<int64_t> integers);
mlir::Attribute writeSetting(mlir::Builder builder, const Padding &padding);
inline mlir::Attribute writeSetting(mlir::Builder, mlir::Attribute value) { return value; }

} // namespace smallnn::snn

#endif

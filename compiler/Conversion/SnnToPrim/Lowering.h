#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_LOWERING_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_LOWERING_H

#include "compiler/Conversion/SnnToPrim/Declarations.h"
#include "compiler/Conversion/SnnToPrim/Formulas.h"
#include "mlir/IR/TypeUtilities.h"

#include <functional>

namespace smallnn::snn {

class Lowering;

using Values = llvm::SmallVector<mlir::Value, 3>;
using Lowered = mlir::FailureOr<mlir::Value>;

/// How each op decomposes. A rule checks its operands' types and shapes before it uses them.
class Rules {
public:
  using Rule = std::function<Lowered(Lowering &, mlir::Operation *)>;

  Rules();

  /// `rule` is called as `Lowered rule(Lowering &, Op)`.
  template <typename... Ops>
  void add(auto rule) {
    ((rules[mlir::TypeID::get<Ops>()] = [rule](Lowering &b, mlir::Operation *op) -> Lowered {
       return rule(b, mlir::cast<Ops>(op));
     }),
     ...);
  }
  const Rule *find(mlir::Operation *op) const;

private:
  llvm::DenseMap<mlir::TypeID, Rule> rules;
};

void addLayerRules(Rules &rules);
void addElementwiseRules(Rules &rules);
void addAxisRules(Rules &rules);
void addLossRules(Rules &rules);

/// The element types that an op accepts.
enum class Domain : uint8_t { Floats, Numbers, Bools, Any };

/// Decomposes a model's ops into one block, and is the builder that their rules write with.
/// Whatever fails has reported an error against the current op.
class Lowering : public prim::Builder {
public:
  Lowering(const prim::Builder &builder, const Rules &rules, Declarations &declarations,
           bool training)
      : prim::Builder(builder), declarations(declarations), training(training), rules(rules) {}

  /// Decomposes the ops that `roots` depend on, and the roots.
  mlir::LogicalResult lower(ModelOp model, llvm::ArrayRef<mlir::Operation *> roots);
  /// What an op's rule gave.
  Value resultOf(mlir::Operation *lowered) const { return results.at(lowered); }

  mlir::InFlightDiagnostic error() { return opError(current); }
  /// The current op's operands, literals included.
  llvm::ArrayRef<Value> operands() const { return currentOperands; }
  /// Null unless the value was written as a number or a list, and has no type yet.
  const Literal *literalOf(Value value) const;

  /// Converts a literal from its exact numbers, and anything else as `convert` does.
  Lowered convertOperand(Value value, mlir::Type element);
  /// Gives values one element type. Literals and float scalars yield to the others.
  mlir::FailureOr<Values> promote(llvm::ArrayRef<Value> values, Domain domain = Domain::Floats);
  Lowered require(Value value, Domain domain = Domain::Floats);
  mlir::FailureOr<prim::Shape> broadcastShapes(llvm::ArrayRef<prim::Extent> lhs,
                                               llvm::ArrayRef<prim::Extent> rhs);
  /// Gives values one shape, as NumPy does, except that scalars stay scalars.
  mlir::FailureOr<Values> broadcastTogether(llvm::ArrayRef<Value> values);
  /// Promotes and broadcasts the operands.
  mlir::FailureOr<Values> alignOperands(Domain domain = Domain::Floats);
  /// Checks an axis of `x`, which counts from the end if it is negative.
  mlir::FailureOr<int64_t> resolveAxis(Value x, int64_t axis);
  /// The same, for an axis whose size must be fixed.
  mlir::FailureOr<int64_t> resolveStaticAxis(Value x, int64_t axis);

  /// A fresh draw from [0, 1), the same in every entry.
  Value uniform(mlir::Type type);
  /// Declares one of the current op's parameters, and reads it.
  Lowered parameter(llvm::StringRef label, mlir::RankedTensorType type, const Initializer &init,
                    bool frozen);

  Declarations &declarations;
  const bool training;
  /// The reads of the parameters that are not frozen.
  llvm::MapVector<prim::SlotOp, Value> trainables;

private:
  mlir::LogicalResult lower(mlir::Operation *op);

  const Rules &rules;
  /// The type of literals that meet only other literals.
  mlir::Type defaultFloat;
  llvm::DenseMap<mlir::Operation *, Value> results;
  llvm::DenseMap<Value, Literal> literals;
  mlir::Operation *current = nullptr;
  Values currentOperands;
  int64_t nextStream = 0;
};

inline bool holdsFloats(mlir::Value value) {
  return mlir::isa<mlir::FloatType>(mlir::getElementTypeOrSelf(value));
}

/// A value's type as users write it.
inline std::string spellType(mlir::Value value) { return spell(value.getType()); }

} // namespace smallnn::snn

#endif

#ifndef SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_LOWERING_H
#define SMALLNN_COMPILER_CONVERSION_SNNTOPRIM_LOWERING_H

#include "compiler/Conversion/SnnToPrim/Declarations.h"
#include "compiler/Conversion/SnnToPrim/Formulas.h"
#include "compiler/Conversion/SnnToPrim/Views.h"
#include "dialects/Prim/ScanDraft.h"

#include <functional>

namespace smallnn::snn {

class Lowering;

using Values = llvm::SmallVector<mlir::Value, 3>;
using Lowered = mlir::FailureOr<mlir::Value>;

/// How each op decomposes. A rule checks its operands' types and shapes before it uses them.
class Rules {
public:
  using Rule = std::function<mlir::FailureOr<Values>(Lowering &, mlir::Operation *)>;

  Rules();

  /// `rule(Lowering &, Op)` gives `Lowered`, `FailureOr<Values>`, or `LogicalResult` for no result.
  template <typename... Ops>
  void add(auto rule) {
    ((rules[mlir::TypeID::get<Ops>()] =
          [rule](Lowering &b, mlir::Operation *op) {
            return asResults(rule(b, mlir::cast<Ops>(op)));
          }),
     ...);
  }
  const Rule *find(mlir::Operation *op) const;

private:
  static mlir::FailureOr<Values> asResults(mlir::FailureOr<Values> results) { return results; }
  static mlir::FailureOr<Values> asResults(Lowered result);
  static mlir::FailureOr<Values> asResults(mlir::LogicalResult status);

  llvm::DenseMap<mlir::TypeID, Rule> rules;
};

void addSurfaceRules(Rules &rules);
void addLayerRules(Rules &rules);
void addEinsumRules(Rules &rules);
void addScanRules(Rules &rules);
void addOdeRules(Rules &rules);
void addRecurrentRules(Rules &rules);
void addConvolutionRules(Rules &rules);
void addPoolingRules(Rules &rules);
void addNormRules(Rules &rules);
void addSamplingRules(Rules &rules);
void addElementwiseRules(Rules &rules);
void addAxisRules(Rules &rules);
void addIndexingRules(Rules &rules);
void addReductionRules(Rules &rules);
void addLossRules(Rules &rules);

/// The element types that an op accepts.
enum class Domain : uint8_t { Floats, Numbers, Bools, Any };

/// Decomposes a model's ops into one block, and is the builder that their rules write with.
/// Whatever fails has reported an error against the current op.
class Lowering : public prim::Builder {
public:
  Lowering(const prim::Builder &builder, const Rules &rules, Declarations &declarations,
           prim::EntryKind entry)
      : prim::Builder(builder), declarations(declarations), entry(entry), rules(rules) {}

  /// Decomposes the ops that `roots` depend on, and the roots.
  mlir::LogicalResult lower(ModelOp model, llvm::ArrayRef<mlir::Operation *> roots);
  /// Decomposes what is needed of the current op's body, and gives what it yields.
  mlir::FailureOr<Values> lowerBody(mlir::Block &body, llvm::ArrayRef<Value> arguments);

  mlir::InFlightDiagnostic error() { return opError(current); }
  /// The current op's operands, literals included.
  llvm::ArrayRef<Value> operands() const { return currentOperands; }
  /// The value of a setting of the current op. Null if it is absent, or is a flag.
  Value setting(mlir::Attribute written);
  /// A setting that is a scalar, as `element`.
  Lowered scalarSetting(llvm::StringRef key, mlir::Attribute written, mlir::Type element);
  /// Null unless the value was written as a number or a list, and has no type yet.
  const Literal *literalOf(Value value) const;

  /// Converts a literal from its exact numbers, and anything else as `convert` does.
  Lowered convertOperand(Value value, mlir::Type element);
  /// Gives values one element type. Literals and float scalars yield to the others.
  mlir::FailureOr<Values> promote(llvm::ArrayRef<Value> values, Domain domain = Domain::Floats);
  Lowered require(Value value, Domain domain = Domain::Floats);
  mlir::FailureOr<prim::Shape> broadcastShapes(llvm::ArrayRef<prim::Extent> lhs,
                                               llvm::ArrayRef<prim::Extent> rhs);
  /// Gives `value` the element type of `target`, as `promote` would, and broadcasts it to `shape`.
  Lowered fit(llvm::StringRef what, Value value, Value target, llvm::ArrayRef<prim::Extent> shape);
  /// Gives values one shape, as NumPy does, except that scalars stay scalars.
  mlir::FailureOr<Values> broadcastTogether(llvm::ArrayRef<Value> values);
  /// Promotes and broadcasts the operands.
  mlir::FailureOr<Values> alignOperands(Domain domain = Domain::Floats);
  /// Checks an axis of `x`, which counts from the end if it is negative.
  mlir::FailureOr<int64_t> resolveAxis(Value x, int64_t axis);
  /// The same, for an axis whose size must be fixed.
  mlir::FailureOr<int64_t> resolveStaticAxis(Value x, int64_t axis);
  /// The same for several, which must differ.
  mlir::FailureOr<Axes> resolveAxes(Value x, llvm::ArrayRef<int64_t> axes);

  /// An op's mode: what its setting fixes, or else the entry's.
  bool trains(std::optional<bool> fixed) const {
    return fixed.value_or(entry == prim::EntryKind::Train || entry == prim::EntryKind::Gradients);
  }
  /// Stops the step unless `condition` holds throughout, and reports an element of `value`.
  void check(Value condition, Value value, const llvm::Twine &message);

  /// Builds a scan's body while it lives.
  class InScan;
  bool isInScan() const { return !scans.empty(); }

  /// A fresh draw from [0, 1), the same in every entry, and another in each iteration of a scan.
  Value uniform(mlir::Type type);
  /// Declares one of the current op's parameters, and reads it.
  Lowered parameter(llvm::StringRef label, mlir::RankedTensorType type, const Initializer &init,
                    bool frozen);

  Declarations &declarations;
  const prim::EntryKind entry;
  /// The type of literals that meet only other literals.
  mlir::Type defaultFloat;
  /// What the optimizers minimise.
  Value loss;
  /// The reads of the parameters that are not frozen.
  llvm::MapVector<prim::SlotOp, Value> trainables;

private:
  mlir::LogicalResult lowerNeeded(mlir::Block &block);
  mlir::LogicalResult lower(mlir::Operation *op);
  Value operand(mlir::OpFoldResult written);

  const Rules &rules;
  llvm::DenseSet<mlir::Operation *> needed;
  /// Numbers an op's random streams, so that its draws do not depend on which others are needed.
  llvm::DenseMap<mlir::Operation *, int64_t> places;
  llvm::DenseMap<Value, Value> lowered;
  llvm::DenseMap<Value, Literal> literals;
  mlir::Operation *current = nullptr;
  Values currentOperands;
  /// How many the current op has taken.
  int64_t draws = 0;
  /// The outermost is first.
  llvm::SmallVector<InScan *> scans;
};

class Lowering::InScan {
public:
  InScan(Lowering &b, prim::Extent length);
  ~InScan();
  InScan(const InScan &) = delete;
  InScan &operator=(const InScan &) = delete;

  /// The i64 position along the sequences.
  Value position();

  prim::ScanDraft draft;
  /// Writes ahead of the scan.
  prim::Builder outside;

private:
  Lowering &b;
  prim::Extent length;
  Value argument;
};

/// A value's type as users write it.
inline std::string spellType(mlir::Value value) { return spell(value.getType()); }

} // namespace smallnn::snn

#endif

#ifndef SMALLNN_COMPILER_AUTODIFF_RULES_H
#define SMALLNN_COMPILER_AUTODIFF_RULES_H

#include "dialects/Prim/Builder.h"
#include "llvm/ADT/StringMap.h"

namespace smallnn::autodiff {

/// Builds one operand's vector-Jacobian product: its gradient, given that of its op's result.
class Vjp : public prim::Builder {
public:
  Vjp(const mlir::OpBuilder &builder, mlir::OpOperand &use, Value grad)
      : Builder(use.getOwner()->getLoc(), builder), op(use.getOwner()),
        index(use.getOperandNumber()), x(use.get()), y(op->getResult(0)), grad(grad) {}

  Value operand(unsigned position) const { return op->getOperand(position); }
  /// The second operand, where `x` is the first of two, and the other way round.
  Value other() const { return operand(1 - index); }

  mlir::Operation *const op;
  /// The operand's position and value.
  const unsigned index;
  const Value x;
  /// The result and its gradient.
  const Value y;
  const Value grad;
};

using Rule = mlir::Value (*)(Vjp &);

/// Each op's rules by its name, one for each operand. An operand that is not a float has a null
/// rule. The last rule also serves any further operands of a variadic op.
using RuleTable = llvm::StringMap<llvm::SmallVector<Rule, 3>>;

const RuleTable &derivativeRules();

} // namespace smallnn::autodiff

#endif

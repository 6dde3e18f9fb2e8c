#include "dialects/Snn/SnnOps.h"

#include "dialects/Snn/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

namespace smallnn::snn {

SmallVector<OpFoldResult> writtenOperands(Operation *op) {
  auto literals = op->getAttrOfType<ArrayAttr>(kLiteralsAttr);
  if (!literals)
    return llvm::to_vector_of<OpFoldResult>(op->getOperands());
  SmallVector<OpFoldResult> operands;
  unsigned next = 0;
  for (Attribute literal : literals)
    operands.push_back(isa<UnitAttr>(literal) ? OpFoldResult(op->getOperand(next++)) : literal);
  return operands;
}

InFlightDiagnostic opError(Operation *op) {
  return emitError(op->getLoc()) << '`' << op->getName().stripDialect() << "` ";
}

bool isOptimizer(Operation *op) {
  return isa<SgdOp, AdamOp, AdamWOp, RmspropOp, AdagradOp, AdadeltaOp, AdamaxOp, RadamOp>(op);
}

static LogicalResult verifyOperands(Operation *op, const Signature &signature) {
  size_t count = op->getNumOperands();
  auto isMissing = [&](OperandAttr operand) {
    return operand.getIndex() < count ? WalkResult::advance() : WalkResult::interrupt();
  };
  if (op->getAttrDictionary().walk(isMissing).wasInterrupted())
    return opError(op) << "has a setting that refers to no operand";
  if (auto literals = op->getAttrOfType<ArrayAttr>(kLiteralsAttr)) {
    if (std::cmp_greater(llvm::count_if(literals, llvm::IsaPred<UnitAttr>), count))
      return opError(op) << "needs one unit in `literals` for each SSA operand";
    for (Attribute literal : literals)
      if (!isa<UnitAttr>(literal) && !readLiteral(literal))
        return opError(op) << "needs each list to hold numbers, or lists of one length, and not "
                              "to be empty";
    count = literals.size();
  }

  size_t most = signature.repeats ? kMaxOperands : signature.operands.size();
  if (count < signature.minOperands || count > most) {
    InFlightDiagnostic error = opError(op) << "takes ";
    if (signature.minOperands != most)
      error << signature.minOperands << " to ";
    error << most << (most == 1 ? " operand" : " operands");
    if (most != 0 && !signature.repeats)
      error << " (" << llvm::join(signature.operands, ", ") << ')';
    return error << ", but has " << count;
  }

  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (source && source->getBlock() == op->getBlock() && !source->isBeforeInBlock(op))
      return opError(op)
          .append("uses a value before its definition")
          .attachNote(source->getLoc())
          .append("it is defined here");
  }
  return success();
}

static LogicalResult verifyLabel(Operation *op, StringRef label) {
  if (label.empty() || label.size() > kMaxNameBytes)
    return opError(op) << "has a name of " << label.size() << " bytes, but a name takes 1 to "
                       << kMaxNameBytes;
  if (!llvm::json::isUTF8(label) ||
      llvm::any_of(label, [](char c) { return llvm::isASCII(c) && !llvm::isPrint(c); }))
    return opError(op) << "needs a name in UTF-8, without control characters";
  return success();
}

static LogicalResult verifyDeclaredType(Operation *op, Type type) {
  prim::Shape shape = prim::shapeOf(type);
  if (cast<ShapedType>(type).getElementType().isInteger(32) ||
      llvm::is_contained(shape, prim::Extent(0)) ||
      llvm::is_contained(shape, prim::Extent(prim::Symbol::Workers)))
    return opError(op) << "cannot have the type " << spell(type);
  return checkLimits(op->getLoc(), shape);
}

LogicalResult verifyStatement(Operation *op, const Signature &signature) {
  for (NamedAttribute unknown : op->getDiscardableAttrs())
    return opError(op) << "has no setting `" << unknown.getName().getValue() << '`';
  auto label = op->getAttrOfType<StringAttr>(kLabelAttr);
  if (failed(verifyOperands(op, signature)) || (label && failed(verifyLabel(op, label))))
    return failure();
  if (op->getNumResults() > signature.maxResults)
    return opError(op) << "has at most " << signature.maxResults << " results";
  if (auto type = op->getAttrOfType<TypeAttr>(kDeclaredTypeAttr))
    return verifyDeclaredType(op, type.getValue());
  if (signature.typed == Presence::Required)
    return opError(op) << "needs a type, as in `: f32[16, 8]`";
  return success();
}

static LogicalResult verifyHoldsStatements(Block &body) {
  for (Operation &op : body)
    if (!op.hasTrait<Statement>())
      return emitError(op.getLoc())
             << '`' << op.getName().getStringRef() << "` cannot be part of a model";
  return success();
}

static LogicalResult verifyBody(Operation *op, ArrayRef<bool> carried, StringRef noun) {
  Block &body = op->getRegion(0).front();
  size_t bindings = writtenOperands(op).size();
  if (carried.size() != bindings || body.getNumArguments() != bindings)
    return opError(op) << "needs one argument, and one flag in `carried`, for each operand";
  if (body.empty() || !isa<YieldOp>(body.back()))
    return opError(op) << "needs `yield` at the end of its body";
  for (Operation &inner : body)
    if (isa<OutputOp, AssignOp>(inner) || isOptimizer(&inner))
      return opError(&inner) << "cannot stand inside " << noun;
  return verifyHoldsStatements(body);
}

LogicalResult ScanOp::verify() {
  if (!llvm::is_contained(getCarried(), false))
    return opError(*this) << "needs a sequence, as in `%step in %sequence`; `arange` makes one";
  return verifyBody(*this, getCarried(), "a scan");
}

LogicalResult OdeintOp::verify() {
  ArrayRef<bool> carried = getCarried();
  if (carried.size() < 2 || carried.front() || llvm::is_contained(carried.drop_front(), false))
    return opError(*this) << "needs `%t in %times`, and then `%y = %start` for each state";
  return verifyBody(*this, carried, "an `odeint`");
}

LogicalResult ModelOp::verify() {
  StringRef name = getSymName();
  if (name.empty() || name.size() > kMaxNameBytes || llvm::isDigit(name.front()) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    return mlir::emitError(getLoc())
           << "a model's name must be a C identifier: up to " << kMaxNameBytes
           << " letters, digits and underscores, with no digit first";
  size_t count = 0;
  getBody()->walk([&](Operation *) { ++count; });
  if (count > kMaxOps)
    return mlir::emitError(getLoc())
           << "the model has " << count << " ops, but the limit is " << kMaxOps;
  return verifyHoldsStatements(*getBody());
}

} // namespace smallnn::snn

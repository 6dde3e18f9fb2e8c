#include "compiler/Target/CPU/CodeBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn::cpu {

Value CodeBuilder::constant(int64_t number) {
  Value &known = constants[{getInsertionBlock(), number}];
  if (!known)
    known = arith::ConstantIntOp::create(*this, number, 64);
  return known;
}

template <typename Op>
Value CodeBuilder::binary(Value a, Value b) {
  Value &known = emitted[{getInsertionBlock(), TypeID::get<Op>(), a, b}];
  if (!known) {
    if constexpr (std::is_same_v<Op, LLVM::GEPOp>)
      known = Op::create(*this, pointerType(), getI8Type(), a, b);
    else
      known = Op::create(*this, a, b);
  }
  return known;
}

Value CodeBuilder::value(Index index) {
  if (index.isConstant())
    return constant(index.offset);
  return index.offset ? binary<arith::AddIOp>(index.base, constant(index.offset)) : index.base;
}

Index CodeBuilder::add(Index a, Index b) {
  if (a.isConstant())
    return b + a.offset;
  return {b.isConstant() ? a.base : binary<arith::AddIOp>(a.base, b.base), a.offset + b.offset};
}

Index CodeBuilder::mul(Index a, Index b) {
  if (a.isConstant())
    std::swap(a, b);
  if (!b.isConstant())
    return binary<arith::MulIOp>(value(a), value(b));
  if (a.isConstant() || b.offset == 0)
    return a.offset * b.offset;
  return {b.offset == 1 ? a.base : binary<arith::MulIOp>(a.base, value(b)), a.offset * b.offset};
}

Index CodeBuilder::min(Index a, Index b) {
  if (a.base == b.base)
    return {a.base, std::min(a.offset, b.offset)};
  return binary<arith::MinSIOp>(value(a), value(b));
}

Index CodeBuilder::div(Index a, Index b) {
  if (b.isConstant() && (a.isConstant() || b.offset == 1))
    return {a.base, a.offset / b.offset};
  return binary<arith::DivUIOp>(value(a), value(b));
}

Index CodeBuilder::evaluate(AffineExpr expression, ArrayRef<Index> variables) {
  if (auto number = dyn_cast<AffineConstantExpr>(expression))
    return number.getValue();
  if (auto variable = dyn_cast<AffineDimExpr>(expression))
    return variables[variable.getPosition()];
  auto operation = cast<AffineBinaryOpExpr>(expression);
  Index a = evaluate(operation.getLHS(), variables);
  Index b = evaluate(operation.getRHS(), variables);
  switch (operation.getKind()) {
  case AffineExprKind::Add:
    return add(a, b);
  case AffineExprKind::Mul:
    return mul(a, b);
  case AffineExprKind::FloorDiv:
    return div(a, b);
  case AffineExprKind::CeilDiv:
    return ceilDiv(a, b);
  default:
    return sub(a, mul(div(a, b), b));
  }
}

Value CodeBuilder::isLess(Index a, Index b) {
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, value(a), value(b));
}

Value CodeBuilder::boolean(bool value) { return arith::ConstantIntOp::create(*this, value, 1); }

Value CodeBuilder::negate(Value condition) {
  return binary<arith::XOrIOp>(condition, boolean(true));
}

Value CodeBuilder::count(Value first, int64_t lanes) {
  auto type = VectorType::get(lanes, first.getType());
  SmallVector<Attribute> steps =
      llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) -> Attribute {
        return getIntegerAttr(first.getType(), lane);
      });
  Value start = createOrFold<vector::BroadcastOp>(type, first);
  return createOrFold<arith::AddIOp>(
      start, arith::ConstantOp::create(*this, DenseElementsAttr::get(type, steps)));
}

Type CodeBuilder::pointerType() { return getType<LLVM::LLVMPointerType>(); }

Value CodeBuilder::null() { return LLVM::ZeroOp::create(*this, pointerType()); }

Value CodeBuilder::isNull(Value pointer) {
  return LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::eq, pointer, null());
}

Value CodeBuilder::advance(Value pointer, Index bytes) {
  if (!bytes.isConstant())
    pointer = binary<LLVM::GEPOp>(pointer, bytes.base);
  return bytes.offset ? binary<LLVM::GEPOp>(pointer, constant(bytes.offset)) : pointer;
}

static unsigned alignmentOf(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIntOrFloat() ? element.getIntOrFloatBitWidth() / 8 : sizeof(void *);
}

Value CodeBuilder::load(Type type, Value pointer, Index bytes) {
  return LLVM::LoadOp::create(*this, type, advance(pointer, bytes), alignmentOf(type));
}

void CodeBuilder::store(Value stored, Value pointer, Index bytes) {
  LLVM::StoreOp::create(*this, stored, advance(pointer, bytes), alignmentOf(stored.getType()));
}

void CodeBuilder::prefetch(Value pointer) {
  LLVM::Prefetch::create(*this, pointer, /*rw=*/0, /*hint=*/3, /*cache=*/1);
}

Values CodeBuilder::loop(Index begin, Index end, int64_t step, Values carried, int64_t unrollUpTo,
                         function_ref<Values(Index, Values)> body) {
  if (begin.base == end.base && end.offset - begin.offset <= unrollUpTo * step) {
    for (; begin.offset < end.offset; begin.offset += step)
      carried = body(begin, carried);
    return carried;
  }
  auto loop = scf::ForOp::create(*this, value(begin), value(end), constant(step), carried,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBody());
  scf::YieldOp::create(*this, body(loop.getInductionVar(), Values(loop.getRegionIterArgs())));
  return loop.getResults();
}

void CodeBuilder::loop(Index begin, Index end, int64_t step, function_ref<void(Index)> body) {
  loop(begin, end, step, {}, /*unrollUpTo=*/1, [&](Index i, const Values &) {
    body(i);
    return Values();
  });
}

Values CodeBuilder::repeat(Values carried, function_ref<Values(Values)> body) {
  auto loop =
      scf::WhileOp::create(*this, TypeRange(ValueRange(carried)), carried, nullptr, nullptr);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBeforeBody());
  Values next = body(Values(loop.getBeforeArguments()));
  scf::ConditionOp::create(*this, next.front(), ArrayRef(next).drop_front());
  setInsertionPointToEnd(loop.getAfterBody());
  scf::YieldOp::create(*this, loop.getAfterArguments());
  return loop.getResults();
}

Values CodeBuilder::choose(Value condition, function_ref<Values()> ifTrue,
                           function_ref<Values()> ifFalse, TypeRange types) {
  auto branch =
      scf::IfOp::create(*this, types, condition, /*addThenBlock=*/true, /*addElseBlock=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(*this, ifTrue());
  setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(*this, ifFalse());
  return branch.getResults();
}

Values CodeBuilder::when(Value condition, Values otherwise, function_ref<Values()> body) {
  return choose(condition, body, [&] { return otherwise; }, ValueRange(otherwise));
}

void CodeBuilder::when(Value condition, function_ref<void()> body) {
  when(condition, {}, [&] {
    body();
    return Values();
  });
}

} // namespace smallnn::cpu

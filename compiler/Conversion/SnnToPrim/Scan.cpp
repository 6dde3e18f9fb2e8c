// Loops along an axis.

#include "compiler/Conversion/SnnToPrim/Layer.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace smallnn::snn {

/// The first axis of `x` from `first` on that has the extent of `lengths`, or its rank.
static int64_t batchAxisOf(Value x, Value lengths, int64_t first = 0) {
  prim::Shape shape = prim::shapeOf(x);
  return std::find(shape.begin() + first, shape.end(), prim::shapeOf(lengths)[0]) - shape.begin();
}

Lowered checkLengths(Lowering &b, Attribute setting, prim::Extent batch, prim::Extent length) {
  Lowered lengths = b.setting(setting);
  if (*lengths && b.literalOf(*lengths))
    lengths = b.convertOperand(*lengths, b.getI64Type());
  if (failed(lengths) || !*lengths)
    return lengths;
  if (Type type = prim::tensorType(batch, b.getI64Type()); lengths->getType() != type)
    return b.error() << "needs `lengths` to be " << spell(type) << ", but got "
                     << spellType(*lengths);
  b.check(isWithin(b, *lengths, 1.0, b.countElements(length, b.getI64Type())), *lengths,
          "length is outside 1 to " + prim::toString(length));
  return lengths;
}

Value clearPadding(Lowering &b, Value sequence, Value lengths) {
  if (!lengths)
    return sequence;
  prim::Shape shape = prim::shapeOf(sequence);
  int64_t batch = batchAxisOf(sequence, lengths, 1);
  if (batch == std::ssize(shape))
    return sequence;
  Value ends = b.broadcast(b.convert(lengths, b.getI32Type()), batch, shape);
  Value isReal = b.compare(CmpIPredicate::slt, positions(b, shape, 0, b.getI32Type()), ends);
  return b.select(isReal, sequence, 0.0);
}

FailureOr<Values> Loop::run(Lowering &b, Body body) const {
  Lowering::InScan scan(b, prim::shapeOf(sequences.front()).front());
  auto carried = llvm::map_to_vector(initial, [&](Value x) { return scan.draft.addCarried(x); });
  auto steps = llvm::map_to_vector(sequences, [&](Value x) { return scan.draft.addSequence(x); });
  FailureOr<Values> yielded = body(carried, steps);
  if (failed(yielded))
    return failure();

  if (lengths) {
    // In i32, a row's length takes one lane beside its f32 state.
    Value isRunning = b.compare(CmpIPredicate::slt, b.convert(scan.position(), b.getI32Type()),
                                scan.outside.convert(lengths, b.getI32Type()));
    for (auto [index, next] : llvm::enumerate(*yielded)) {
      int64_t batch = batchAxisOf(next, lengths);
      if (batch == prim::rankOf(next))
        return b.error() << "has `lengths`, but yields " << spellType(next) << ", without `rows`";
      next = b.select(b.broadcast(isRunning, batch, prim::shapeOf(next)), next,
                      index < carried.size() ? Operand(carried[index]) : 0.0);
    }
  }
  Value promise = lengths && prim::shapeOf(lengths)[0] == prim::Symbol::Rows ? lengths : Value();
  return Values(scan.draft.create(scan.outside, *yielded, reverse, promise).getResults());
}

/// Puts each sequence's axis first, and checks that they have one length.
static LogicalResult alignSequences(Lowering &b, Values &sequences, ArrayRef<int64_t> axes) {
  if (axes.size() != 1 && axes.size() != sequences.size())
    return b.error() << "has " << axes.size() << " axes for " << sequences.size() << " sequences";
  for (auto [index, sequence] : llvm::enumerate(sequences)) {
    FailureOr<int64_t> axis = b.resolveAxis(sequence, axes[index % axes.size()]);
    if (failed(axis))
      return failure();
    sequence = moveAxis(b, sequence, *axis, 0);
    prim::Extent own = prim::shapeOf(sequence)[0];
    if (prim::Extent first = prim::shapeOf(sequences[0])[0]; own != first)
      return b.error() << "has sequences of lengths " << prim::toString(first) << " and "
                       << prim::toString(own);
  }
  return success();
}

static FailureOr<Values> runBody(Lowering &b, ScanOp op, ArrayRef<Value> carried,
                                 ArrayRef<Value> steps) {
  ArrayRef<Value> unbound = carried;
  auto arguments = llvm::map_to_vector(op.getCarried(), [&](bool isCarried) {
    return isCarried ? unbound.consume_front() : steps.consume_front();
  });
  FailureOr<Values> yielded = b.lowerBody(*op.getBody(), arguments);
  if (failed(yielded))
    return failure();
  if (yielded->size() < carried.size())
    return b.error() << "carries " << carried.size() << " values, but yields " << yielded->size();
  for (auto [old, next] : llvm::zip(carried, *yielded))
    if (old.getType() != next.getType())
      return b.error() << "carries " << spellType(old) << ", but yields " << spellType(next)
                       << " for it";
  return yielded;
}

static FailureOr<Values> scan(Lowering &b, ScanOp op) {
  Loop loop = {.reverse = op.getReverse()};
  for (auto [operand, isCarried] : llvm::zip_equal(b.operands(), op.getCarried()))
    (isCarried ? loop.initial : loop.sequences).push_back(operand);
  if (failed(alignSequences(b, loop.sequences, op.getAxis())))
    return failure();
  Lowered lengths =
      checkLengths(b, op.getLengthsAttr(), prim::Symbol::Rows, prim::shapeOf(loop.sequences[0])[0]);
  if (failed(lengths))
    return failure();
  loop.lengths = *lengths;
  for (Value &sequence : loop.sequences)
    sequence = clearPadding(b, sequence, loop.lengths);

  FailureOr<Values> results = loop.run(b, [&](ArrayRef<Value> carried, ArrayRef<Value> steps) {
    return runBody(b, op, carried, steps);
  });
  if (failed(results))
    return failure();
  for (Value &output : llvm::drop_begin(*results, loop.initial.size())) {
    FailureOr<int64_t> axis = b.resolveAxis(output, op.getOutputAxis().value_or(op.getAxis()[0]));
    if (failed(axis))
      return failure();
    output = moveAxis(b, output, 0, *axis);
  }
  return results;
}

void addScanRules(Rules &rules) {
  rules.add<ScanOp>(scan);
  // `lowerBody` takes its operands.
  rules.add<YieldOp>([](Lowering &, YieldOp) { return success(); });
}

} // namespace smallnn::snn

// The primitives that write a place more than once. Each does so in a fixed order, which keeps sums
// the same from run to run with no atomics.
#include "compiler/Conversion/PrimToKernel/Converter.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace smallnn::lowering {

using prim::Shape;
using prim::shapeOf;

static Element join(ArrayRef<AffineExpr> first, ArrayRef<AffineExpr> rest) {
  return llvm::to_vector(llvm::concat<const AffineExpr>(first, rest));
}

kernel::LoopOp Converter::loop(prim::Extent extent, function_ref<void(AffineExpr)> body) {
  auto op = kernel::LoopOp::create(builder, extent);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(op.getBody());
  body(asIndex(op.getVariable()));
  variables.pop_back();
  return op;
}

void Converter::forEachInOrder(Extents shape, Visitor body, Element outer) {
  if (shape.empty())
    return body(outer);
  auto inner = [&](AffineExpr index) {
    forEachInOrder(shape.drop_front(), body, join(outer, index));
  };
  if (shape.front() == 1)
    inner(builder.getAffineConstantExpr(0));
  else
    loop(shape.front(), inner);
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

/// The longest of the rows at hand, which in a tiled schedule are those of one tile.
Converter::Storage Converter::limitOf(Value lengths, prim::Extent extent, Storage limit) {
  Type f64 = builder.getF64Type();
  Type i64 = builder.getI64Type();
  if (!limit.buffer)
    limit = allocate({}, i64);
  fill(limit, [&](const Element &) {
    Value longest = reduce(f64, prim::Combiner::Max, {prim::Symbol::Rows}, [&](const Element &row) {
      return arith::SIToFPOp::create(builder, f64, read(lengths, row));
    });
    Value most = extent.isStatic() ? number(static_cast<double>(extent.size()), i64)
                                   : kernel::ExtentOp::create(builder, i64, extent.symbol());
    longest = arith::MaximumFOp::create(builder, longest, number(0, f64));
    longest =
        arith::MinimumFOp::create(builder, longest, arith::SIToFPOp::create(builder, f64, most));
    return arith::FPToSIOp::create(builder, i64, longest);
  });
  return limit;
}

Value Converter::limitOfSum(Value terms) {
  for (prim::SliceOp slice; (slice = terms.getDefiningOp<prim::SliceOp>()) && slice.getAxis() > 0;)
    terms = slice.getInput();
  auto scan = terms.getDefiningOp<prim::ScanOp>();
  bool isPadded = scan && scan.getLengths() && scan.getLength() != 1 &&
                  cast<OpResult>(terms).getResultNumber() >= scan.getNumCarried();
  return isPadded ? limitOf(scan.getLengths(), scan.getLength()).buffer : Value();
}

/// Whether anything reads the iterations of an output that its scan may skip.
static bool isReadInFull(OpResult output, Value lengths) {
  return llvm::any_of(output.getUses(), [&](OpOperand &use) {
    auto reader = dyn_cast<prim::ScanOp>(use.getOwner());
    return !reader || reader.getLengths() != lengths ||
           use.getOperandNumber() < reader.getNumCarried();
  });
}

/// Replaces each carried value by the next. One that is a view of another is copied aside first.
void Converter::carryOver(prim::ScanOp op) {
  auto arguments = op.getBody()->getArguments().take_front(op.getNumCarried());
  DenseMap<Value, Storage> aside;
  for (auto [argument, next] : llvm::zip(arguments, op.getYielded()))
    if (next != argument && llvm::is_contained(arguments, sourceOf(next)))
      fill(aside[argument] = allocateFor(next), [&](const Element &at) { return read(next, at); });
  for (auto [argument, next] : llvm::zip(arguments, op.getYielded()))
    if (next != argument)
      fill(tensors.lookup(argument), [&](const Element &at) {
        return aside.contains(argument) ? load(aside[argument], at) : read(next, at);
      });
}

LogicalResult Converter::convert(prim::ScanOp op) {
  Block *body = op.getBody();
  size_t numCarried = op.getNumCarried();
  for (auto [argument, initial, result] :
       llvm::zip(body->getArguments(), op.getInitial(), op.getResults())) {
    compute(argument, [&](const Element &at) { return read(initial, at); });
    tensors[result] = tensors.lookup(argument);
  }
  ResultRange outputs = op.getResults().drop_front(numCarried);
  for (Value output : outputs)
    tensors[output] = allocateFor(output);
  auto setOutput = [&](Value output, AffineExpr iteration, Formula formula) {
    forEachElement(ArrayRef(shapeOf(output)).drop_front(), [&](const Element &at) {
      store(formula(at), tensors.lookup(output), join(iteration, at));
    });
  };

  Value lengths = op.getEnds() ? op.getResult(*op.getEnds()) : op.getLengths();
  Storage limit = lengths ? limitOf(lengths, op.getLength()) : Storage();
  LogicalResult result = success();
  kernel::LoopOp scan = loop(op.getLength(), [&](AffineExpr iteration) {
    for (auto [argument, sequence] :
         llvm::zip_equal(body->getArguments().drop_front(numCarried), op.getSequences()))
      iterations[argument] = {sequence, iteration};
    if (result = convert(*body); failed(result))
      return;
    builder.setLoc(op.getLoc());
    for (auto [output, value] : llvm::zip_equal(outputs, op.getYielded().drop_front(numCarried)))
      setOutput(output, iteration, [&](const Element &at) { return read(value, at); });
    carryOver(op);
    if (op.getEnds())
      limitOf(lengths, op.getLength(), limit);
  });
  scan.setReverse(op.getReverse());
  if (!lengths)
    return result;

  scan.getLimitMutable().assign(limit.buffer);
  kernel::LoopOp rest = loop(op.getLength(), [&](AffineExpr iteration) {
    for (OpResult output : outputs)
      if (isReadInFull(output, lengths))
        setOutput(output, iteration,
                  [&](const Element &) { return number(0, getElementTypeOrSelf(output)); });
  });
  rest.getLimitMutable().assign(limit.buffer);
  rest.setBeyond(true);
  if (rest.getBody()->empty())
    rest.erase();
  return result;
}

//===----------------------------------------------------------------------===//
// Overlap-add
//===----------------------------------------------------------------------===//

bool Converter::joinsOverlapAdd(Operation *op) {
  if (!op->hasOneUse() || (*op->user_begin())->getBlock() != op->getBlock())
    return false;
  Operation *user = *op->user_begin();
  if (!isa<prim::ContractOp>(op))
    return isa<prim::OverlapAddOp>(op) && isa<prim::OverlapAddOp>(user);
  auto isTransposition = [](Operation *view) {
    return isa<prim::BroadcastOp>(view) && view->hasOneUse() &&
           prim::rankOf(view->getOperand(0)) == prim::rankOf(view->getResult(0));
  };
  while (isTransposition(user))
    user = *user->user_begin();
  return isa<prim::OverlapAddOp>(user);
}

/// At one place of the window, no two windows meet. So a loop runs over those places, and a nest
/// over everything else. A contraction that gives the windows runs inside that nest.
void Converter::convert(prim::OverlapAddOp op) {
  SmallVector<prim::OverlapAddOp> chain = {op};
  while (auto inner = chain.front().getInput().getDefiningOp<prim::OverlapAddOp>()) {
    if (!joinsOverlapAdd(inner))
      break;
    chain.insert(chain.begin(), inner);
  }
  Value windows = chain.front().getInput();

  Shape together = shapeOf(windows);
  Shape inOrder(together.size(), 1);
  // For each axis at this point of the chain, the axes of `windows` that its index comes from.
  auto origins = llvm::map_to_vector(llvm::seq(together.size()),
                                     [](size_t axis) { return SmallVector<size_t>{axis}; });
  for (prim::OverlapAddOp link : chain) {
    SmallVector<size_t> places = origins[link.getAxis() + 1];
    int64_t span =
        (link.getInput().getType().getDimSize(link.getAxis() + 1) - 1) * link.getDilation();
    if (span >= link.getStride() && link.getInput().getType().getDimSize(link.getAxis()) > 1)
      for (size_t axis : places)
        if (together[axis] != 1)
          std::swap(together[axis], inOrder[axis]);
    origins.erase(origins.begin() + link.getAxis() + 1);
    origins[link.getAxis()].append(places);
  }

  Storage sums = tensors[op] = allocateFor(op);
  bool overlaps = prim::staticElements(inOrder) > 1;
  if (overlaps || prim::staticElements(together) < prim::staticElements(sums.shape))
    fill(sums, [&](const Element &) { return number(0, op.getType().getElementType()); });
  forEachInOrder(inOrder, [&](const Element &place) {
    forEachElement(together, [&](Element element) {
      for (auto [index, ordered] : llvm::zip_equal(element, place))
        index = index + ordered;
      Value term = read(windows, element);
      for (prim::OverlapAddOp link : chain)
        element = unwindow(element, link);
      store(overlaps ? arith::AddFOp::create(builder, load(sums, element), term) : term, sums,
            element);
    });
  });
}

//===----------------------------------------------------------------------===//
// Scatter-add
//===----------------------------------------------------------------------===//

/// The table is never built. A worker sums the entries of one index at the position where it first
/// met that index, and notes that position. Whoever reads the table then asks each worker.
void Converter::convert(prim::ScatterAddOp op) {
  using arith::CmpIPredicate;
  Type i32 = builder.getI32Type();
  Type element = op.getType().getElementType();
  Shape table = shapeOf(op.getType());
  Shape positions = shapeOf(op.getIndices());
  int64_t size = table.front().size();

  Storage sums = allocateFor(op.getInput());
  sums.buffer.getDefiningOp<kernel::BufferOp>().setShared(true);
  sums.buffer.getDefiningOp<kernel::BufferOp>().setWholeBatch(true);
  // The first position of each index, axis by axis. On the first, -1 says that there is none.
  SmallVector<Storage> firsts;
  for (size_t axis = 0; axis < std::max<size_t>(positions.size(), 1); ++axis)
    firsts.push_back(allocate({prim::Symbol::Workers, size}, i32));
  auto worker = [&] { return asIndex(kernel::WorkerOp::create(builder, builder.getIndexType())); };
  auto isAbsent = [&](const Element &at) -> Value {
    return arith::CmpIOp::create(builder, CmpIPredicate::slt, load(firsts[0], at), number(0, i32));
  };
  auto asIndices = [&](ArrayRef<Value> numbers) {
    return llvm::map_to_vector(numbers.take_front(positions.size()), [&](Value narrow) {
      return asIndex(arith::ExtSIOp::create(builder, builder.getI64Type(), narrow));
    });
  };

  forEachElement({size}, [&](const Element &index) {
    store(number(-1, i32), firsts[0], {worker(), index[0]});
  }).setOwner(kernel::Owner::Each);

  forEachInOrder(positions, [&](const Element &at) {
    auto own = [&] { return Element{worker(), asIndexBelow(read(op.getIndices(), at), size)}; };
    auto here = [&](size_t axis) { return at.empty() ? number(0, i32) : position(at[axis], i32); };
    Storage isNew = allocate({}, builder.getI1Type());
    forEachElement({}, [&](const Element &) {
      Element index = own();
      Value absent = isAbsent(index);
      auto first = llvm::map_to_vector(llvm::seq(firsts.size()), [&](size_t axis) -> Value {
        return arith::SelectOp::create(builder, absent, here(axis), load(firsts[axis], index));
      });
      for (auto [value, storage] : llvm::zip_equal(first, firsts))
        store(value, storage, index);
      store(absent, isNew, {});
    }).setOwner(kernel::Owner::First);
    forEachElement(ArrayRef(table).drop_front(), [&](const Element &rest) {
      Element index = own();
      Element target = join(
          asIndices(llvm::map_to_vector(firsts, [&](const Storage &s) { return load(s, index); })),
          rest);
      Value earlier =
          arith::SelectOp::create(builder, load(isNew, {}), number(0, element), load(sums, target));
      store(arith::AddFOp::create(builder, earlier, read(op.getInput(), join(at, rest))), sums,
            target);
    }).setOwner(kernel::Owner::First);
  });

  compute(op, [&](const Element &at) {
    return reduce(element, prim::Combiner::Sum, {prim::Symbol::Workers}, [&](const Element &asked) {
      Element index = {asked[0], at[0]};
      Value absent = isAbsent(index);
      auto first = llvm::map_to_vector(firsts, [&](const Storage &storage) -> Value {
        return arith::SelectOp::create(builder, absent, number(0, i32), load(storage, index));
      });
      Value sum = load(sums, join(asIndices(first), ArrayRef(at).drop_front()));
      return arith::SelectOp::create(builder, absent, number(0, element), sum);
    });
  });
}

} // namespace smallnn::lowering

#include "compiler/Target/CPU/RowOrder.h"

#include "compiler/Analysis/NestLoops.h"

using namespace mlir;

namespace smallnn::cpu {

constexpr int64_t kRowsFilledAtOnce = 16;

static Index place(CodeBuilder &builder, Index index) {
  return builder.mul(index, sizeof(int64_t));
}

static Value rowAt(CodeBuilder &builder, const Batch &batch, Index position) {
  Index inCall = builder.add(batch.start, position);
  return builder
      .when(builder.negate(builder.isNull(batch.order)), {builder.value(inCall)},
            [&] {
              return Values{
                  builder.load(builder.getI64Type(), batch.order, place(builder, inCall))};
            })
      .front();
}

void fillRowTable(CodeBuilder &builder, Operation *scope, const Frame &frame, const Batch &batch) {
  if (!frame.rowTable)
    return;
  int64_t padding = 1;
  scope->walk([&](kernel::NestOp nest) {
    RegisterPlan plan = RegisterPlan::of(nest);
    NestLoops loops(nest);
    for (int64_t axis : llvm::seq(std::ssize(plan.block)))
      if (loops.extents[axis] == prim::Symbol::Rows)
        padding = std::max(padding, plan.block[axis]);
    if (plan.dotAxis && loops.extents[*plan.dotAxis] == prim::Symbol::Rows)
      padding = std::max(padding, plan.dotLanes);
  });
  if (frame.positions)
    return builder.loop(0, builder.roundUp(frame.rows, padding), 1, [&](Index row) {
      Index sorted = builder.add(frame.tileStart, builder.min(row, frame.rows + -1));
      Index position = builder.load(builder.getI64Type(), frame.positions, place(builder, sorted));
      builder.store(rowAt(builder, batch, position), frame.rowTable, place(builder, row));
    });

  Index first = builder.add(batch.start, frame.tileStart);
  Index last = builder.add(first, frame.rows) + -1;
  // `rowsAt` gives the rows at some consecutive positions.
  auto fill = [&](function_ref<Value(Index, VectorType)> rowsAt) {
    auto run = [&](Index begin, Index end, int64_t length, auto positionOf) {
      auto type = VectorType::get(length, builder.getI64Type());
      builder.loop(begin, end, length, [&](Index row) {
        builder.store(rowsAt(positionOf(builder.add(first, row)), type), frame.rowTable,
                      place(builder, row));
      });
    };
    Index whole = 0;
    if (scope->getParentOfType<kernel::ScheduleOp>().getTypicalRows() >= kRowsFilledAtOnce) {
      whole = builder.mul(builder.div(frame.rows, kRowsFilledAtOnce), kRowsFilledAtOnce);
      run(0, whole, kRowsFilledAtOnce, std::identity());
    }
    run(whole, builder.roundUp(frame.rows, padding), 1,
        [&](Index position) { return padding > 1 ? builder.min(position, last) : position; });
  };
  Value inOrder = builder.isNull(batch.order);
  builder.when(inOrder, [&] {
    fill([&](Index position, VectorType type) {
      return builder.count(builder.value(position), type.getNumElements());
    });
  });
  builder.when(builder.negate(inOrder), [&] {
    fill([&](Index position, VectorType type) {
      return builder.load(type, batch.order, place(builder, position));
    });
  });
}

/// A counting sort into classes of nearly equal length.
void sortByLength(CodeBuilder &builder, const Frame &frame, const Batch &batch, Value lengths,
                  Value counts, Index begin, Index end) {
  Type i64 = builder.getI64Type();
  // The lengths are not checked yet, so any number must find a class.
  auto lengthAt = [&](Index position) -> Value {
    Value length = builder.load(i64, lengths, place(builder, rowAt(builder, batch, position)));
    return arith::MinUIOp::create(builder, length, builder.value(INT32_MAX));
  };
  Index longest =
      builder
          .loop(begin, end, 1, {builder.value(1)}, /*unrollUpTo=*/1,
                [&](Index position, Values most) {
                  return Values{arith::MaxSIOp::create(builder, most[0], lengthAt(position))};
                })
          .front();
  // Gives the count of the position's class, and raises it.
  auto take = [&](Index position) {
    Index shortfall = builder.sub(longest, lengthAt(position));
    Index offset = place(builder, builder.div(builder.mul(shortfall, kLengthClasses - 1), longest));
    Index count = builder.load(i64, counts, offset);
    builder.store(builder.value(count + 1), counts, offset);
    return count;
  };

  builder.loop(0, kLengthClasses, 1,
               [&](Index each) { builder.store(builder.value(0), counts, place(builder, each)); });
  builder.loop(begin, end, 1, [&](Index position) { take(position); });
  builder.loop(0, kLengthClasses, 1, {builder.value(begin)}, /*unrollUpTo=*/1,
               [&](Index each, Values start) {
                 Index count = builder.load(i64, counts, place(builder, each));
                 builder.store(start[0], counts, place(builder, each));
                 return Values{builder.value(builder.add(start[0], count))};
               });
  builder.loop(begin, end, 1, [&](Index position) {
    builder.store(builder.value(position), frame.positions, place(builder, take(position)));
  });
}

} // namespace smallnn::cpu

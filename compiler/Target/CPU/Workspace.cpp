#include "compiler/Target/CPU/Workspace.h"

using namespace mlir;

namespace smallnn::cpu {

using kernel::kCacheLineBytes;

Workspace::Workspace(CodeBuilder &builder, kernel::ScheduleOp schedule, const Frame &frame)
    : builder(builder), frame(frame), sharedBytes(schedule.getSharedBytes()),
      // The spare lines keep a prefetcher from pulling in a neighbour's data.
      workerStride(schedule.getWorkerBytes() + (4 * kCacheLineBytes)) {
  bytes = faultOffset(frame.workers);
  if (schedule.getSortedBy()) {
    positionsOffset = bytes;
    bytes = builder.add(
        bytes, builder.roundUp(builder.mul(frame.batchRows, sizeof(int64_t)), kCacheLineBytes));
  }
  for (auto buffer : schedule.getOps<kernel::BufferOp>()) {
    if (std::optional<int64_t> offset = buffer.getOffset()) {
      placements[buffer] = buffer.getShared()
                               ? Placement{*offset}
                               : Placement{sharedBytes + kCacheLineBytes + *offset, workerStride};
      continue;
    }
    Index size = builder.roundUp(measure(Layout(buffer), frame.batchRows).second, kCacheLineBytes);
    Placement placement{.offset = bytes};
    if (buffer.getPerTile()) {
      placement.tileStride = size;
      Index rowsEach = builder.ceilDiv(frame.batchRows, frame.workers);
      size = builder.mul(size, builder.ceilDiv(rowsEach, *schedule.getRowCapacity()));
    }
    if (!buffer.getShared()) {
      placement.workerStride = size;
      size = builder.mul(size, frame.workers);
    }
    placements[buffer] = placement;
    bytes = builder.add(bytes, size);
  }
}

Value Workspace::saturatedBytes(kernel::ScheduleOp schedule) const {
  // Far above any memory, and far enough below 2^63 to leave room for each worker's copy.
  constexpr int64_t kMostBytes = int64_t{1} << 50;
  auto real = [&](Index number) -> Value {
    return arith::SIToFPOp::create(builder, builder.getF64Type(), builder.value(number));
  };
  Value total = real(0);
  for (auto buffer : schedule.getOps<kernel::BufferOp>()) {
    if (buffer.getOffset())
      continue;
    Layout layout(buffer);
    Value size = real(layout.elementBytes);
    for (int64_t axis : layout.order)
      size = arith::MulFOp::create(builder, size,
                                   real(frame.sizeOf(layout.sizes[axis], frame.batchRows)));
    if (buffer.getPerTile())
      size = arith::MulFOp::create(
          builder, size, real(builder.ceilDiv(frame.batchRows, *schedule.getRowCapacity())));
    total = arith::AddFOp::create(builder, total, size);
  }
  Value fits = arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, total, real(kMostBytes));
  return arith::SelectOp::create(builder, fits, builder.value(bytes), builder.value(INT64_MAX));
}

std::pair<SmallVector<Index>, Index> Workspace::measure(const Layout &layout,
                                                        Index rowCount) const {
  SmallVector<Index> strides(layout.sizes.size());
  Index size = layout.elementBytes;
  for (int64_t axis : layout.order) {
    strides[axis] = size;
    size = builder.mul(size, frame.sizeOf(layout.sizes[axis], rowCount));
  }
  return {strides, size};
}

Index Workspace::faultOffset(Index worker) const {
  return builder.mul(worker, workerStride) + sharedBytes;
}

View Workspace::view(kernel::BufferOp buffer, Value start, const Frame &user) const {
  Layout layout(buffer);
  const Placement &placement = placements.at(buffer);
  SmallVector<Index> strides = measure(layout, frame.batchRows).first;
  Index offset = builder.add(placement.offset, builder.mul(user.tile, placement.tileStride));
  if (!layout.sizes.empty() && layout.sizes.front() == prim::Symbol::Workers)
    strides.front() = placement.workerStride;
  else
    offset = builder.add(offset, builder.mul(user.worker, placement.workerStride));
  return {builder.advance(start, offset), strides};
}

} // namespace smallnn::cpu

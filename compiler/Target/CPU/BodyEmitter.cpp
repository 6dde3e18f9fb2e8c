#include "compiler/Target/CPU/BodyEmitter.h"

#include "compiler/Analysis/Layout.h"
#include "compiler/Target/Artifact/Descriptor.h"
#include "compiler/Target/CPU/Shuffles.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "smallnn/abi.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace smallnn::cpu {

static Point moved(Point point, int64_t axis, int64_t by) {
  point[axis] = point[axis] + by;
  return point;
}

//===----------------------------------------------------------------------===//
// Boxes
//===----------------------------------------------------------------------===//

SmallVector<Point> Box::vectors() const {
  auto stepOf = [&](int64_t axis) { return axis == laneAxis ? lanes : 1; };
  SmallVector<int64_t> axes = llvm::to_vector(llvm::seq(std::ssize(sizes)));
  llvm::stable_sort(axes, [&](int64_t a, int64_t b) {
    return llvm::divideCeil(sizes[a], stepOf(a)) > llvm::divideCeil(sizes[b], stepOf(b));
  });
  SmallVector<Point> points = {origin};
  for (int64_t axis : axes) {
    SmallVector<Point> more;
    for (const Point &point : points)
      for (int64_t by = 0; by < sizes[axis]; by += stepOf(axis))
        more.push_back(moved(point, axis, by));
    points = std::move(more);
  }
  return points;
}

int64_t Box::remaining(const Point &point, int64_t axis) const {
  return origin[axis].offset + sizes[axis] - point[axis].offset;
}

int64_t Box::usedLanes(const Point &point) const {
  return std::min(lanes, remaining(point, *laneAxis));
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Type BodyEmitter::widen(Type element) const {
  return box.laneAxis ? VectorType::get(box.lanes, element) : element;
}

bool BodyEmitter::variesAcrossLanes(Value scalar) const {
  return box.laneAxis && context.loops.variesWith(scalar, *box.laneAxis);
}

BodyEmitter::Key BodyEmitter::keyOf(Value scalar, const Point &point, bool asVector) const {
  SmallVector<int64_t, 4> offsets;
  for (int64_t axis : llvm::seq(std::ssize(point)))
    if (context.loops.variesWith(scalar, axis))
      offsets.push_back(point[axis].offset);
  return {scalar.getAsOpaquePointer(), asVector, offsets};
}

Value BodyEmitter::get(Value scalar, const Point &point) {
  return lookup(scalar, point, box.laneAxis.has_value());
}

void BodyEmitter::set(Value scalar, const Point &point, Value emitted) {
  known[keyOf(scalar, point, box.laneAxis.has_value())] = emitted;
}

Value BodyEmitter::lookup(Value scalar, const Point &point, bool asVector) {
  Value &value = known[keyOf(scalar, point, asVector)];
  if (value)
    return value;
  if (asVector && !variesAcrossLanes(scalar))
    value = builder.createOrFold<vector::BroadcastOp>(widen(scalar.getType()),
                                                      lookup(scalar, point, false));
  else
    value = emit(scalar.getDefiningOp(), point, asVector);
  return value;
}

Value BodyEmitter::emit(Operation *op, const Point &point, bool asVector) {
  const Frame &frame = context.frame;
  if (auto access = dyn_cast<kernel::LoadOp>(op))
    return load(access, point, asVector);
  if (auto index = dyn_cast<kernel::PositionOp>(op))
    return position(index, point, asVector);
  if (auto extent = dyn_cast<kernel::ExtentOp>(op))
    return builder.value(frame.sizeOf(extent.getSymbol(), frame.batchRows));
  if (isa<kernel::FirstTileOp>(op))
    return builder.isLess(frame.tile, 1);

  Values operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return lookup(operand, point, asVector); });
  Type type = op->getResult(0).getType();
  Operation *copy = builder.insert(op->cloneWithoutRegions());
  copy->setOperands(operands);
  copy->getResult(0).setType(asVector ? widen(type) : type);
  return copy->getResult(0);
}

Value BodyEmitter::fromLanes(Type element, const Point &point,
                             function_ref<Value(const Point &)> scalarAt) {
  Values lanes;
  for (int64_t lane : llvm::seq(box.usedLanes(point)))
    lanes.push_back(scalarAt(moved(point, *box.laneAxis, lane)));
  Type type = VectorType::get(std::ssize(lanes), element);
  return resize(builder, vector::FromElementsOp::create(builder, type, lanes), box.lanes);
}

Value BodyEmitter::position(kernel::PositionOp op, const Point &point, bool asVector) {
  auto indexAt = [&](const Point &at) {
    return indicesAt(op.getMap(), op.getIndices(), at, /*countsFromBatch=*/true).front();
  };
  auto narrow = [&](Index index) {
    Value value = builder.value(index);
    return op.getType().isInteger(64) ? value
                                      : builder.createOrFold<arith::TruncIOp>(op.getType(), value);
  };
  Index first = indexAt(point);
  if (!asVector)
    return narrow(first);

  bool counts = llvm::all_of(llvm::seq(box.lanes), [&](int64_t lane) {
    Index index = indexAt(moved(point, *box.laneAxis, lane));
    return index.base == first.base && index.offset == first.offset + lane;
  });
  return counts
             ? builder.count(narrow(first), box.lanes)
             : fromLanes(op.getType(), point, [&](const Point &at) { return narrow(indexAt(at)); });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

SmallVector<Index> BodyEmitter::indicesAt(AffineMap map, ValueRange variables, const Point &point,
                                          bool countsFromBatch) {
  const Frame &frame = context.frame;
  SmallVector<Index> values = llvm::map_to_vector(variables, [&](Value variable) -> Index {
    if (variable.getDefiningOp<kernel::WorkerOp>())
      return frame.worker;
    if (auto data = variable.getDefiningOp<arith::IndexCastOp>())
      return lookup(data.getIn(), point, /*asVector=*/false);
    Index index = kernel::LoopOp::of(variable) ? frame.iterations.at(variable)
                                               : point[context.loops.axisOf(variable)];
    return countsFromBatch && context.loops.runsOverRows(variable) ? positionOf(index) : index;
  });
  return llvm::map_to_vector(map.getResults(),
                             [&](AffineExpr index) { return builder.evaluate(index, values); });
}

Index BodyEmitter::positionOf(Index row) {
  const Frame &frame = context.frame;
  if (!frame.positions)
    return builder.add(row, frame.tileStart);
  Index place = builder.add(builder.min(row, frame.rows + -1), frame.tileStart);
  return builder.load(builder.getI64Type(), frame.positions, builder.mul(place, sizeof(int64_t)));
}

Index BodyEmitter::dataRow(Index row) {
  Block *here = builder.getInsertionBlock();
  for (Block *block = here; block; block = block->getParentOp()->getBlock())
    if (Value loaded = context.dataRows.lookup({block, row.base, row.offset}))
      return loaded;
  return context.dataRows[{here, row.base, row.offset}] = builder.load(
             builder.getI64Type(), context.frame.rowTable, builder.mul(row, sizeof(int64_t)));
}

Value BodyEmitter::address(const Access &access, const Point &point) {
  const View &view = context.views.at(access.buffer);
  bool scattered = hasScatteredRows(access.buffer);
  Index bytes;
  for (auto [axis, index] : llvm::enumerate(indicesAt(access.map, access.indices, point))) {
    if (scattered && access.buffer.getType().getShape()[axis] == prim::Symbol::Rows)
      index = dataRow(index);
    bytes = builder.add(bytes, builder.mul(index, view.strides[axis]));
  }
  return builder.advance(view.pointer, bytes);
}

bool BodyEmitter::isContiguous(const Access &access, int64_t axis) const {
  std::optional<int64_t> walked = access.axisWalkedBy(context.loops.variables[axis]);
  return walked && walked == Layout(access.buffer).contiguousAxis();
}

/// A whole vector where its unused lanes fall on the buffer's own padding, else the used lanes.
int64_t BodyEmitter::accessibleLanes(const Access &access, int64_t axis, int64_t used,
                                     int64_t lanes) const {
  if (used == lanes)
    return lanes;
  Layout layout(access.buffer);
  int64_t inner = *layout.contiguousAxis();
  prim::Extent extent = context.loops.extents[axis];
  bool endsWithBuffer = access.isIndexedBy(inner, context.loops.variables[axis]) &&
                        access.buffer.getType().getShape()[inner] == extent;
  bool hasRoom = extent.isStatic() && extent.size() - used + lanes <= layout.sizes[inner].size();
  return endsWithBuffer && hasRoom ? lanes : used;
}

Value BodyEmitter::loadRun(const Access &access, const Point &point, int64_t axis, int64_t lanes) {
  int64_t count = accessibleLanes(access, axis, std::min(lanes, box.remaining(point, axis)), lanes);
  Type type = VectorType::get(count, Layout(access.buffer).storedType);
  return resize(builder, builder.load(type, address(access, point)), lanes);
}

/// Loads a run along `axis` for each lane, which gives the vectors of several points at once.
Value BodyEmitter::loadTransposed(const Access &access, const Point &point, int64_t axis) {
  int64_t group = groupLanes(Layout(access.buffer).storedType, box.lanes);
  Values runs;
  for (int64_t lane : llvm::seq(box.lanes))
    runs.push_back(lane < box.usedLanes(point)
                       ? loadRun(access, moved(point, *box.laneAxis, lane), axis, group)
                       : runs.back());
  Values vectors = transpose(builder, runs);
  for (int64_t next : llvm::seq<int64_t>(1, std::min(group, box.remaining(point, axis))))
    set(access.op->getResult(0), moved(point, axis, next), fromStored(access, vectors[next]));
  return vectors.front();
}

Value BodyEmitter::load(const Access &access, const Point &point, bool asVector) {
  Type type = Layout(access.buffer).storedType;
  auto loadScalar = [&](const Point &at) { return builder.load(type, address(access, at)); };
  if (!asVector)
    return fromStored(access, loadScalar(point));
  if (isContiguous(access, *box.laneAxis))
    return fromStored(access, loadRun(access, point, *box.laneAxis, box.lanes));
  for (int64_t axis : llvm::seq(std::ssize(point)))
    if (box.remaining(point, axis) > 1 && isContiguous(access, axis))
      return fromStored(access, loadTransposed(access, point, axis));
  return fromStored(access, fromLanes(type, point, loadScalar));
}

Value BodyEmitter::fromStored(const Access &access, Value stored) {
  if (!access.buffer.getType().getElementType().isInteger(1))
    return stored;
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(stored.getType()));
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, stored, zero);
}

void BodyEmitter::store(const Access &access, Value value, const Point &point) {
  if (Type type = widen(Layout(access.buffer).storedType); type != value.getType())
    value = access.buffer.getDefiningOp<kernel::BufferOp>()
                ? Value(arith::ExtSIOp::create(builder, type, value))
                : Value(arith::ExtUIOp::create(builder, type, value));
  if (!box.laneAxis)
    return builder.store(value, address(access, point));

  int64_t axis = *box.laneAxis;
  int64_t used = box.usedLanes(point);
  if (isContiguous(access, axis))
    return builder.store(resize(builder, value, accessibleLanes(access, axis, used, box.lanes)),
                         address(access, point));
  for (int64_t lane : llvm::seq(used))
    builder.store(vector::ExtractOp::create(builder, value, lane),
                  address(access, moved(point, axis, lane)));
}

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

static Value messageOf(CodeBuilder &builder, kernel::CheckOp op) {
  std::string text = artifact::faultMessage(op);
  text.push_back('\0');

  auto module = op->getParentOfType<ModuleOp>();
  std::string name = "message_" + llvm::utohexstr(llvm::xxh3_64bits(text));
  if (!module.lookupSymbol(name))
    return LLVM::createGlobalString(op.getLoc(), builder, name, text, LLVM::Linkage::Private);
  return LLVM::AddressOfOp::create(builder, builder.pointerType(), name);
}

void BodyEmitter::check(kernel::CheckOp op, const Point &point) {
  Value fault = context.frame.fault;
  Value fails = builder.negate(get(op.getCondition(), point));
  Value value = get(op.getValue(), point);
  builder.when(fails, [&] {
    Value earlier = builder.load(builder.pointerType(), fault, offsetof(snn_fault, message));
    builder.when(builder.isNull(earlier), [&] {
      std::optional<int64_t> rows = rowsAxisOf(context.loops.extents);
      builder.store(messageOf(builder, op), fault, offsetof(snn_fault, message));
      builder.store(builder.value(op.getGrowsTape() ? Index(SNN_TAPE_IS_FULL)
                                  : rows            ? dataRow(point[*rows])
                                                    : -1),
                    fault, offsetof(snn_fault, row));
      builder.store(value, fault, offsetof(snn_fault, value));
    });
  });
}

void BodyEmitter::anticipate() {
  const NestLoops &loops = context.loops;
  std::optional<int64_t> rows = rowsAxisOf(ArrayRef(loops.extents).take_front(loops.rank));
  for (const Access &access : accessesIn(loops.reduction))
    if (rows && hasScatteredRows(access.buffer))
      for (int64_t row : llvm::seq(box.sizes[*rows]))
        dataRow(box.origin[*rows] + row);

  // The reduction is long enough to hide the misses of the large arrays that follow it.
  int64_t cacheBytes = kernel::TargetAttr::of(loops.nest).getLocalBytes();
  for (auto load : kernel::NestOp(loops.nest).getOps<kernel::LoadOp>()) {
    Layout layout(load.getBuffer());
    if (!box.laneAxis || Access(load).isIndirect() || !isContiguous(load, *box.laneAxis) ||
        2 * layout.bytes().value_or(0) <= cacheBytes)
      continue;
    for (const Point &point : box.vectors())
      if (int64_t along = point[*box.laneAxis].offset - box.origin[*box.laneAxis].offset;
          along * layout.elementBytes % kernel::kCacheLineBytes == 0)
        builder.prefetch(address(load, point));
  }
}

void BodyEmitter::finish(const Point &point) {
  kernel::NestOp nest = context.loops.nest;
  // An update in place must have read the old values before it stores any new one.
  for (auto op : nest.getOps<kernel::StoreOp>())
    get(op.getValue(), point);
  for (auto op : nest.getOps<kernel::CheckOp>())
    check(op, point);
  for (auto op : nest.getOps<kernel::StoreOp>())
    store(op, get(op.getValue(), point), point);
}

} // namespace smallnn::cpu

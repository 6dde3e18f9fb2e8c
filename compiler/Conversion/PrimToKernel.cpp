#include "compiler/Passes.h"
#include "compiler/Schedule/NestBuilder.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace smallnn {
#define GEN_PASS_DEF_PRIMTOKERNEL
#include "compiler/Passes.h.inc"

namespace {

using prim::Extent;
using prim::Shape;
using prim::shapeOf;

/// One element of a tensor, as functions of the loop variables.
using Element = SmallVector<AffineExpr>;

/// Loops and buffers leave out axes of size one, so that `[rows, 1]` fuses with `[rows]`.
template <typename T>
SmallVector<T> squeeze(ArrayRef<T> items, ArrayRef<Extent> shape) {
  SmallVector<T> kept;
  for (auto [item, extent] : llvm::zip_equal(items, shape))
    if (extent != 1)
      kept.push_back(item);
  return kept;
}

SmallVector<Extent> squeeze(ArrayRef<Extent> shape) { return squeeze(shape, shape); }

kernel::BufferType bufferTypeOf(Type tensor) {
  return kernel::BufferType::get(tensor.getContext(), getElementTypeOrSelf(tensor),
                                 squeeze(shapeOf(tensor)));
}

Element pick(const Element &element, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return element[axis]; });
}

/// The element of a tensor of shape `from` that a reshape to `to` puts at `element`.
Element unreshape(ArrayRef<AffineExpr> element, ArrayRef<Extent> to, ArrayRef<Extent> from,
                  AffineExpr zero) {
  SmallVector<AffineExpr> indices = squeeze(element, to);
  SmallVector<Extent> extents = squeeze(to);
  Element source(from.size(), zero);
  size_t next = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1)
      continue;
    if (!from[axis].isStatic()) {
      source[axis] = indices[next++];
      continue;
    }
    // The shortest runs of axes with equal sizes regroup among themselves alone.
    size_t first = axis;
    int64_t fromSize = from[axis].size();
    int64_t toSize = 1;
    AffineExpr linear = zero;
    while (toSize != fromSize) {
      if (fromSize < toSize) {
        fromSize *= from[++axis].size();
        continue;
      }
      linear = linear * extents[next].size() + indices[next];
      toSize *= extents[next++].size();
    }
    for (size_t inner = axis; inner > first; --inner) {
      source[inner] = linear % from[inner].size();
      linear = linear.floorDiv(from[inner].size());
    }
    source[first] = linear;
  }
  return source;
}

/// Gives each computing op a nest and a buffer of its own. Views turn into index arithmetic.
class EntryConverter {
public:
  EntryConverter(prim::EntryOp entry, SymbolTable &symbols)
      : entry(entry), symbols(symbols), builder(entry.getLoc(), entry) {}

  LogicalResult convert() {
    auto schedule = kernel::ScheduleOp::create(builder, entry.getKind());
    builder.setInsertionPointToEnd(schedule.getBody());
    steps = kernel::StepsOp::create(builder);
    builder.createBlock(&steps.getBodyRegion());

    for (Operation &op : *entry.getBody())
      if (!isa<prim::WriteOp>(op) && failed(convert(&op)))
        return failure();
    // A slot may be written from a view of another that is written too, so all values are
    // complete before the first write.
    for (auto write : entry.getOps<prim::WriteOp>())
      if (!isComputed(write.getValue()))
        copyToTemporary(write);
    for (auto write : entry.getOps<prim::WriteOp>())
      commit(write);
    return success();
  }

private:
  LogicalResult convert(Operation *op) {
    builder.setLoc(op->getLoc());
    if (isa<prim::BroadcastOp, prim::ReshapeOp, prim::SliceOp, prim::IotaOp, prim::ExtentOp,
            prim::ReadOp, arith::ConstantOp>(op))
      return success();
    if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect())) {
      convertElementwise(op);
      return success();
    }
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<prim::ContractOp, prim::ReduceOp, prim::ConcatOp, prim::CheckOp>([&](auto known) {
          convert(known);
          return success();
        })
        .Default([](Operation *other) {
          return other->emitOpError(
              "has no machine code yet; only the reference evaluator runs it");
        });
  }

  void convertElementwise(Operation *op) {
    Value result = op->getResult(0);
    compute(result, [&](const Element &element) {
      SmallVector<Value> operands = llvm::map_to_vector(
          op->getOperands(), [&](Value operand) { return read(operand, element); });
      return cloneWithoutRegions(builder, op, getElementTypeOrSelf(result), operands)->getResult(0);
    });
  }

  void convert(prim::ContractOp op) {
    int64_t rank = op.getType().getRank();
    llvm::SmallMapVector<int64_t, Extent, 4> summed;
    for (auto [label, extent] : llvm::zip(op.getLhsAxes(), shapeOf(op.getLhs())))
      if (label >= rank)
        summed.insert({label, extent});
    compute(op, [&](const Element &element) {
      return reduce(op, prim::Combiner::Sum, Shape(summed.values()), [&](const Element &inner) {
        auto select = [&](ArrayRef<int64_t> labels) {
          return llvm::map_to_vector(labels, [&](int64_t label) {
            return label < rank ? element[label] : inner[summed.find(label) - summed.begin()];
          });
        };
        Value lhs = read(op.getLhs(), select(op.getLhsAxes()));
        return arith::MulFOp::create(builder, lhs, read(op.getRhs(), select(op.getRhsAxes())));
      });
    });
  }

  void convert(prim::ReduceOp op) {
    Shape input = shapeOf(op.getInput());
    Shape reduced(llvm::map_range(op.getAxes(), [&](int64_t axis) { return input[axis]; }));
    compute(op, [&](const Element &element) {
      return reduce(op, op.getCombiner(), reduced, [&](const Element &inner) {
        Element source = element;
        for (auto [axis, index] : llvm::zip(op.getAxes(), inner))
          source.insert(source.begin() + axis, index);
        return read(op.getInput(), source);
      });
    });
  }

  void convert(prim::ConcatOp op) {
    Value joined = buffers[op] = builder.temporary(steps, bufferTypeOf(op.getType()));
    int64_t start = 0;
    for (Value input : op.getInputs()) {
      forEachElement(input, [&](const Element &element) {
        Element target = element;
        target[op.getAxis()] = target[op.getAxis()] + start;
        store(read(input, element), joined, op, target);
      });
      start += shapeOf(input)[op.getAxis()].size();
    }
  }

  void convert(prim::CheckOp op) {
    forEachElement(op.getCondition(), [&](const Element &element) {
      Value value = read(op.getValue(), element);
      if (isa<IntegerType>(value.getType()))
        value = arith::SIToFPOp::create(builder, builder.getF64Type(), value);
      else if (value.getType().isF32())
        value = arith::ExtFOp::create(builder, builder.getF64Type(), value);
      kernel::CheckOp::create(builder, read(op.getCondition(), element), value, op.getMessage());
    });
  }

  /// Whether `tensor` is a temporary, or a view of one or of no memory at all.
  bool isComputed(Value tensor) const {
    while (isa<prim::BroadcastOp, prim::ReshapeOp, prim::SliceOp>(tensor.getDefiningOp()))
      tensor = tensor.getDefiningOp()->getOperand(0);
    return !tensor.getDefiningOp<prim::ReadOp>();
  }

  void copyToTemporary(prim::WriteOp write) {
    builder.setLoc(write.getLoc());
    compute(write.getValue(), [&](const Element &at) { return read(write.getValue(), at); });
  }

  void commit(prim::WriteOp write) {
    builder.setLoc(write.getLoc());
    Value value = write.getValue();
    Value slot = slotBuffer(write.getSlotAttr(), value.getType());
    kernel::NestOp nest = forEachElement(
        value, [&](const Element &element) { store(read(value, element), slot, value, element); });
    auto declaration = symbols.lookup<prim::SlotOp>(write.getSlot());
    nest.setCommits(declaration.getRole() != prim::Role::Output);
  }

  /// Adds loop variables for `shape`, and gives the element that they pick.
  Element addVariables(ArrayRef<Extent> shape, ValueRange added) {
    unsigned next = variables.size();
    llvm::append_range(variables, added);
    return llvm::map_to_vector(shape, [&](Extent extent) {
      return extent == 1 ? builder.getAffineConstantExpr(0) : builder.getAffineDimExpr(next++);
    });
  }

  kernel::NestOp forEachElement(Value tensor, function_ref<void(const Element &)> body) {
    Shape shape = shapeOf(tensor);
    return builder.nest(squeeze(shape), [&](ValueRange added) {
      variables.clear();
      body(addVariables(shape, added));
    });
  }

  void compute(Value tensor, function_ref<Value(const Element &)> body) {
    Value buffer = builder.temporary(steps, bufferTypeOf(tensor.getType()));
    forEachElement(tensor, [&](const Element &at) { store(body(at), buffer, tensor, at); });
    buffers[tensor] = buffer;
  }

  Value reduce(Value result, prim::Combiner combiner, ArrayRef<Extent> shape,
               function_ref<Value(const Element &)> term) {
    if (squeeze(shape).empty())
      return term(addVariables(shape, {}));
    return builder.reduce(getElementTypeOrSelf(result), combiner, squeeze(shape),
                          [&](ValueRange added) {
                            Value value = term(addVariables(shape, added));
                            variables.pop_back_n(added.size());
                            return value;
                          });
  }

  AffineMap mapTo(ArrayRef<AffineExpr> indices) {
    return simplifyAffineMap(AffineMap::get(variables.size(), 0, indices, builder.getContext()));
  }

  void store(Value value, Value buffer, Value tensor, const Element &element) {
    kernel::StoreOp::create(builder, value, buffer,
                            mapTo(squeeze<AffineExpr>(element, shapeOf(tensor))), variables);
  }

  Value read(Value tensor, Element element) {
    while (!buffers.contains(tensor)) {
      Operation *op = tensor.getDefiningOp();
      if (auto broadcast = dyn_cast<prim::BroadcastOp>(op))
        element = pick(element, broadcast.getAxes());
      else if (auto slice = dyn_cast<prim::SliceOp>(op))
        element[slice.getAxis()] = element[slice.getAxis()] + slice.getStart();
      else if (auto reshape = dyn_cast<prim::ReshapeOp>(op))
        element = unreshape(element, shapeOf(tensor), shapeOf(reshape.getInput()),
                            builder.getAffineConstantExpr(0));
      else
        return readSource(op, element);
      tensor = op->getOperand(0);
    }
    return load(buffers[tensor], tensor, element);
  }

  Value readSource(Operation *op, const Element &element) {
    Value tensor = op->getResult(0);
    if (isa<prim::IotaOp>(op))
      return kernel::PositionOp::create(builder, getElementTypeOrSelf(tensor), mapTo(element),
                                        variables);
    if (auto extent = dyn_cast<prim::ExtentOp>(op))
      return kernel::ExtentOp::create(builder, builder.getI64Type(), extent.getSymbol());
    if (auto slot = dyn_cast<prim::ReadOp>(op))
      return load(slotBuffer(slot.getSlotAttr(), tensor.getType()), tensor, element);

    auto values = cast<ElementsAttr>(cast<arith::ConstantOp>(op).getValue());
    if (values.isSplat())
      return arith::ConstantOp::create(builder, cast<TypedAttr>(values.getSplatValue<Attribute>()));
    OpBuilder outside(steps);
    buffers[tensor] =
        kernel::ConstantOp::create(outside, op->getLoc(), bufferTypeOf(tensor.getType()), values);
    return load(buffers[tensor], tensor, element);
  }

  Value load(Value buffer, Value tensor, const Element &element) {
    return builder.load(buffer, mapTo(squeeze<AffineExpr>(element, shapeOf(tensor))), variables);
  }

  Value slotBuffer(FlatSymbolRefAttr name, Type tensor) {
    Value &buffer = slots[name];
    if (!buffer) {
      OpBuilder outside(steps);
      buffer = kernel::SlotOp::create(outside, builder.getLoc(), bufferTypeOf(tensor), name);
    }
    return buffer;
  }

  prim::EntryOp entry;
  SymbolTable &symbols;
  NestBuilder builder;
  kernel::StepsOp steps;
  DenseMap<Value, Value> buffers;
  DenseMap<Attribute, Value> slots;
  /// Of the loops around the insertion point.
  SmallVector<Value> variables;
};

struct PrimToKernelPass : impl::PrimToKernelBase<PrimToKernelPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto entry : llvm::make_early_inc_range(getOperation().getOps<prim::EntryOp>())) {
      if (failed(EntryConverter(entry, symbols).convert()))
        return signalPassFailure();
      entry.erase();
    }
  }
};

} // namespace
} // namespace smallnn

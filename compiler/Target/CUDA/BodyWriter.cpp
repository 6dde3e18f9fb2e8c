#include "compiler/Target/CUDA/BodyWriter.h"

#include "compiler/Analysis/Layout.h"
#include "compiler/Target/CUDA/Spelling.h"
#include "smallnn/abi.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace smallnn::cuda {

//===----------------------------------------------------------------------===//
// Points
//===----------------------------------------------------------------------===//

SmallVector<int64_t> BodyWriter::countedAxes(uint64_t mask) const {
  return llvm::filter_to_vector(llvm::seq(std::ssize(axes)), [&](int64_t axis) {
    return (mask >> axis & 1) && axes[axis].count > 1;
  });
}

std::string BodyWriter::declare(StringRef type, StringRef name, ArrayRef<int64_t> along) {
  std::string sizes;
  std::string element = name.str();
  for (int64_t axis : along) {
    sizes += fmt::format("[{}]", axes[axis].count);
    element += fmt::format("[{}]", axes[axis].counter);
  }
  out.line("{} {}{};", type.str(), name.str(), sizes);
  return element;
}

std::string BodyWriter::each(ArrayRef<int64_t> along) const {
  std::string header;
  for (int64_t axis : along)
    header += fmt::format("EACH({}, {}) ", axes[axis].counter, axes[axis].count);
  return header;
}

std::string BodyWriter::each(const Vectors &vectors) const {
  if (vectors.length == 1)
    return each(vectors.along);
  const Axis &last = axes[vectors.along.back()];
  return each(ArrayRef(vectors.along).drop_back()) +
         fmt::format("EACH_RUN({}, {}, {}) ", last.counter, last.count, vectors.length);
}

std::string BodyWriter::isInside() const {
  SmallVector<StringRef> tests;
  for (const Axis &axis : axes.take_front(loops.rank))
    if (!axis.isInside.empty())
      tests.push_back(axis.isInside);
  return llvm::join(tests, " && ");
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

BodyWriter::Vectors BodyWriter::vectorsOf(const Access &access) const {
  Vectors vectors{countedAxes(access.isStore() ? llvm::maskTrailingOnes<uint64_t>(loops.rank)
                                               : loops.axesOf(access.op->getResult(0)))};
  if (std::optional<Run> run = longestRun(access, loops)) {
    vectors.length = std::min(run->length, axes[run->axis].run);
    if (vectors.length > 1)
      std::ranges::stable_partition(vectors.along, [&](int64_t axis) { return axis != run->axis; });
  }
  return vectors;
}

std::string BodyWriter::inBatch(const std::string &row) const {
  return isInTiles(loops.nest) ? "(tile_start + " + row + ")" : row;
}

SmallVector<std::string> BodyWriter::indicesOf(AffineMap map, ValueRange variables,
                                               bool countsFromBatch) const {
  SmallVector<std::string> values = llvm::map_to_vector(variables, [&](Value variable) {
    if (variable.getDefiningOp<kernel::WorkerOp>())
      return std::string("blockIdx.x");
    if (variable.getDefiningOp())
      return names.at(variable);
    const std::string &index = kernel::LoopOp::of(variable) ? context.names.at(variable)
                                                            : axes[loops.axisOf(variable)].index;
    return countsFromBatch && loops.runsOverRows(variable) ? inBatch(index) : index;
  });
  return llvm::map_to_vector(map.getResults(),
                             [&](AffineExpr index) { return spell(index, values); });
}

/// Declares the caller's row for each of the thread's points along the axis that `index` counts.
std::string BodyWriter::dataRow(StringRef index) {
  std::string &row = dataRows[index];
  if (row.empty()) {
    int64_t axis =
        llvm::find_if(axes, [&](const Axis &a) { return a.index == index; }) - axes.begin();
    SmallVector<int64_t> along = countedAxes(uint64_t{1} << axis);
    row = declare("i64", fmt::format("row{}_{}", axis, dataRows.size()), along);
    out.line("{}{} = data_row(launch, step_start + {});", each(along), row, inBatch(index.str()));
  }
  return row;
}

std::string BodyWriter::element(const Access &access) {
  SmallVector<std::string> terms = indicesOf(access.map, access.indices);
  for (auto [term, extent, stride] : llvm::zip_equal(terms, access.buffer.getType().getShape(),
                                                     context.memory.strides(access.buffer))) {
    if (hasScatteredRows(access.buffer) && extent == prim::Symbol::Rows)
      term = dataRow(term);
    if (stride != "1")
      term += " * " + stride;
  }
  return fmt::format("{}[{}]", context.names.at(access.buffer),
                     terms.empty() ? "0" : llvm::join(terms, " + "));
}

/// Whether a worker's first tile discards what is loaded, so that it need not wait for it.
static bool isUnusedInFirstTile(kernel::LoadOp load) {
  auto select = load->hasOneUse() ? dyn_cast<arith::SelectOp>(*load->user_begin()) : nullptr;
  return select && select.getCondition().getDefiningOp<kernel::FirstTileOp>() &&
         select.getFalseValue() == load;
}

/// Computes the indices that data gives an access, each into an array of its own.
void BodyWriter::findIndices(const Access &access) {
  for (Value index : access.indices) {
    auto cast = index.getDefiningOp<arith::IndexCastOp>();
    if (!cast || names.contains(index))
      continue;
    uint64_t mask = loops.axesOf(index);
    std::string element = declare("int", nameOf(cast), countedAxes(mask));
    out.scope("", [&] {
      BodyWriter inner(context, loops, axes);
      inner.compute(cast.getIn(), mask,
                    [&] { out.line("{} = {};", element, inner[cast.getIn()]); });
    });
    define(index, element);
  }
}

void BodyWriter::load(kernel::LoadOp op) {
  findIndices(op);
  Vectors vectors = vectorsOf(op);
  Type stored = Layout(op.getBuffer()).storedType;
  std::string source = element(op);
  std::string registers = nameOf(op);
  if (vectors.along.empty() && !isUnusedInFirstTile(op)) {
    out.line("const {} {} = {};", spell(stored), registers, source);
  } else {
    registers = declare(spell(stored), registers, vectors.along);
    std::string loop = (isUnusedInFirstTile(op) ? "if (!is_first_tile) " : "") + each(vectors);
    if (vectors.length > 1)
      out.line("{}load<{}>(&{}, &{});", loop, vectors.length, registers, source);
    else
      out.line("{}{} = {};", loop, registers, source);
  }
  define(op, stored == op.getType() ? registers : "bool(" + registers + ")");
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// `v` and the op's place in its block, or `w` inside the reduction.
std::string BodyWriter::nameOf(Operation *op) const {
  return fmt::format("{}{}", isa<kernel::NestOp>(op->getParentOp()) ? 'v' : 'w',
                     std::distance(op->getBlock()->begin(), op->getIterator()));
}

void BodyWriter::evaluate(Operation *op) {
  Value result = op->getResult(0);
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return define(result, spell(constant.getValue()));
  if (isa<kernel::FirstTileOp>(op))
    return define(result, "is_first_tile");

  std::optional<std::string> expression;
  if (auto position = dyn_cast<kernel::PositionOp>(op))
    expression =
        indicesOf(position.getMap(), position.getIndices(), /*countsFromBatch=*/true).front();
  else if (auto extent = dyn_cast<kernel::ExtentOp>(op))
    expression = extent.getSymbol() == prim::Symbol::Rows
                     ? "batch_rows"
                     : "launch." + prim::toString(extent.getSymbol());
  else
    expression = spell(op, llvm::map_to_vector(op->getOperands(),
                                               [&](Value operand) { return names.at(operand); }));
  if (!expression && !std::exchange(context.failed, true))
    op->emitOpError("has no CUDA code");
  out.line("const {} {} = {};", spell(result.getType()), nameOf(op), expression.value_or(""));
  define(result, nameOf(op));
}

void BodyWriter::compute(ValueRange values, uint64_t mask, function_ref<void()> use) {
  SetVector<Value> wanted(values.begin(), values.end());
  for (size_t i = 0; i < wanted.size(); ++i)
    if (Operation *op = wanted[i].getDefiningOp();
        !isa<kernel::LoadOp, kernel::PositionOp, kernel::ReduceOp>(op))
      wanted.insert_range(op->getOperands());
  SmallVector<Operation *> ops;
  loops.nest->walk([&](Operation *op) {
    if (op->getNumResults() == 1 && wanted.contains(op->getResult(0)) && !isa<kernel::ReduceOp>(op))
      ops.push_back(op);
  });

  for (Operation *op : ops)
    if (auto access = dyn_cast<kernel::LoadOp>(op))
      load(access);
  auto writeArithmetic = [&] {
    for (Operation *op : ops)
      if (!isa<kernel::LoadOp>(op))
        evaluate(op);
    use();
  };
  std::string header = each(countedAxes(mask));
  if (header.empty())
    writeArithmetic();
  else
    out.scope(header, writeArithmetic);
}

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

void BodyWriter::check(kernel::CheckOp op) {
  std::string position = "0";
  std::string row = "-1";
  if (std::optional<int64_t> rows = rowsAxisOf(loops.extents)) {
    position = inBatch(axes[*rows].index);
    row = fmt::format("data_row(launch, step_start + {})", position);
  }
  if (op.getGrowsTape()) {
    // It goes before every later check, which has seen a result that was cut short.
    position = "0";
    row = std::to_string(SNN_TAPE_IS_FULL);
  }
  std::string inside = isInside();
  out.line("if (!{}{}{})", names.at(op.getCondition()), inside.empty() ? "" : " && ", inside);
  out.line("  record_fault(launch, (Fault *){}, {}, {}, {{{}, {}}});", Memory::kFaults,
           context.numberOf(op), position, row, names.at(op.getValue()));
}

void BodyWriter::store(kernel::StoreOp op, StringRef registers) {
  Vectors vectors = vectorsOf(op);
  std::string target = element(op);
  std::string inside = isInside();
  std::string loop = each(vectors) + (inside.empty() ? "" : "if (" + inside + ") ");
  if (vectors.length > 1)
    out.line("{}store<{}>(&{}, &{});", loop, vectors.length, target, registers.str());
  else
    out.line("{}{} = {};", loop, target, registers.str());
}

void BodyWriter::finish() {
  kernel::NestOp nest = loops.nest;
  auto ownAxes = llvm::maskTrailingOnes<uint64_t>(loops.rank);
  SmallVector<Value> values;
  llvm::SmallMapVector<kernel::StoreOp, std::string, 4> arrays;
  for (auto op : nest.getOps<kernel::StoreOp>()) {
    findIndices(op);
    values.push_back(op.getValue());
    if (!countedAxes(ownAxes).empty())
      arrays[op] =
          declare(spell(Layout(op.getBuffer()).storedType), nameOf(op), vectorsOf(op).along);
  }
  for (auto op : nest.getOps<kernel::CheckOp>())
    llvm::append_range(values, op->getOperands());

  compute(values, ownAxes, [&] {
    for (auto op : nest.getOps<kernel::CheckOp>())
      check(op);
    for (auto &[op, element] : arrays)
      out.line("{} = {};", element, names.at(op.getValue()));
  });
  for (auto op : nest.getOps<kernel::StoreOp>())
    store(op, arrays.empty() ? names.at(op.getValue()) : arrays[op]);
}

} // namespace smallnn::cuda

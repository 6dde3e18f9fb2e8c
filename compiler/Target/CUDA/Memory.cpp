#include "compiler/Target/CUDA/Memory.h"

#include "compiler/Analysis/Access.h"
#include "compiler/Analysis/Layout.h"
#include "smallnn/launch.h"

#include <fmt/format.h>

using namespace mlir;

namespace smallnn::cuda {

using prim::Symbol;

/// Of a `Fault` in Support.cuh.
constexpr int64_t kFaultBytes = 16;

Term Term::times(prim::Extent extent) const {
  Term product = *this;
  if (extent.isStatic())
    product.factor *= extent.size();
  else
    product.symbols.push_back(extent.symbol());
  return product;
}

std::string Term::spell(StringRef rows, StringRef workers) const {
  std::string text = std::to_string(factor) + (symbols.empty() ? "" : "LL");
  for (Symbol symbol : symbols)
    text += " * " + (symbol == Symbol::Rows      ? rows.str()
                     : symbol == Symbol::Workers ? workers.str()
                                                 : "launch." + prim::toString(symbol));
  return text;
}

/// Rounding each term's factor keeps every region and every copy aligned.
static int64_t aligned(int64_t bytes) { return llvm::alignTo(bytes, SNN_DEVICE_ALIGNMENT); }

static Term copyBytes(kernel::BufferOp buffer) {
  Layout layout(buffer);
  Term bytes{layout.elementBytes};
  for (int64_t axis : layout.order)
    bytes = bytes.times(layout.sizes[axis]);
  bytes.factor = aligned(bytes.factor);
  return bytes;
}

Memory::Memory(kernel::ScheduleOp schedule) : schedule(schedule) {
  if (int64_t bytes = schedule.getSharedBytes())
    regions.push_back({"of_team", {{bytes}}});
  if (int64_t bytes = schedule.getWorkerBytes())
    regions.push_back({"of_blocks", {{bytes, {Symbol::Workers}}}});
  if (Effects(schedule).checks)
    regions.push_back(
        {std::string(kFaults), {{kFaultBytes * SNN_BLOCK_THREADS, {Symbol::Workers}}}});

  for (auto buffer : schedule.getOps<kernel::BufferOp>()) {
    if (buffer.getOffset())
      continue;
    Term copy = copyBytes(buffer);
    Region region{fmt::format("region{}", regions.size()),
                  {buffer.getShared() ? copy : copy.times(Symbol::Workers)}};
    if (buffer.getPerTile()) { // There are at most `rows / capacity + workers` tiles.
      copy.factor = aligned(llvm::divideCeilSigned(copy.factor, *schedule.getRowCapacity()));
      region.bytes.push_back(copy.times(Symbol::Rows));
    }
    ownRegion[buffer] = regions.size();
    regions.push_back(region);
  }
}

Term Memory::workerStride(kernel::BufferOp buffer) const {
  return buffer.getOffset() ? Term{kernel::ScheduleOp(schedule).getWorkerBytes()}
                            : copyBytes(buffer);
}

std::string Memory::start(kernel::BufferOp buffer) const {
  std::optional<int64_t> offset = buffer.getOffset();
  if (buffer.getFast())
    return fmt::format("shared_memory() + {}", *offset);
  std::string first =
      offset ? fmt::format("{} + {}", buffer.getShared() ? "of_team" : "of_blocks", *offset)
             : regions[ownRegion.at(buffer)].name;
  if (buffer.getShared() || isPartial(buffer))
    return first;
  std::string copy = "blockIdx.x";
  if (buffer.getPerTile())
    copy += fmt::format(" + tile_start / {}", *buffer.getParentOp().getRowCapacity());
  return fmt::format("{} + i64({}) * {}", first, copy, workerStride(buffer).spell());
}

const Region *Memory::regionOf(Value buffer) const {
  auto found = ownRegion.find(buffer.getDefiningOp());
  return found == ownRegion.end() ? nullptr : &regions[found->second];
}

std::string Memory::start(const Region &region, StringRef rows, StringRef workers) const {
  SmallVector<Term> totals;
  for (const Region &earlier : ArrayRef(regions.begin(), &region)) {
    for (const Term &term : earlier.bytes) {
      auto *like = llvm::find_if(totals, [&](const Term &x) { return x.symbols == term.symbols; });
      if (like == totals.end())
        totals.push_back(term);
      else
        like->factor += term.factor;
    }
  }
  std::string text = "(char *)launch.workspace";
  for (const Term &total : totals)
    text += " + " + total.spell(rows, workers);
  return text;
}

SmallVector<std::string> Memory::strides(Value buffer) const {
  Layout layout(buffer);
  SmallVector<std::string> strides(layout.sizes.size());
  StringRef rows = hasScatteredRows(buffer) ? "launch.data_rows" : "launch.batch_rows";
  // An index that is multiplied by a constant stays in 32 bits only where the buffer is known to.
  bool isSmall = layout.bytes().value_or(INT64_MAX) / layout.elementBytes <= INT32_MAX;
  auto spell = [&](const Term &stride, bool isNarrow) {
    return stride.spell(rows) +
           (isNarrow || stride.factor == 1 || !stride.symbols.empty() ? "" : "LL");
  };
  Term stride{1};
  for (int64_t axis : layout.order) {
    strides[axis] = spell(stride, isSmall);
    stride = stride.times(layout.sizes[axis]);
  }
  if (isPartial(buffer)) {
    stride = workerStride(buffer.getDefiningOp<kernel::BufferOp>());
    stride.factor /= layout.elementBytes;
    strides.front() = spell(stride, /*isNarrow=*/false);
  }
  return strides;
}

} // namespace smallnn::cuda

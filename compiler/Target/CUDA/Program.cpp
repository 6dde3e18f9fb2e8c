#include "compiler/Target/CUDA/Program.h"

#include "compiler/Analysis/Layout.h"
#include "compiler/Target/CUDA/NestWriter.h"
#include "compiler/Target/CUDA/Spelling.h"
#include "llvm/ADT/StringExtras.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace smallnn::cuda {
namespace {

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the files give the length.
constexpr char kPrelude[] = {
#embed "runtime/include/smallnn/launch.h"
    , '\n',
#embed "compiler/Target/CUDA/Instructions.cuh"
    , '\n',
#embed "compiler/Target/CUDA/Support.cuh"
    , '\n', '\0'};

/// A kernel's arguments may take 32,764 bytes.
constexpr size_t kMaxSlots = 4000;
/// A fault's key has this much room for its check.
constexpr size_t kMaxChecks = 1 << 15;
/// The address of a region takes two of a thread's 255 registers.
constexpr size_t kMaxResidentRegions = 12;
constexpr std::string_view kArguments = "const snn_launch &launch, const Slots &slots";

/// Writes one schedule as a function.
class ScheduleWriter {
public:
  ScheduleWriter(Text &out, kernel::ScheduleOp schedule,
                 const DenseMap<Attribute, std::string> &slotFields,
                 function_ref<size_t(kernel::CheckOp)> numberOf)
      : out(out), schedule(schedule), memory(schedule),
        context{.out = out, .memory = memory, .names{}, .numberOf = numberOf} {
    for (auto slot : schedule.getOps<kernel::SlotOp>())
      context.names[slot] = "slots." + slotFields.at(slot.getSlotAttr());
  }

  LogicalResult write() {
    std::string name = artifact::runFunctionName(schedule);
    for (auto [number, constant] : llvm::enumerate(schedule.getOps<kernel::ConstantOp>()))
      defineConstant(constant, fmt::format("{}_constant{}", name, number));
    out.scope(fmt::format("DEVICE void {}({})", name, kArguments), [&] {
      declareMemory();
      out.line("i64 steps_done = 0;");
      writeOps(*schedule.getBody());
      out.line("write_result(launch, steps_done, {});",
               Effects(schedule).checks ? fmt::format("(Fault *){}", Memory::kFaults) : "nullptr");
    });
    out.blank();
    return failure(context.failed);
  }

private:
  void defineConstant(kernel::ConstantOp constant, const std::string &name) {
    constexpr size_t kPerLine = 8;
    auto elements =
        llvm::map_to_vector(constant.getValue().getValues<Attribute>(),
                            [](Attribute value) { return spell(cast<TypedAttr>(value)); });
    auto writeElements = [&] {
      for (size_t first = 0; first < elements.size(); first += kPerLine)
        out.line("{},", fmt::join(ArrayRef(elements).drop_front(first).take_front(kPerLine), ", "));
    };
    out.scope(fmt::format("__device__ const __align__(SNN_DEVICE_ALIGNMENT) {} {}[] =",
                          spell(Layout(constant).storedType), name),
              writeElements, "};");
    context.names[constant] = name;
  }

  void declareMemory() {
    std::string next = "(char *)launch.workspace";
    for (const Region &region : memory.workspace()) {
      out.line("char *const {} = {};", region.name, next);
      next = region.name;
      for (const Term &term : region.bytes)
        next += " + " + term.spell();
    }
    for (auto [number, buffer] : llvm::enumerate(schedule.getOps<kernel::BufferOp>())) {
      context.names[buffer] = fmt::format("t{}", number);
      if (!buffer.getPerTile())
        declare(buffer);
    }
  }

  void declare(kernel::BufferOp buffer) {
    out.line("auto *const {} = ({} *)({}); // {}", context.names[buffer],
             spell(Layout(buffer).storedType), memory.start(buffer),
             prim::toString(buffer.getType().getShape()));
  }

  void writeOps(Block &block) {
    for (Operation &op : block) {
      if (auto nest = dyn_cast<kernel::NestOp>(op))
        write(nest);
      else if (auto steps = dyn_cast<kernel::StepsOp>(op))
        write(steps);
      else if (auto tiles = dyn_cast<kernel::TilesOp>(op))
        write(tiles);
      else if (auto loop = dyn_cast<kernel::LoopOp>(op))
        write(loop);
      else if (isa<kernel::SyncOp>(op))
        out.line("__syncthreads();");
      else if (isa<kernel::BarrierOp>(op))
        out.line("sync_team(launch);");
      else if (isa<kernel::CommitOp>(op))
        out.line("if (fault_key(launch) != 0) break;");
    }
  }

  /// The addresses of many regions do not fit in registers, so each nest then computes its own.
  void write(kernel::NestOp nest) {
    if (memory.workspace().size() <= kMaxResidentRegions)
      return writeNest(context, nest);
    Effects effects(nest);
    effects.reads.insert_range(effects.writes);
    out.scope("", [&] {
      out.line("const int room = pinned(launch.batch_rows), blocks = pinned(gridDim.x);");
      for (Value buffer : effects.reads) {
        if (const Region *region = memory.regionOf(buffer)) {
          out.line("char *const {} = {};", region->name, memory.start(*region, "room", "blocks"));
          declare(buffer.getDefiningOp<kernel::BufferOp>());
        }
      }
      writeNest(context, nest);
    });
  }

  void write(kernel::LoopOp loop) {
    std::string name = context.names[loop.getVariable()] = fmt::format("trip{}", loops++);
    std::string begin = "0";
    std::string end = spell(loop.getExtent());
    if (Value limit = loop.getLimit())
      (loop.getBeyond() ? begin : end) = fmt::format("int({}[0])", context.names.at(limit));
    auto writeLoop = [&] {
      out.line("#pragma unroll 1");
      out.scope(loop.getReverse()
                    ? fmt::format("for (int {0} = {2} - 1, begin = {1}; {0} >= begin; --{0})", name,
                                  begin, end)
                    : fmt::format("for (int {0} = {1}; {0} < {2}; ++{0})", name, begin, end),
                [&] { writeOps(*loop.getBody()); });
    };
    if (ownerOf(loop) == kernel::Owner::First)
      out.scope("if (blockIdx.x == 0)", writeLoop);
    else
      writeLoop();
  }

  void write(kernel::StepsOp steps) {
    out.line("#pragma unroll 1");
    out.scope("for (i64 step_start = launch.first; step_start < launch.end; "
              "step_start += launch.batch_rows)",
              [&] {
                out.line("const int batch_rows = min(launch.batch_rows, launch.end - step_start);");
                if (steps.getOps<kernel::TilesOp>().empty())
                  out.line("const int rows = batch_rows;");
                else
                  out.line("const Share share(batch_rows, {});",
                           kernel::TargetAttr::of(schedule).getRowGranule());
                writeOps(*steps.getBody());
                out.line("++steps_done;");
              });
  }

  void write(kernel::TilesOp tiles) {
    int64_t capacity = *schedule.getRowCapacity();
    out.line("#pragma unroll 1");
    out.scope(fmt::format("for (int tile_start = share.begin; tile_start < max(share.end, "
                          "share.begin + 1); tile_start += {})",
                          capacity),
              [&] {
                out.line("const int rows = min(share.end - tile_start, {});", capacity);
                out.line("const bool is_first_tile = tile_start == share.begin;");
                for (auto buffer : schedule.getOps<kernel::BufferOp>())
                  if (buffer.getPerTile())
                    declare(buffer);
                writeOps(*tiles.getBody());
              });
  }

  Text &out;
  kernel::ScheduleOp schedule;
  Memory memory;
  ScheduleContext context;
  int loops = 0;
};

void writeSlots(Text &out, ModuleOp module, const DenseMap<Attribute, std::string> &fields) {
  auto writeFields = [&] {
    for (auto slot : module.getOps<prim::SlotOp>()) {
      Type element = slot.getType().getElementType();
      out.line("{} *{}; // {}", element.isInteger(1) ? "unsigned char" : spell(element),
               fields.at(FlatSymbolRefAttr::get(slot)),
               prim::toString(prim::shapeOf(slot.getType())));
    }
  };
  out.scope("struct Slots", writeFields, "};");
  out.blank();
}

void writeKernels(Text &out, ModuleOp module) {
  llvm::MapVector<prim::EntryKind, SmallVector<std::pair<size_t, kernel::ScheduleOp>>> entries;
  for (auto [number, schedule] : llvm::enumerate(module.getOps<kernel::ScheduleOp>()))
    entries[schedule.getKind()].emplace_back(number, schedule);
  for (auto &[kind, schedules] : entries) {
    out.line(R"(extern "C" __global__ void __launch_bounds__(SNN_BLOCK_THREADS, 1))");
    auto dispatch = [&] {
      for (auto [number, schedule] : schedules) {
        out.line("if (launch.schedule == {})", number);
        out.line("  return {}(launch, slots);", artifact::runFunctionName(schedule));
      }
    };
    auto runMember = [&] {
      out.line("const Slots &slots = tables[blockIdx.y];");
      out.scope("run_member(launches[blockIdx.y], slots.loss_sum, stretches + blockIdx.y * count, "
                "count, [&](const snn_launch &launch)",
                dispatch, "});");
    };
    if (kind == prim::EntryKind::Ensemble)
      out.scope(kernelName(kind) + "(const snn_launch *__restrict__ launches, "
                                   "const Slots *__restrict__ tables, "
                                   "snn_member_stretch *stretches, int count)",
                runMember);
    else
      out.scope(kernelName(kind) + "(const __grid_constant__ snn_launch launch, "
                                   "const __grid_constant__ Slots slots)",
                dispatch);
    out.blank();
  }
}

} // namespace

std::string kernelName(prim::EntryKind kind) { return "snn_" + stringifyEntryKind(kind).str(); }

FailureOr<Program> writeProgram(ModuleOp module, const artifact::Descriptor &descriptor) {
  if (descriptor.slots.size() > kMaxSlots)
    return emitError(module.getLoc())
           << "the model has " << descriptor.slots.size() << " inputs, parameters, gradients and "
           << "pieces of state, but a CUDA kernel takes at most " << kMaxSlots;
  DenseMap<Attribute, std::string> fields;
  for (auto [slot, described] : llvm::zip(module.getOps<prim::SlotOp>(), descriptor.slots))
    fields[FlatSymbolRefAttr::get(slot)] = described.identifier;

  Program program;
  llvm::StringMap<size_t> numbers;
  auto numberOf = [&](kernel::CheckOp check) {
    auto [entry, isNew] = numbers.try_emplace(artifact::faultMessage(check), numbers.size());
    if (isNew)
      program.messages.push_back(entry->first().str());
    return entry->second;
  };

  Text out;
  out.line("// Generated by smallnnc.\n\n{}// The model {}\n", kPrelude, std::string(85, '-'));
  writeSlots(out, module, fields);
  for (auto schedule : module.getOps<kernel::ScheduleOp>())
    if (failed(ScheduleWriter(out, schedule, fields, numberOf).write()))
      return failure();
  if (program.messages.size() > kMaxChecks)
    return emitError(module.getLoc()) << "the model has " << program.messages.size()
                                      << " checks, but a CUDA kernel takes at most " << kMaxChecks;
  writeKernels(out, module);
  program.source = std::move(out.text);
  return program;
}

} // namespace smallnn::cuda

#ifndef SMALLNN_DIALECTS_KERNEL_KERNELOPS_TD
#define SMALLNN_DIALECTS_KERNEL_KERNELOPS_TD

include "dialects/Kernel/KernelBase.td"
include "dialects/Prim/PrimBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;

class Kernel_SequenceOp<string mnemonic, list<Trait> traits>
    : Kernel_Op<mnemonic, traits # [NoTerminator, SingleBlock, NoRegionArguments]> {
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$bodyRegion attr-dict";
}

//===----------------------------------------------------------------------===//
// The order of work
//===----------------------------------------------------------------------===//

def Kernel_ScheduleOp
    : Kernel_SequenceOp<"schedule", [IsolatedFromAbove, HasParent<"mlir::ModuleOp">]> {
  let summary = "Is one way to run an entry, for batches of up to some size";
  let description = [{
    The body holds buffers, nests and one `kernel.steps`. Nests outside the steps run once a call.

    - `max_rows`: the largest batch; any, if absent.
    - `typical_rows`: the rows at a time that the schedule is tuned for.
    - `row_capacity`: the extent of a temporary's `rows` axis; the batch's, if absent.
    - `typical_workers`: the team that it is tuned for.
    - `sorted_by`: a slot of lengths. Each worker takes its rows longest first, so that a tile's
      rows end together.
    - `compact`: it has so many nests that short code is worth a few cycles in each.
    - `resident`: one worker runs it, and keeps all state in fast memory for the whole call.
    - `shared_bytes`, `worker_bytes`: the statically sized parts of the workspace.
    - `fast_bytes`: what its `fast` buffers take.
  }];
  let arguments = (ins Prim_EntryKind:$kind,
                       OptionalAttr<Kernel_Count>:$max_rows,
                       DefaultValuedOptionalAttr<Kernel_Count, "1">:$typical_rows,
                       OptionalAttr<Kernel_Count>:$row_capacity,
                       DefaultValuedOptionalAttr<Kernel_Count, "1">:$max_workers,
                       DefaultValuedOptionalAttr<Kernel_Count, "1">:$typical_workers,
                       OptionalAttr<FlatSymbolRefAttr>:$sorted_by,
                       UnitAttr:$compact, UnitAttr:$resident,
                       DefaultValuedOptionalAttr<Kernel_Count, "0">:$shared_bytes,
                       DefaultValuedOptionalAttr<Kernel_Count, "0">:$worker_bytes,
                       DefaultValuedOptionalAttr<Kernel_Count, "0">:$fast_bytes);
  let builders = [OpBuilder<(ins "prim::EntryKind":$kind), [{
    $_state.addAttribute("kind", prim::EntryKindAttr::get($_builder.getContext(), kind));
    $_state.addRegion()->emplaceBlock();
  }]>];
  let assemblyFormat = "$kind attr-dict-with-keyword $bodyRegion";
  let extraClassDeclaration = "StepsOp getSteps();";
  let hasVerifier = 1;
}

def Kernel_StepsOp : Kernel_SequenceOp<"steps", [HasParent<"ScheduleOp">]> {
  let summary = "Runs its body once for each batch of the call";
}

def Kernel_TilesOp : Kernel_SequenceOp<"tiles", [HasParent<"StepsOp">]> {
  let summary = "Runs its body on each tile of this worker's rows";
  let description = [{
    Inside, a `rows` loop covers one tile. Every worker runs at least one tile, which may be empty,
    and has the same rows in each `kernel.tiles` of a step.
  }];
}

def Kernel_LoopOp : Kernel_Op<"loop", [
    NoTerminator, SingleBlock, ParentOneOf<["ScheduleOp", "StepsOp", "TilesOp", "LoopOp"]>]> {
  let summary = "Runs its body at each position of one axis, in order";
  let description = [{
    The nests inside may index with its variable. With a `limit`, it covers only the positions below
    the number in that buffer, or with `beyond` only the others. A forward loop may lower its own
    limit.

        kernel.loop reverse (%t) in [time] { ... }
  }];
  let arguments = (ins DenseI64ArrayAttr:$extents, UnitAttr:$reverse,
                       Optional<Kernel_BufferType>:$limit, UnitAttr:$beyond);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "prim::Extent":$extent)>];
  let assemblyFormat = [{
    (`reverse` $reverse^)? (`beyond` $beyond^)? (`limit` $limit^ `:` type($limit))?
    custom<Loops>($extents, $bodyRegion) attr-dict
  }];
  let extraClassDeclaration = [{
    prim::Extent getExtent() { return getExtents().front(); }
    mlir::Value getVariable() { return getBody()->getArgument(0); }
    /// The loop whose variable this is, or null.
    static LoopOp of(mlir::Value variable);
  }];
  let hasVerifier = 1;
}

def Kernel_BarrierOp : Kernel_Op<"barrier", [ParentOneOf<["ScheduleOp", "StepsOp", "LoopOp"]>]> {
  let summary = "Waits for all workers";
  let assemblyFormat = "attr-dict";
}

def Kernel_SyncOp
    : Kernel_Op<"sync", [ParentOneOf<["ScheduleOp", "StepsOp", "TilesOp", "LoopOp"]>]> {
  let summary = "Waits for all of this worker's threads, as a barrier does too";
  let assemblyFormat = "attr-dict";
}

def Kernel_CommitOp : Kernel_Op<"commit", [HasParent<"StepsOp">]> {
  let summary = "Leaves the steps if a check has failed on any worker";
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

class Kernel_BufferSourceOp<string mnemonic, list<Trait> traits>
    : Kernel_Op<mnemonic, traits # [HasParent<"ScheduleOp">]>;

def Kernel_SlotOp : Kernel_BufferSourceOp<"slot", [Pure]> {
  let summary = "Names one of the caller's arrays";
  let description = [{
    It lies in C order. Row `r` is the array's row for the `r`th position of the batch or tile, so
    its rows are never adjacent. If it is `aligned`, it starts on a whole vector.
  }];
  let arguments = (ins FlatSymbolRefAttr:$slot, UnitAttr:$aligned);
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = "$slot attr-dict `:` type($result)";
}

def Kernel_ConstantOp : Kernel_BufferSourceOp<"constant", [Pure]> {
  let summary = "Names a read-only array in C order";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = "$value attr-dict `as` type($result)";
}

def Kernel_BufferOp : Kernel_BufferSourceOp<"buffer", []> {
  let summary = "Names a temporary array in the workspace";
  let description = [{
    Axis `inner_axis` is contiguous and has room for `inner_size` elements. The others surround it
    in order, but with `time` outermost; the nearest has `spare_lines` more places than it needs.

    A `shared` buffer exists once and any other once for each worker, where a leading `workers` axis
    chooses whose copy is meant. A `per_tile` buffer has a copy for each tile, so it outlives a
    `kernel.tiles`. In a `whole_batch` one, rows count from the start of the batch.

    `offset` is in the shared or the worker's part of the workspace, or in the worker's `fast`
    memory; a buffer that is sized at run time has none, and follows those parts.

        %h = kernel.buffer {inner_axis = 0, inner_size = 80, offset = 512} : <f32[rows, 32]>
  }];
  let arguments = (ins OptionalAttr<Kernel_Count>:$inner_axis,
                       OptionalAttr<Kernel_Count>:$inner_size,
                       OptionalAttr<Kernel_Count>:$spare_lines,
                       UnitAttr:$shared, UnitAttr:$per_tile, UnitAttr:$whole_batch, UnitAttr:$fast,
                       OptionalAttr<Kernel_Count>:$offset);
  let results = (outs Res<Kernel_BufferType, "", [MemAlloc]>:$result);
  let builders = [OpBuilder<(ins "BufferType":$type), "$_state.addTypes(type);">];
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

def Kernel_NestOp : Kernel_Op<"nest", [
    NoTerminator, SingleBlock, RecursiveMemoryEffects,
    ParentOneOf<["ScheduleOp", "StepsOp", "TilesOp", "LoopOp"]>]> {
  let summary = "Runs a scalar body at each point of a box, in any order";
  let description = [{
    The body holds at most one reduction, and its loads see none of its stores.

    - `commits`: it writes state, so it must follow every check.
    - `lanes n along a`: each vector holds `n` points along axis `a`.
    - `block`: the points along each axis that are computed together, in registers.
    - `threads`: in place of lanes, where a worker has threads.

        kernel.nest lanes 8 along 0 block [16, 6] (%r, %o) in [rows, 30] { ... }
  }];
  let arguments = (ins DenseI64ArrayAttr:$extents, UnitAttr:$commits,
                       OptionalAttr<Kernel_Owner>:$owner,
                       OptionalAttr<Kernel_Count>:$lanes, OptionalAttr<Kernel_Count>:$lane_axis,
                       OptionalAttr<DenseI64ArrayAttr>:$block,
                       OptionalAttr<Kernel_ThreadsAttr>:$threads);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "llvm::ArrayRef<prim::Extent>":$shape)>];
  let assemblyFormat = [{
    (`commits` $commits^)? (`on` $owner^)? (`lanes` $lanes^ `along` $lane_axis)? (`block` $block^)?
    custom<Loops>($extents, $bodyRegion) attr-dict
  }];
  let extraClassDeclaration = [{
    prim::Shape getShape();
    /// Null if there is none.
    ReduceOp getReduction();
  }];
  let hasVerifier = 1;
}

def Kernel_ReduceOp : Kernel_Op<"reduce", [SingleBlock, RecursiveMemoryEffects,
                                           AttrSizedOperandSegments, HasParent<"NestOp">]> {
  let summary = "Combines the values that its body yields over a box";
  let description = [{
    With `lanes`, vectors run along one of its own axes, and are folded at the end. With a
    `limit`, the terms from that position of its first axis on are zero, and may be left out.
    With a `chunk`, the whole nest runs on that much of the reduction's outermost loop at a time, and
    only the first such run counts as the `kernel.first_tile`.

        %y = kernel.reduce sum from %bias : f32 -> f32 (%i) in [4] { ... kernel.yield %product : f32 }
  }];
  let arguments = (ins Prim_Combiner:$combiner, Optional<AnyFloat>:$initial,
                       Optional<Kernel_BufferType>:$limit, DenseI64ArrayAttr:$extents,
                       OptionalAttr<Kernel_Count>:$chunk,
                       OptionalAttr<Kernel_Count>:$lanes, OptionalAttr<Kernel_Count>:$lane_axis);
  let results = (outs AnyFloat:$result);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "mlir::Type":$type, "prim::Combiner":$combiner,
                                 "llvm::ArrayRef<prim::Extent>":$shape)>];
  let assemblyFormat = [{
    $combiner (`from` $initial^ `:` type($initial))? `->` type($result)
    (`limit` $limit^ `:` type($limit))?
    (`lanes` $lanes^ `along` $lane_axis)? custom<Loops>($extents, $bodyRegion) attr-dict
  }];
  let extraClassDeclaration = [{
    prim::Shape getShape();
    mlir::Value getYielded();
    /// Whether it sums products.
    bool isContraction();
  }];
  let hasVerifier = 1;
}

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, Terminator, HasParent<"ReduceOp">]> {
  let summary = "Gives one term of a reduction";
  let arguments = (ins AnyFloat:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

//===----------------------------------------------------------------------===//
// Inside a nest
//===----------------------------------------------------------------------===//

class Kernel_MatchesBuffer<string value> : TypesMatchWith<
    "the value has the buffer's element type", "buffer", value,
    "llvm::cast<BufferType>($_self).getElementType()">;

def Kernel_LoadOp : Kernel_Op<"load", [Kernel_MatchesBuffer<"result">]> {
  let summary = "Reads one element, at affine indices";
  let description = [{
    Besides loop variables, an index may use a number that the body gives to `arith.index_cast`.

        %x = kernel.load %buffer[%r, %i + 4] : <f32[rows, 8]>
  }];
  let arguments = (ins Arg<Kernel_BufferType, "", [MemRead]>:$buffer, AffineMapAttr:$map,
                       Variadic<Index>:$indices);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat = "$buffer `` custom<Indices>($map, $indices) attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def Kernel_StoreOp : Kernel_Op<"store", [Kernel_MatchesBuffer<"value">, HasParent<"NestOp">]> {
  let summary = "Writes one element, at affine indices";
  let arguments = (ins Kernel_Scalar:$value, Arg<Kernel_BufferType, "", [MemWrite]>:$buffer,
                       AffineMapAttr:$map, Variadic<Index>:$indices);
  let assemblyFormat = [{
    $value `,` $buffer `` custom<Indices>($map, $indices) attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Kernel_PositionOp : Kernel_Op<"position", [Pure]> {
  let summary = "Gives an affine index as a number; rows count from the start of the batch";
  let arguments = (ins AffineMapAttr:$map, Variadic<Index>:$indices);
  let results = (outs AnyTypeOf<[I32, I64]>:$result);
  let assemblyFormat = "custom<Indices>($map, $indices) attr-dict `:` type($result)";
}

def Kernel_CheckOp : Kernel_Op<"check", [MemoryEffects<[MemWrite]>, HasParent<"NestOp">]> {
  let summary = "Records this worker's first fault, unless a condition holds";
  let arguments = (ins I1:$condition, F64:$value, StrAttr:$message, UnitAttr:$grows_tape);
  let assemblyFormat = "$condition `,` $value $message attr-dict";
}

def Kernel_ExtentOp : Kernel_Op<"extent", [Pure]> {
  let summary = "Gives the size of a symbolic dimension in the whole step";
  let arguments = (ins Prim_Symbol:$symbol);
  let results = (outs I64:$result);
  let assemblyFormat = "$symbol attr-dict";
}

def Kernel_WorkerOp : Kernel_Op<"worker", [Pure]> {
  let summary = "Gives this worker's index on a `workers` axis";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_FirstTileOp : Kernel_Op<"first_tile", [Pure]> {
  let summary = "Tells whether this is the worker's first tile";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

#endif

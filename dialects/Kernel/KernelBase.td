#ifndef SMALLNN_DIALECTS_KERNEL_KERNELBASE_TD
#define SMALLNN_DIALECTS_KERNEL_KERNELBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::smallnn::kernel";
  let summary = "A step as loop nests over buffers, with its schedule spelled out";
  let description = [{
    Nests have scalar bodies in `arith` and `math`. Passes annotate nests and buffers with lanes,
    blocks, owners and offsets; a back end follows those annotations and decides nothing.
  }];
  let dependentDialects = ["smallnn::prim::PrimDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

def Kernel_Owner : I32EnumAttr<"Owner", "which workers run a nest", [
  I32EnumAttrCase<"Each", 0, "each">,   // All of it, into buffers of their own.
  I32EnumAttrCase<"First", 1, "first">, // Worker 0 alone.
  I32EnumAttrCase<"Split", 2, "split">, // A part of its outermost loop.
]> {
  let cppNamespace = Kernel_Dialect.cppNamespace;
}

def Kernel_TargetAttr : AttrDef<Kernel_Dialect, "Target"> {
  let mnemonic = "target";
  let summary = "What the passes know about the machine";
  let description = [{
    It is the module's `kernel.target` attribute. `fast_bytes` is the memory next to one worker's
    registers (L1), and `local_bytes` all the memory that it does not share (L2).

    A worker is a CPU's core or a GPU's block of `threads`. On a GPU, fast memory is shared memory,
    which buffers are placed in by name; `registers` are those that a thread may fill with data; and
    `tensor_cores` allows matrix products in TF32.
  }];
  let parameters = (ins "int64_t":$vector_bytes, "int64_t":$registers, "int64_t":$fast_bytes,
                        "int64_t":$local_bytes, DefaultValuedParameter<"int64_t", "1">:$threads,
                        DefaultValuedParameter<"bool", "false">:$tensor_cores);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    static constexpr llvm::StringLiteral kModuleKey = "kernel.target";

    /// The target of the module around `op`, or null.
    static TargetAttr of(mlir::Operation *op);

    bool hasThreads() const { return getThreads() > 1; }
    int64_t getLanes(mlir::Type element) const;
    /// Workers take rows, and vector code pads them, in multiples of this.
    int64_t getRowGranule() const;
  }];
}

def Kernel_ThreadsAttr : AttrDef<Kernel_Dialect, "Threads"> {
  let mnemonic = "threads";
  let summary = "How a nest is spread over a worker's threads";
  let description = [{
    Each thread computes the nest's `block` of points at a time.

    - `runs`: for each axis of the nest and then of its reduction, how many of a thread's points are
      neighbours. Its runs alternate with those of the other threads.
    - `fastest`: the axis along which neighbouring threads differ.
    - `sharers`, `along`: this many neighbouring threads divide that axis of the reduction.
    - `unroll`: of the loop along that axis.
    - `first_warp`: the warp that starts the nest.
    - `scattered`: a split nest goes to the workers warp by warp, and not a worker's worth at a time.
    - `tensor_cores`: the sharers are a warp, which holds its tile as `mma.sync` does.
  }];
  let parameters = (ins "mlir::DenseI64ArrayAttr":$runs,
                        DefaultValuedParameter<"int64_t", "0">:$fastest,
                        DefaultValuedParameter<"int64_t", "1">:$sharers,
                        DefaultValuedParameter<"int64_t", "0">:$along,
                        DefaultValuedParameter<"int64_t", "1">:$unroll,
                        DefaultValuedParameter<"int64_t", "0">:$first_warp,
                        DefaultValuedParameter<"bool", "false">:$scattered,
                        DefaultValuedParameter<"bool", "false">:$tensor_cores);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_BufferType : TypeDef<Kernel_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "an array's element type and logical shape";
  let description = [{
    As in `!kernel.buffer<f32[rows, 8]>`. The op that defines a buffer gives its layout.
  }];
  let parameters = (ins "mlir::Type":$elementType, ArrayRefParameter<"prim::Extent">:$shape);
  let hasCustomAssemblyFormat = 1;
}

def Kernel_Scalar : AnyTypeOf<[F32, F64, I1, I32, I64]>;

def Kernel_Count : ConfinedAttr<I64Attr, [IntNonNegative]> {
  let returnType = "int64_t";
}

#endif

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
  }];
  let parameters = (ins "int64_t":$vector_bytes, "int64_t":$registers, "int64_t":$fast_bytes,
                        "int64_t":$local_bytes);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    static constexpr llvm::StringLiteral kModuleKey = "kernel.target";

    /// The target of the module around `op`, or null.
    static TargetAttr of(mlir::Operation *op);

    int64_t getLanes(mlir::Type element) const;
    /// Workers take rows, and vector code pads them, in multiples of this.
    int64_t getRowGranule() const;
  }];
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

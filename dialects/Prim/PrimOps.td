#ifndef SMALLNN_DIALECTS_PRIM_PRIMOPS_TD
#define SMALLNN_DIALECTS_PRIM_PRIMOPS_TD

include "dialects/Prim/PrimBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Prim_Op<string mnemonic, list<Trait> traits = []> : Op<Prim_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// The program's surface
//===----------------------------------------------------------------------===//

def Prim_SlotOp : Prim_Op<"slot", [Symbol, HasParent<"mlir::ModuleOp">]> {
  let summary = "Declares an array that the caller owns";
  let description = [{
    A module's slots, in order, are the table of pointers that the compiled code takes. `label` is
    the name that users see; it is unique among the slots of one role.

        prim.slot @x input "x" : tensor<?x4xf32, #rows>
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Prim_Role:$role, StrAttr:$label,
                       TypeAttrOf<Prim_Tensor>:$type);
  let assemblyFormat = "$sym_name $role $label `:` $type attr-dict";
  let hasVerifier = 1;
}

def Prim_EntryOp : Prim_Op<"entry", [IsolatedFromAbove, NoTerminator, SingleBlock,
                                     NoRegionArguments, HasParent<"mlir::ModuleOp">]> {
  let summary = "Computes one step on one batch";
  let description = [{
    Every read sees its slot as it was when the step began. The writes take effect together, and
    only if every check holds.

        prim.entry predict {
          %x = prim.read @x : tensor<?x4xf32, #rows>
          prim.write @y, %x : tensor<?x4xf32, #rows>
        }
  }];
  let arguments = (ins Prim_EntryKind:$kind);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$kind attr-dict-with-keyword $bodyRegion";
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Prim_ReadOp : Prim_Op<"read", [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Gives a slot's value at the start of the step";
  let arguments = (ins FlatSymbolRefAttr:$slot);
  let results = (outs Prim_Tensor:$result);
  let assemblyFormat = "$slot attr-dict `:` type($result)";
}

def Prim_WriteOp : Prim_Op<"write", [HasParent<"EntryOp">,
                                     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Sets a slot's value when the step commits";
  let arguments = (ins FlatSymbolRefAttr:$slot, Prim_Tensor:$value);
  let assemblyFormat = "$slot `,` $value attr-dict `:` type($value)";
}

def Prim_CheckOp : Prim_Op<"check"> {
  let summary = "Abandons the step unless a condition holds for every element";
  let description = [{
    The caller gets the message, this op's location, and one failing element's row and value. With
    `grows_tape`, it is asked to run the step again with a longer `tape` instead.

        prim.check %inRange, %label "label is outside 0 to 9"
            : tensor<?xi1, #rows>, tensor<?xi64, #rows>
  }];
  let arguments = (ins Prim_BoolTensor:$condition, Prim_Tensor:$value, StrAttr:$message,
                       UnitAttr:$grows_tape);
  let assemblyFormat = "$condition `,` $value $message attr-dict `:` type(operands)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

def Prim_ExtentOp : Prim_Op<"extent", [Pure]> {
  let summary = "Gives the size of a symbolic dimension in this step";
  let description = [{
        %n = prim.extent rows : tensor<i64>
  }];
  let arguments = (ins Prim_Symbol:$symbol);
  let results = (outs 0DTensorOf<[I64]>:$result);
  let assemblyFormat = "$symbol attr-dict `:` type($result)";
}

def Prim_IotaOp : Prim_Op<"iota", [Pure]> {
  let summary = "Counts from zero along one dimension";
  let description = [{
    Rows count from the start of the step's batch.

        %class = prim.iota : tensor<10xi32>
  }];
  let results = (outs 1DTensorOf<[I32, I64]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Prim_RandomOp : Prim_Op<"random", [Pure]> {
  let summary = "Draws uniformly from [0, 1)";
  let description = [{
    Each element is a function of the seed, the counter, the stream and its own logical index, so
    it does not depend on tiles or threads. It is a multiple of 2^-24, the same in f32 and f64.

        %u = prim.random %seed, %counter stream 3 : tensor<?x8xf32, #rows>
  }];
  let arguments = (ins Prim_I64Scalar:$seed, Prim_I64Scalar:$counter, I64Attr:$stream);
  let results = (outs Prim_FloatTensor:$result);
  let assemblyFormat = "$seed `,` $counter `stream` $stream attr-dict `:` type($result)";
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

class Prim_UnaryOp<string mnemonic, list<Trait> traits = []>
    : Prim_Op<mnemonic, [Pure, SameOperandsAndResultElementType] # traits> {
  let results = (outs Prim_Tensor:$result);
}

def Prim_BroadcastOp : Prim_UnaryOp<"broadcast"> {
  let summary = "Adds axes, and reorders the existing ones";
  let description = [{
    Axis `i` of the input becomes axis `axes[i]` of the result, with the same extent. With no new
    axes, this is a transposition.

        %b = prim.broadcast %bias axes [1] : tensor<8xf32> -> tensor<?x8xf32, #rows>
  }];
  let arguments = (ins Prim_Tensor:$input, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$input `axes` $axes attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Prim_ReshapeOp : Prim_UnaryOp<"reshape"> {
  let summary = "Regroups static axes, in C order";
  let description = [{
    Symbolic axes stay as they are, so the static axes before, between and after them each keep
    their number of elements.

        %flat = prim.reshape %x : tensor<?x4x4xf32, #rows> -> tensor<?x16xf32, #rows>
  }];
  let arguments = (ins Prim_Tensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Prim_SliceOp : Prim_UnaryOp<"slice"> {
  let summary = "Takes a contiguous range of one static axis";
  let description = [{
        %tail = prim.slice %x axis 1 from 5 : tensor<?x8xf32, #rows> -> tensor<?x3xf32, #rows>
  }];
  let arguments = (ins Prim_Tensor:$input, Prim_Position:$axis, Prim_Position:$start);
  let assemblyFormat = [{
    $input `axis` $axis `from` $start attr-dict `:` type($input) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Prim_ReverseOp : Prim_UnaryOp<"reverse", [SameOperandsAndResultType]> {
  let summary = "Reverses one static axis";
  let arguments = (ins Prim_Tensor:$input, Prim_Position:$axis);
  let assemblyFormat = "$input `axis` $axis attr-dict `:` type($result)";
  let hasVerifier = 1;
}

class Prim_WindowingOp<string mnemonic, Type tensor> : Prim_UnaryOp<mnemonic> {
  let arguments = (ins tensor:$input, Prim_Position:$axis, Prim_Step:$stride, Prim_Step:$dilation);
  let assemblyFormat = [{
    $input `axis` $axis `stride` $stride `dilation` $dilation attr-dict
    `:` type($input) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Prim_WindowOp : Prim_WindowingOp<"window", Prim_Tensor> {
  let summary = "Replaces one static axis by two: the windows along it, and the places in each";
  let description = [{
    `result[..., o, k, ...] = input[..., o * stride + k * dilation, ...]`. A convolution is a
    contraction of windows, and pooling is their reduction.

        %w = prim.window %x axis 0 stride 2 dilation 1 : tensor<9xf32> -> tensor<4x3xf32>
  }];
}

def Prim_ConcatOp : Prim_Op<"concat", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Joins tensors along one static axis";
  let description = [{
        %ab = prim.concat %a, %b axis 0 : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  }];
  let arguments = (ins Variadic<Prim_Tensor>:$inputs, Prim_Position:$axis);
  let results = (outs Prim_Tensor:$result);
  let assemblyFormat = "$inputs `axis` $axis attr-dict `:` functional-type($inputs, $result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

def Prim_ContractOp : Prim_Op<"contract", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Sums the products of two tensors";
  let description = [{
    Each operand's axes are labelled. A label below the result's rank is that axis of the result;
    any other is summed over and appears in both operands. This is `y[r, o] = sum(x[r, i] * w[o, i])`:

        %y = prim.contract %x [0, 2], %w [1, 2]
            : (tensor<?x4xf32, #rows>, tensor<8x4xf32>) -> tensor<?x8xf32, #rows>
  }];
  let arguments = (ins Prim_FloatTensor:$lhs, DenseI64ArrayAttr:$lhs_axes,
                       Prim_FloatTensor:$rhs, DenseI64ArrayAttr:$rhs_axes);
  let results = (outs Prim_FloatTensor:$result);
  let assemblyFormat = [{
    $lhs $lhs_axes `,` $rhs $rhs_axes attr-dict `:` functional-type(operands, $result)
  }];
  let hasVerifier = 1;
}

def Prim_ReduceOp : Prim_Op<"reduce", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Combines the elements along some axes, and removes those axes";
  let description = [{
    `axes` is ascending. `max` and `min` propagate NaN. Elements that tie for them share the
    gradient, unless it all goes to the `first` in C order.

        %total = prim.reduce sum %x axes [1] : tensor<?x8xf32, #rows> -> tensor<?xf32, #rows>
  }];
  let arguments = (ins Prim_Combiner:$combiner, Prim_FloatTensor:$input, DenseI64ArrayAttr:$axes,
                       UnitAttr:$first);
  let results = (outs Prim_FloatTensor:$result);
  let assemblyFormat = [{
    $combiner (`first` $first^)? $input `axes` $axes attr-dict `:` type($input) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Prim_OverlapAddOp : Prim_WindowingOp<"overlap_add", Prim_FloatTensor> {
  let summary = "Adds windows into the places that `prim.window` would take them from";
  let description = [{
        %x = prim.overlap_add %w axis 0 stride 2 dilation 1 : tensor<4x3xf32> -> tensor<9xf32>
  }];
}

def Prim_GatherOp : Prim_Op<"gather", [Pure, AllElementTypesMatch<["table", "result"]>]> {
  let summary = "Looks up entries along the first axis of a static table";
  let description = [{
    `result[i..., d...] = table[indices[i...], d...]`. An index out of range stands for the last
    entry, so nothing outside the table is read before a check stops the step.

        %e = prim.gather %table, %words
            : (tensor<100x8xf32>, tensor<?xi64, #rows>) -> tensor<?x8xf32, #rows>
  }];
  let arguments = (ins Prim_Tensor:$table, Prim_TensorOf<[I64]>:$indices);
  let results = (outs Prim_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, $result)";
  let hasVerifier = 1;
}

def Prim_ScatterAddOp : Prim_Op<"scatter_add", [Pure, AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Adds entries into the places of a table that `prim.gather` would take them from";
  let description = [{
        %table = prim.scatter_add %e, %words
            : (tensor<?x8xf32, #rows>, tensor<?xi64, #rows>) -> tensor<100x8xf32>
  }];
  let arguments = (ins Prim_FloatTensor:$input, Prim_TensorOf<[I64]>:$indices);
  let results = (outs Prim_FloatTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, $result)";
  let hasVerifier = 1;
}

// These could be spelled with `arith` and `math`, but that spelling's derivative would overflow or
// differ from PyTorch's. They are expanded after differentiation.
class Prim_CompositeOp<string mnemonic>
    : Prim_Op<mnemonic, [Pure, Elementwise, SameOperandsAndResultType]> {
  let arguments = (ins Prim_FloatTensor:$input);
  let results = (outs Prim_FloatTensor:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}

def Prim_SigmoidOp : Prim_CompositeOp<"sigmoid"> {
  let summary = "Computes `1 / (1 + exp(-x))`";
}

def Prim_SoftplusOp : Prim_CompositeOp<"softplus"> {
  let summary = "Computes `log(1 + exp(x))` without overflow";
}

def Prim_BinaryCrossEntropyOp : Prim_CompositeOp<"binary_cross_entropy"> {
  let summary = "Computes `-(t log(p) + (1 - t) log(1 - p))`, with each log at least -100";
  let arguments = (ins Prim_FloatTensor:$probability, Prim_FloatTensor:$target);
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

def Prim_ScanOp : Prim_Op<"scan", [RecursiveMemoryEffects, AttrSizedOperandSegments, SingleBlock]> {
  let summary = "Carries state along the first axis of some sequences";
  let description = [{
        carried = initial
        for t in range(length):  # or backwards, with `reverse`
            *carried, *outputs[t] = body(*carried, *sequences[t])
        return *carried, *outputs

    The body may use values from outside. `lengths` is a promise: from `t = lengths[row]` on, the
    body leaves that row's carried values as they are, and its outputs are zeros or do not matter.
    Iterations past the end of every row may then be skipped. `ends` numbers a carried value that
    makes the same promise, as each iteration leaves it: that is how a loop stops itself.

        %last, %all = prim.scan carry(%zero : tensor<f32>) over(%xs : tensor<?xf32, #time>)
            -> tensor<f32>, tensor<?xf32, #time> {
        ^bb0(%total: tensor<f32>, %x: tensor<f32>):
          %next = arith.addf %total, %x : tensor<f32>
          prim.yield %next, %next : tensor<f32>, tensor<f32>
        }
  }];
  let arguments = (ins Variadic<Prim_Tensor>:$initial, Variadic<Prim_Tensor>:$sequences,
                       Optional<Prim_TensorOf<[I64]>>:$lengths, UnitAttr:$reverse,
                       OptionalAttr<Prim_Position>:$ends);
  let results = (outs Variadic<Prim_Tensor>:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    (`reverse` $reverse^)? (`carry` `(` $initial^ `:` type($initial) `)`)?
    `over` `(` $sequences `:` type($sequences) `)`
    (`lengths` `(` $lengths^ `:` type($lengths) `)`)? `->` type($results) $bodyRegion attr-dict
  }];
  let builders = [OpBuilder<(ins "mlir::TypeRange":$types, "mlir::ValueRange":$initial,
                                 "mlir::ValueRange":$sequences, "mlir::Value":$lengths,
                                 "bool":$reverse), [{
    build($_builder, $_state, types, initial, sequences, lengths, reverse, nullptr);
  }]>];
  let extraClassDeclaration = [{
    bool skipsIterations() { return getLengths() || getEnds(); }
    size_t getNumCarried() { return getInitial().size(); }
    Extent getLength() { return shapeOf(getSequences().front()).front(); }
    mlir::OperandRange getYielded() { return getBody()->back().getOperands(); }
    /// Moves ahead of the scan what every iteration would compute alike.
    void hoistInvariants();
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Prim_YieldOp : Prim_Op<"yield", [Pure, Terminator, HasParent<"ScanOp">]> {
  let summary = "Ends one iteration of a scan";
  let arguments = (ins Variadic<Prim_Tensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

//===----------------------------------------------------------------------===//
// Differentiation
//===----------------------------------------------------------------------===//

def Prim_GradOp : Prim_Op<"grad", [Pure]> {
  let summary = "Gives the gradients of the sum of a tensor's elements";
  let description = [{
    The results are ordinary values, so they can be differentiated again. To a `prim.grad` inside a
    scan, the arguments of the scan's body are independent variables.

        %dw, %db = prim.grad %loss : tensor<f32> wrt %w, %b : tensor<8x4xf32>, tensor<8xf32>
  }];
  let arguments = (ins Prim_FloatTensor:$output, Variadic<Prim_FloatTensor>:$inputs);
  let results = (outs Variadic<Prim_FloatTensor>:$gradients);
  let builders = [OpBuilder<(ins "mlir::Value":$output, "mlir::ValueRange":$inputs), [{
    build($_builder, $_state, inputs.getTypes(), output, inputs);
  }]>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Prim_StopGradientOp : Prim_Op<"stop_gradient", [Pure, SameOperandsAndResultType]> {
  let summary = "Passes a value on, and no gradient back";
  let arguments = (ins Prim_FloatTensor:$input);
  let results = (outs Prim_FloatTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

def Prim_UnreachedOp : Prim_Op<"unreached", [Pure]> {
  let summary = "Is the gradient of a value that the output does not depend on";
  let description = [{
    It counts as zeros in arithmetic, but an optimizer skips its parameter, as PyTorch does when
    `.grad` is `None`.
  }];
  let results = (outs Prim_FloatTensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

include "dialects/Prim/OptimizeOp.td"

#endif

// Part of PrimOps.td.

def Prim_OptimizeOp : Prim_Op<"optimize", [
    HasParent<"EntryOp">, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Updates parameters from their gradients";
  let description = [{
    It stands for the optimizer's arithmetic until it is known which gradients are unreached.
    `step` counts the steps before this one. `settings` maps the names of the rule's numbers to f64
    scalar slots; `momentum`, `dampening`, `clip_norm` and `clip_value` apply only if they are there.

        prim.optimize sgd {lr = @lr, weight_decay = @weight_decay} step %step
            [@w] by %dw : tensor<8xf32>
  }];
  let arguments = (ins Prim_Optimizer:$rule, UnitAttr:$nesterov, UnitAttr:$amsgrad,
                       UnitAttr:$centered, UnitAttr:$maximize, DictionaryAttr:$settings,
                       Prim_I64Scalar:$step,
                       FlatSymbolRefArrayAttr:$parameters, Variadic<Prim_FloatTensor>:$gradients);
  let assemblyFormat = [{
    $rule oilist(`nesterov` $nesterov | `amsgrad` $amsgrad | `centered` $centered
                 | `maximize` $maximize)
    $settings `step` $step $parameters `by` $gradients attr-dict `:` type($gradients)
  }];
}

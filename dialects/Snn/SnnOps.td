#ifndef SMALLNN_DIALECTS_SNN_SNNOPS_TD
#define SMALLNN_DIALECTS_SNN_SNNOPS_TD

include "dialects/Snn/SnnBase.td"
include "mlir/IR/OpAsmInterface.td"

def Snn_ModelOp : Op<Snn_Dialect, "model", [
    IsolatedFromAbove, NoTerminator, SingleBlock, NoRegionArguments, OpAsmOpInterface]> {
  let summary = "Holds a network, its loss and its optimizer";
  let arguments = (ins SymbolNameAttr:$sym_name);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$sym_name $bodyRegion attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static llvm::StringRef getDefaultDialect() { return "snn"; }
  }];
}

include "dialects/Snn/Declarations.td"
include "dialects/Snn/Layers.td"
include "dialects/Snn/Sequences.td"
include "dialects/Snn/Ode.td"
include "dialects/Snn/Windows.td"
include "dialects/Snn/Norms.td"
include "dialects/Snn/Random.td"
include "dialects/Snn/Elementwise.td"
include "dialects/Snn/Axes.td"
include "dialects/Snn/Indexing.td"
include "dialects/Snn/Training.td"

#endif

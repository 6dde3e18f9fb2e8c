#ifndef SMALLNN_DIALECTS_PRIM_PRIMBASE_TD
#define SMALLNN_DIALECTS_PRIM_PRIMBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Prim_Dialect : Dialect {
  let name = "prim";
  let cppNamespace = "::smallnn::prim";
  let summary = "The few tensor operations that every layer decomposes into";
  let description = [{
    Elementwise arithmetic is not here: it is `arith` and `math` on tensors of one shape.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
}

class Prim_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = Prim_Dialect.cppNamespace;
}

def Prim_Symbol : Prim_Enum<"Symbol", "a dimension that is sized at run time", [
  I32EnumAttrCase<"Rows", 0, "rows">,
  I32EnumAttrCase<"Time", 1, "time">,
  // Appears only once a step is divided among workers.
  I32EnumAttrCase<"Workers", 2, "workers">,
  // Room for the iterations of a loop whose length depends on the data. The caller chooses it.
  I32EnumAttrCase<"Tape", 3, "tape">,
]>;

// The numbers of roles and entries are those of smallnn/abi.h.
def Prim_Role : Prim_Enum<"Role", "what a slot holds", [
  I32EnumAttrCase<"Input", 0, "input">,
  I32EnumAttrCase<"Output", 1, "output">,
  I32EnumAttrCase<"Parameter", 2, "parameter">,
  I32EnumAttrCase<"Gradient", 3, "gradient">,
  I32EnumAttrCase<"State", 4, "state">,
  I32EnumAttrCase<"Hyperparameter", 5, "hyperparameter">,
  I32EnumAttrCase<"Seed", 6, "seed">,
  I32EnumAttrCase<"LossSum", 7, "loss_sum">,
]>;

def Prim_EntryKind : Prim_Enum<"EntryKind", "what an entry computes", [
  I32EnumAttrCase<"Initialize", 0, "initialize">,
  I32EnumAttrCase<"Train", 1, "train">,
  I32EnumAttrCase<"Gradients", 2, "gradients">,
  I32EnumAttrCase<"Evaluate", 3, "evaluate">,
  I32EnumAttrCase<"Predict", 4, "predict">,
  I32EnumAttrCase<"Ensemble", 5, "ensemble">,
]>;

def Prim_Combiner : Prim_Enum<"Combiner", "how a reduction combines two elements", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Max", 1, "max">,
  I32EnumAttrCase<"Min", 2, "min">,
]>;

def Prim_Optimizer : Prim_Enum<"Optimizer", "a rule that updates parameters", [
  I32EnumAttrCase<"Sgd", 0, "sgd">,
  I32EnumAttrCase<"Adam", 1, "adam">,
  I32EnumAttrCase<"AdamW", 2, "adamw">,
  I32EnumAttrCase<"Rmsprop", 3, "rmsprop">,
  I32EnumAttrCase<"Adagrad", 4, "adagrad">,
  I32EnumAttrCase<"Adadelta", 5, "adadelta">,
  I32EnumAttrCase<"Adamax", 6, "adamax">,
  I32EnumAttrCase<"Radam", 7, "radam">,
]>;

def Prim_SymbolsAttr : AttrDef<Prim_Dialect, "Symbols"> {
  let mnemonic = "symbols";
  let summary = "Names a tensor's dynamic dimensions, in order";
  let description = [{
    It is the tensor's encoding: `tensor<?x?x4xf32, #prim.symbols<time, rows>>`.
  }];
  let parameters = (ins ArrayRefParameter<"Symbol">:$symbols);
  let assemblyFormat = "`<` $symbols `>`";
}

class Prim_TensorOf<list<Type> elements> : Type<
    And<[RankedTensorOf<elements>.predicate, CPred<"::smallnn::prim::hasNamedSymbols($_self)">]>,
    RankedTensorOf<elements>.summary # " whose dynamic dimensions are named",
    "::mlir::RankedTensorType">;

def Prim_Tensor : Prim_TensorOf<[F32, F64, I1, I32, I64]>;
def Prim_FloatTensor : Prim_TensorOf<[F32, F64]>;
def Prim_BoolTensor : Prim_TensorOf<[I1]>;
def Prim_I64Scalar : Type<0DTensorOf<[I64]>.predicate, "i64 scalar", "::mlir::RankedTensorType">,
    BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI64Type())">;

def Prim_Position : ConfinedAttr<I64Attr, [IntNonNegative]> {
  let returnType = "int64_t";
}
def Prim_Step : ConfinedAttr<I64Attr, [IntPositive]> {
  let returnType = "int64_t";
}

#endif

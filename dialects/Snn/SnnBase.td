#ifndef SMALLNN_DIALECTS_SNN_SNNBASE_TD
#define SMALLNN_DIALECTS_SNN_SNNBASE_TD

include "dialects/Prim/PrimBase.td"

def Snn_Dialect : Dialect {
  let name = "snn";
  let cppNamespace = "::smallnn::snn";
  let summary = "Layers, losses and optimizers, as users write them";
  let dependentDialects = ["prim::PrimDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    std::optional<ParseOpHook> getParseOperationHook(llvm::StringRef name) const override;
  }];
}

def Snn_Value : TypeDef<Snn_Dialect, "Value"> {
  let mnemonic = "value";
  let summary = "a tensor whose type is inferred when it is decomposed into primitives";
}

def Snn_CallAttr : AttrDef<Snn_Dialect, "Call"> {
  let mnemonic = "call";
  let summary = "A setting's value that is written like `uniform(-1, 1)`";
  let parameters = (ins "mlir::StringAttr":$callee, "mlir::ArrayAttr":$arguments);
  let assemblyFormat = "`<` $callee `,` $arguments `>`";
}

def Snn_OperandAttr : AttrDef<Snn_Dialect, "Operand"> {
  let mnemonic = "operand";
  let summary = "A setting's value that is written like `%w`: the position of an SSA operand";
  let parameters = (ins "unsigned":$index);
  let assemblyFormat = "`<` $index `>`";
}

//===----------------------------------------------------------------------===//
// Settings
//===----------------------------------------------------------------------===//

// A kind of value that a setting takes. `read` calls a function of Settings.h, which both checks
// the attribute and converts it. `make` builds the attribute of a default.
class Snn_Kind<string summary, string cppType, string read, string make = "">
    : Attr<CPred<"::smallnn::snn::" # read # ".has_value()">, summary> {
  let storageType = "::mlir::Attribute";
  let returnType = cppType;
  let convertFromStorage = "*::smallnn::snn::" # read;
  let constBuilderCall = make;
}

class Snn_NumberKind<string summary, string low, string high, string cppType = "double",
                     string reader = "readNumber">
    : Snn_Kind<summary, cppType, reader # "($_self, " # low # ", " # high # ")",
               "$_builder.getF64FloatAttr($0)">;
class Snn_IntegerKind<string summary, string low, string high>
    : Snn_NumberKind<summary, low, high, "int64_t", "readInteger">;
class Snn_ChoiceKind<list<string> choices>
    : Snn_Kind<"one of " # !interleave(choices, ", "), "::llvm::StringRef",
               "readChoice($_self, {\"" # !interleave(choices, "\", \"") # "\"})",
               "$_builder.getStringAttr(\"$0\")">;
class Snn_ListKind<string summary, string low>
    : Snn_Kind<summary, "::llvm::SmallVector<int64_t>", "readIntegers($_self, " # low # ")",
               "::smallnn::snn::writeSetting($_builder, $0)">;
// The decomposition looks these up among the op's operands.
class Snn_OperandKind<string summary, string reader>
    : Snn_Kind<summary, "::mlir::Attribute", reader # "($_self)", "::smallnn::snn::writeSetting($_builder, $0)">;

defvar Number = Snn_NumberKind<"a finite number", "-kLargest", "kLargest">;
defvar NonNegative = Snn_NumberKind<"a finite number, 0 or more", "0", "kLargest">;
defvar Positive = Snn_NumberKind<"a finite number above 0", "kAboveZero", "kLargest">;
defvar Extended = Snn_NumberKind<"a number, inf or -inf", "-kInfinity", "kInfinity">;
defvar Fraction = Snn_NumberKind<"a number from 0 to 1", "0", "1">;
defvar Decay = Snn_NumberKind<"a number from 0 to just below 1", "0", "kBelowOne">;
defvar Integer = Snn_IntegerKind<"an integer", "-kLargest", "kLargest">;
defvar Count = Snn_IntegerKind<"an integer, 1 or more", "1", "kLargest">;
defvar Bit = Snn_IntegerKind<"0 or 1", "0", "1">;
defvar Flag = Snn_Kind<"true or false", "bool", "readFlag($_self)", "$_builder.getBoolAttr($0)">;
defvar Axes = Snn_ListKind<"an axis or a list of axes", "-kLargest">;
defvar Integers = Snn_ListKind<"a list of integers", "-kLargest">;
defvar Counts = Snn_ListKind<"an integer, 1 or more, or a list of them", "1">;
defvar Margins = Snn_ListKind<"an integer, 0 or more, or a list of them", "0">;
defvar Padding = Snn_Kind<"an integer, 0 or more, a list of them, or same",
                          "::smallnn::snn::Padding", "readPadding($_self)",
                          "::smallnn::snn::writeSetting($_builder, $0)">;
defvar Operand = Snn_OperandKind<"a %value, a number or a list", "readOperand">;
defvar Operands = Snn_Kind<"a list of %values", "::mlir::ArrayAttr", "readOperands($_self)">;
defvar Weight = Snn_OperandKind<"a %value, a list, true or false", "readWeight">;
defvar Chance = Snn_OperandKind<"a number from 0 to 1, or a %value", "readChance">;
defvar Names = Snn_Kind<"a list of names in double quotes",
                        "::llvm::SmallVector<::llvm::StringRef>", "readNames($_self)">;
defvar Entries = Snn_Kind<"a list of train, gradients, evaluate and predict",
                          "::llvm::SmallVector<::smallnn::prim::EntryKind>", "readEntries($_self)">;
defvar Dtype = Snn_Kind<"one of f32, f64, i64, bool", "::mlir::Type", "readDtype($_self)">;
defvar Sizes = Snn_Kind<"a list of sizes, `rows`, `time` and at most one -1",
                        "::smallnn::snn::ShapePattern", "readShapePattern($_self)">;
defvar Init = Snn_Kind<"a number, a list, zeros, ones, uniform(low, high), normal(mean, std), "
                       "xavier_uniform(gain), xavier_normal(gain), kaiming_uniform(slope) or "
                       "kaiming_normal(slope)",
                       "::smallnn::snn::Initializer", "readInitializer($_self)">;

// A `key = value` of an op.
class Snn_Setting<string settingKey, Snn_Kind settingKind, Attr settingAttr, string text> {
  string key = settingKey;
  Snn_Kind kind = settingKind;
  Attr attr = settingAttr;
  string meaning = text;
}
class Required<string key, Snn_Kind kind, string meaning> : Snn_Setting<key, kind, kind, meaning>;
class Omittable<string key, Snn_Kind kind, string meaning>
    : Snn_Setting<key, kind, OptionalAttr<kind>, meaning>;
class Defaulted<string key, Snn_Kind kind, string value, string meaning>
    : Snn_Setting<key, kind, DefaultValuedOptionalAttr<kind, value>, meaning>;

defvar Frozen = Defaulted<"frozen", Flag, "false", "Whether training leaves it unchanged">;
defvar Training = Omittable<"training", Flag, "Fixes the mode, which otherwise follows the entry">;
defvar Bias = Omittable<"bias", Weight, "By default a layer with a name has one">;

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

def Snn_Statement : NativeOpTrait<"Statement"> {
  let cppNamespace = Snn_Dialect.cppNamespace;
}

def Snn_InModel : ParentOneOf<["ModelOp", "ScanOp", "OdeintOp"]>;

// The parser, the printer, the verifier and docs/ops.md all follow from these fields.
class Snn_Op<string mnemonic, list<string> names, list<Snn_Setting> opSettings = [],
             list<Trait> traits = [Snn_InModel]>
    : Op<Snn_Dialect, mnemonic, traits # [Snn_Statement]> {
  list<string> operandNames = names;
  list<Snn_Setting> settings = opSettings;
  int minOperands = !size(operandNames);
  // Whether the last operand may be repeated.
  bit repeats = false;
  // Whether a name comes first, and whether a type follows: "Never", "Optional" or "Required".
  string named = "Never";
  string typed = "Never";
  // Any but the first may be left off.
  int maxResults = 1;
  // Whether each operand is bound to an argument of a body.
  bit hasBody = false;
  string section = ?;
  // May use the values that docs/ops.md begins with.
  string example = ?;

  let arguments = !con(
      (ins Variadic<Snn_Value>:$values, OptionalAttr<ArrayAttr>:$literals),
      !cond(!eq(named, "Required") : (ins StrAttr:$label),
            !eq(named, "Optional") : (ins OptionalAttr<StrAttr>:$label), true : (ins)),
      !if(hasBody, (ins DenseBoolArrayAttr:$carried), (ins)),
      !if(!eq(typed, "Never"), (ins), (ins OptionalAttr<TypeAttrOf<Prim_Tensor>>:$declared_type)),
      !dag(ins, !foreach(s, settings, s.attr), !foreach(s, settings, s.key)));
  let results = !cond(!eq(maxResults, 0) : (outs), !eq(maxResults, 1) : (outs Snn_Value:$result),
                      true : (outs Variadic<Snn_Value>:$results));

  // The default builders would paste a default such as `mean` into C++.
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "mlir::TypeRange":$types, "mlir::ValueRange":$values), [{
    $_state.addTypes(types);
    $_state.addOperands(values);
  }]>];
  let hasCustomAssemblyFormat = 1;

  defvar operandList = !interleave(!foreach(n, operandNames, "\"" # n # "\""), ", ");
  defvar settingList = !interleave(!foreach(s, settings,
      "{\"" # s.key # "\", \"" # s.kind.summary # "\", " # !if(s.attr.isOptional, "false", "true") #
      ", [](::mlir::Attribute value) { return " #
      !subst("$_self", "value", !cast<CPred>(s.kind.predicate).predExpr) # "; }}"), ", ");
  let extraClassDeclaration = "static const Signature &getSignature();" #
      !if(hasBody, "static llvm::StringRef getDefaultDialect() { return \"snn\"; }", "");
  let extraClassDefinition = [{
    const Signature &$cppClass::getSignature() {
      static const Signature signature = {
          .operands = {}] # operandList # [{},
          .minOperands = }] # minOperands # [{,
          .repeats = }] # !if(repeats, "true", "false") # [{,
          .named = Presence::}] # named # [{,
          .typed = Presence::}] # typed # [{,
          .maxResults = }] # maxResults # [{,
          .hasBody = }] # !if(hasBody, "true", "false") # [{,
          .settings = {}] # settingList # [{}};
      return signature;
    }
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                         ::mlir::OperationState &state) {
      return parseStatement(parser, state, getSignature());
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) {
      printStatement(printer, *this, getSignature());
    }
  }];
}

#endif

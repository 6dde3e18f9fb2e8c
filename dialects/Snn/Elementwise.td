// Ops that broadcast their operands and work on each element alone. Part of SnnOps.td.

class Snn_UnaryOp<string mnemonic, string text, list<Snn_Setting> settings = []>
    : Snn_Op<mnemonic, ["x"], settings> {
  let summary = text;
  let example = "%r = " # mnemonic # " %x";
}

class Snn_BinaryOp<string mnemonic, string text, string operands = "%x, 2">
    : Snn_Op<mnemonic, ["a", "b"]> {
  let summary = text;
  let example = "%r = " # mnemonic # " " # operands;
}

let section = "Activations" in {

def Snn_ReluOp : Snn_UnaryOp<"relu", "`max(x, 0)`. The slope at 0 is 0, and NaN passes through">;
def Snn_LeakyReluOp : Snn_UnaryOp<"leaky_relu", "`x` if `x > 0`, else `negative_slope * x`", [
    Defaulted<"negative_slope", Number, "0.01", "The slope up to 0">]>;
def Snn_EluOp : Snn_UnaryOp<"elu", "`x` if `x > 0`, else `alpha * (exp(x) - 1)`", [
    Defaulted<"alpha", Number, "1", "The depth at which it levels off">]>;
def Snn_GeluOp : Snn_UnaryOp<"gelu", "`x * (1 + erf(x / sqrt(2))) / 2`", [
    Defaulted<"approximate", Snn_ChoiceKind<["none", "tanh"]>, "none",
              "`tanh` replaces the `erf` with `tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))`">]>;
def Snn_SiluOp : Snn_UnaryOp<"silu", "`x * sigmoid(x)`">;
def Snn_TanhOp : Snn_UnaryOp<"tanh", "The hyperbolic tangent">;
def Snn_SigmoidOp : Snn_UnaryOp<"sigmoid", "`1 / (1 + exp(-x))`">;
def Snn_SoftplusOp : Snn_UnaryOp<"softplus", "`log(1 + exp(beta * x)) / beta`", [
    Defaulted<"beta", Positive, "1", "How sharp the bend is">,
    Defaulted<"threshold", Number, "20", "The result is `x` where `beta * x` is above it">]>;

} // Activations

let section = "Arithmetic" in {

def Snn_AddOp : Snn_BinaryOp<"add", "`a + b`, for floats or i64">;
def Snn_SubOp : Snn_BinaryOp<"sub", "`a - b`, for floats or i64">;
def Snn_MulOp : Snn_BinaryOp<"mul", "`a * b`, for floats or i64">;
def Snn_DivOp : Snn_BinaryOp<"div", "`a / b`"> {
  let description = "A tensor divided by a scalar is multiplied by its reciprocal.";
}
def Snn_PowOp : Snn_BinaryOp<"pow", "`a` to the power `b`">;
def Snn_MinimumOp : Snn_BinaryOp<"minimum", "The smaller of the two. A tie splits the gradient">;
def Snn_MaximumOp : Snn_BinaryOp<"maximum", "The larger of the two. A tie splits the gradient">;
def Snn_ClampOp : Snn_Op<"clamp", ["x", "low", "high"]> {
  let summary = "`minimum(maximum(x, low), high)`";
  let description = "If both bounds are scalars, the slope at a bound is 0.";
  let example = "%r = clamp %x, -1, inf";
}
def Snn_NegOp : Snn_UnaryOp<"neg", "`-x`">;
def Snn_AbsOp : Snn_UnaryOp<"abs", "The absolute value. The slope at 0 is 0">;
def Snn_SquareOp : Snn_UnaryOp<"square", "`x * x`">;
def Snn_SqrtOp : Snn_UnaryOp<"sqrt", "The square root">;
def Snn_RsqrtOp : Snn_UnaryOp<"rsqrt", "`1 / sqrt(x)`">;
def Snn_ExpOp : Snn_UnaryOp<"exp", "`e` to the power `x`">;
def Snn_Expm1Op : Snn_UnaryOp<"expm1", "`exp(x) - 1`, accurate near 0">;
def Snn_LogOp : Snn_UnaryOp<"log", "The natural logarithm">;
def Snn_Log1pOp : Snn_UnaryOp<"log1p", "`log(1 + x)`, accurate near 0">;
def Snn_SinOp : Snn_UnaryOp<"sin", "The sine of an angle in radians">;
def Snn_CosOp : Snn_UnaryOp<"cos", "The cosine of an angle in radians">;
def Snn_ErfOp : Snn_UnaryOp<"erf", "The error function">;
def Snn_CastOp : Snn_Op<"cast", ["x"], [Required<"dtype", Dtype, "The result's element type">]> {
  let summary = "Converts to another element type";
  let description = [{
    Bools become 0 and 1, and anything but 0 becomes true. Floats round toward zero to i64; the
    result is unspecified for NaN and for floats outside its range.
  }];
  let example = "%r = cast %labels, dtype = f32";
}

} // Arithmetic

let section = "Conditions" in {

def Snn_EqOp : Snn_BinaryOp<"eq", "`a == b`, for floats or i64">;
def Snn_NeOp : Snn_BinaryOp<"ne", "`a != b`, for floats or i64">;
def Snn_LtOp : Snn_BinaryOp<"lt", "`a < b`, for floats or i64">;
def Snn_LeOp : Snn_BinaryOp<"le", "`a <= b`, for floats or i64">;
def Snn_GtOp : Snn_BinaryOp<"gt", "`a > b`, for floats or i64">;
def Snn_GeOp : Snn_BinaryOp<"ge", "`a >= b`, for floats or i64">;
def Snn_LogicalAndOp : Snn_BinaryOp<"logical_and", "Whether both hold", "%mask, [1, 1, 0, 0]">;
def Snn_LogicalOrOp : Snn_BinaryOp<"logical_or", "Whether either holds", "%mask, [1, 0, 0, 0]">;
def Snn_LogicalNotOp : Snn_Op<"logical_not", ["x"]> {
  let summary = "Whether `x` is false";
  let example = "%r = logical_not %mask";
}
def Snn_WhereOp : Snn_Op<"where", ["condition", "a", "b"]> {
  let summary = "`a` where the condition holds, and `b` elsewhere";
  let example = "%r = where %mask, %x, -inf";
}

} // Conditions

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
def Snn_LogSigmoidOp : Snn_UnaryOp<"log_sigmoid", "`log(sigmoid(x))`, accurate for any `x`">;
def Snn_MishOp : Snn_UnaryOp<"mish", "`x * tanh(softplus(x))`">;
def Snn_HardsigmoidOp : Snn_UnaryOp<"hardsigmoid", "`clamp(x + 3, 0, 6) / 6`">;
def Snn_HardswishOp : Snn_UnaryOp<"hardswish", "`x * hardsigmoid(x)`">;

} // Activations

let section = "Arithmetic" in {

def Snn_AddOp : Snn_BinaryOp<"add", "`a + b`, for floats or i64">;
def Snn_SubOp : Snn_BinaryOp<"sub", "`a - b`, for floats or i64">;
def Snn_MulOp : Snn_BinaryOp<"mul", "`a * b`, for floats or i64">;
def Snn_DivOp : Snn_BinaryOp<"div", "`a / b`"> {
  let description = "A tensor divided by a scalar is multiplied by its reciprocal.";
}
def Snn_FloorDivOp : Snn_BinaryOp<"floor_div", "`a / b` rounded down, for floats or i64"> {
  let description = "An i64 divisor of 0 stops the step, here and in the next three ops.";
}
def Snn_TruncDivOp : Snn_BinaryOp<"trunc_div", "`a / b` rounded toward zero, for floats or i64">;
def Snn_RemainderOp : Snn_BinaryOp<"remainder", "What `floor_div` leaves, with the sign of `b`">;
def Snn_FmodOp : Snn_BinaryOp<"fmod", "What `trunc_div` leaves, with the sign of `a`">;
def Snn_PowOp : Snn_BinaryOp<"pow", "`a` to the power `b`"> {
  let description = "For i64, `b` is a number from 0 to 64.";
}
def Snn_MinimumOp : Snn_BinaryOp<"minimum", "The smaller float or i64. A tie splits the gradient">;
def Snn_MaximumOp : Snn_BinaryOp<"maximum", "The larger float or i64. A tie splits the gradient">;
def Snn_ClampOp : Snn_Op<"clamp", ["x", "low", "high"], [
    Omittable<"bound_slope", Bit, "The slope where `x` equals a bound">]> {
  let summary = "`minimum(maximum(x, low), high)`, for floats or i64";
  let description = [{
    By default the slope at a bound is 0 if both are scalars, and else a half, as in PyTorch 2.14.
    In 2.10 it is 1.
  }];
  let example = "%r = clamp %x, -1, inf";
}
def Snn_NegOp : Snn_UnaryOp<"neg", "`-x`, for floats or i64">;
def Snn_AbsOp : Snn_UnaryOp<"abs", "The size of a float or i64. The slope at 0 is 0">;
def Snn_SignOp : Snn_UnaryOp<"sign", "1 above 0, -1 below 0, and else 0, for floats or i64">;
def Snn_FloorOp : Snn_UnaryOp<"floor", "Rounds down">;
def Snn_CeilOp : Snn_UnaryOp<"ceil", "Rounds up">;
def Snn_TruncOp : Snn_UnaryOp<"trunc", "Rounds toward zero">;
def Snn_RoundOp : Snn_UnaryOp<"round", "Rounds to the nearest integer, and a half to an even one">;
def Snn_SquareOp : Snn_UnaryOp<"square", "`x * x`, for floats or i64">;
def Snn_SqrtOp : Snn_UnaryOp<"sqrt", "The square root">;
def Snn_RsqrtOp : Snn_UnaryOp<"rsqrt", "`1 / sqrt(x)`">;
def Snn_ExpOp : Snn_UnaryOp<"exp", "`e` to the power `x`">;
def Snn_Expm1Op : Snn_UnaryOp<"expm1", "`exp(x) - 1`, accurate near 0">;
def Snn_LogOp : Snn_UnaryOp<"log", "The natural logarithm">;
def Snn_Log1pOp : Snn_UnaryOp<"log1p", "`log(1 + x)`, accurate near 0">;
def Snn_LogaddexpOp : Snn_BinaryOp<"logaddexp", "`log(exp(a) + exp(b))`, without overflow">;
def Snn_XlogyOp : Snn_BinaryOp<"xlogy", "`a * log(b)`, but 0 where `a` is 0 and `b` is not NaN">;
def Snn_SinOp : Snn_UnaryOp<"sin", "The sine of an angle in radians">;
def Snn_CosOp : Snn_UnaryOp<"cos", "The cosine of an angle in radians">;
def Snn_TanOp : Snn_UnaryOp<"tan", "The tangent of an angle in radians">;
def Snn_SincOp : Snn_UnaryOp<"sinc", "`sin(pi * x) / (pi * x)`, and 1 at 0">;
def Snn_AsinOp : Snn_UnaryOp<"asin", "The inverse of `sin`">;
def Snn_AcosOp : Snn_UnaryOp<"acos", "The inverse of `cos`">;
def Snn_AtanOp : Snn_UnaryOp<"atan", "The inverse of `tan`">;
def Snn_Atan2Op : Snn_BinaryOp<"atan2", "The angle of the point `(b, a)`, from `-pi` to `pi`">;
def Snn_SinhOp : Snn_UnaryOp<"sinh", "The hyperbolic sine">;
def Snn_CoshOp : Snn_UnaryOp<"cosh", "The hyperbolic cosine">;
def Snn_AsinhOp : Snn_UnaryOp<"asinh", "The inverse of `sinh`">;
def Snn_AcoshOp : Snn_UnaryOp<"acosh", "The inverse of `cosh`">;
def Snn_AtanhOp : Snn_UnaryOp<"atanh", "The inverse of `tanh`">;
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

def Snn_EqOp : Snn_BinaryOp<"eq", "`a == b`, for any type">;
def Snn_NeOp : Snn_BinaryOp<"ne", "`a != b`, for any type. On bools, this is exclusive or">;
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

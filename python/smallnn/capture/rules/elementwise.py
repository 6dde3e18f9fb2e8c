"""Arithmetic, conditions, activations and conversions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from smallnn.capture import build
from smallnn.capture.build import where
from smallnn.capture.graph import (
    Node,
    Symbolic,
    apply,
    apply_float,
    cast,
    common_type,
    element_type,
)
from smallnn.capture.rules.table import RULES, refuse, translates

# PyTorch changed the slope of `clamp` at its bounds.
_probe = torch.zeros((), requires_grad=True)
with torch.inference_mode(False), torch.enable_grad():
    _CLAMP_SLOPE = int(torch.autograd.grad(_probe.clamp(0, 1), _probe)[0])

_FLOAT_OPS = """sqrt rsqrt exp expm1 log log1p sin cos tan sinc asin acos atan sinh cosh tanh asinh
    acosh atanh erf sigmoid log_sigmoid silu mish hardsigmoid hardswish atan2 logaddexp xlogy"""
_STIRLING = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_ERFC_VANISHES = 28
_OPS = """mul neg abs sign square minimum maximum remainder fmod eq ne lt le gt ge logical_and
    logical_or logical_not"""


def _direct(make: Callable[..., Node], op: str) -> Callable[..., Node]:
    return lambda input, other=None: make(op, input) if other is None else make(op, input, other)


for _op in _FLOAT_OPS.split():
    RULES[_op] = _direct(apply_float, _op)
for _op in _OPS.split():
    RULES[_op] = _direct(apply, _op)


def _rounded(op: str, input: Node) -> Node:
    return apply(op, input) if input.dtype.is_floating_point else input


for _op in ("floor", "ceil", "round", "trunc"):
    RULES[_op] = partial(_rounded, _op)


def _scaled(x: Any, factor: Any) -> Any:
    is_one = not isinstance(factor, Node | Symbolic) and factor == 1
    return x if is_one else x * factor


@translates("add")
def add(input: Any, other: Any, *, alpha: Any = 1) -> Node:
    return apply("add", input, _scaled(other, alpha))


@translates("sub")
def sub(input: Any, other: Any, *, alpha: Any = 1) -> Node:
    return apply("sub", input, _scaled(other, alpha))


@translates("div")
def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Node:
    if rounding_mode is None:
        return apply_float("div", input, other)
    return apply(f"{rounding_mode}_div", input, other)


@translates("pow")
def power(input: Any, exponent: Any) -> Node:
    return apply("pow", input, exponent)


@translates("clamp clamp_min")
def clamp(input: Node, min: Any = None, max: Any = None, *, slope: int = _CLAMP_SLOPE) -> Node:
    if min is None or max is None:
        is_float = common_type(input, max if min is None else min).is_floating_point
        if not is_float:
            return apply("minimum", input, max) if min is None else apply("maximum", input, min)
        min, max = (-math.inf, max) if min is None else (min, math.inf)
    return apply("clamp", input, min, max, bound_slope=slope or None)


@translates("relu")
def relu(input: Node) -> Node:
    return apply("relu", input) if input.dtype.is_floating_point else apply("maximum", input, 0)


@translates("hardtanh")
def hardtanh(input: Node, min_val: Any = -1.0, max_val: Any = 1.0) -> Node:
    return clamp(input, min_val, max_val, slope=0)


@translates("leaky_relu")
def leaky_relu(input: Node, negative_slope: Any = 0.01) -> Node:
    return apply("leaky_relu", input, negative_slope=negative_slope)


@translates("elu")
def elu(input: Node, alpha: Any = 1.0) -> Node:
    return apply("elu", input, alpha=alpha)


@translates("gelu")
def gelu(input: Node, approximate: str = "none") -> Node:
    return apply("gelu", input, approximate=approximate)


@translates("softplus")
def softplus(input: Node, beta: Any = 1.0, threshold: Any = 20.0) -> Node:
    return apply("softplus", input, beta=beta, threshold=threshold)


@translates("prelu")
def prelu(input: Node, weight: Node) -> Node:
    shape = [*weight.shape, *[1] * (input.rank - 2)] if input.rank > 1 else []
    return where(input > 0, input, input * build.reshape(weight, shape))


@translates("glu")
def glu(input: Node, dim: int = -1) -> Node:
    axis = build.axis_of(dim, input.rank)
    half = input.shape[axis] // 2
    a, b = (build.take_range(input, axis, range(at, at + half)) for at in (0, half))
    return a * apply("sigmoid", b)


@translates("logit")
def logit(input: Node, eps: Any = None) -> Node:
    p = input if eps is None else clamp(input, eps, 1 - eps, slope=1)
    return apply_float("log", p / (1 - p))


@translates("nan_to_num")
def nan_to_num(input: Node, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Node:
    if not input.dtype.is_floating_point:
        return input
    largest = torch.finfo(input.dtype).max
    x = where(_is_nan(input), 0.0 if nan is None else nan, input)
    x = where(apply("eq", input, math.inf), largest if posinf is None else posinf, x)
    return where(apply("eq", input, -math.inf), -largest if neginf is None else neginf, x)


@translates("lgamma special_gammaln")
def lgamma(input: Node) -> Node:
    """Stirling's series at `x + 10`, and the reflection formula below zero."""
    given = cast(input, torch.float64)
    is_negative = given < 0
    x = where(is_negative, 1 - given, given)
    z = x + 10
    series = reduce(lambda total, term: total / (z * z) + term, _STIRLING, cast(0, torch.float64))
    shifted = (z - 0.5) * apply("log", z) - z + math.log(2 * math.pi) / 2 + series / z
    value = shifted - apply("log", math.prod((x + i for i in range(1, 10)), start=x))
    fraction = where(is_negative, _magnitude(given - apply("round", given)), 0.5)
    reflected = math.log(math.pi) - apply("log", apply("sin", fraction * math.pi)) - value
    return cast(where(is_negative, reflected, value), common_type(input, 1.0))


@translates("erfc")
def erfc(input: Node) -> Node:
    """`1 - erf(x)` cancels in the upper tail, where Laplace's continued fraction takes over."""
    dtype, x = common_type(input, 1.0), cast(input, torch.float64)
    start, terms = (2, 60) if dtype is torch.float64 else (4, 8)
    is_far = x > start
    far = where(is_far, apply("minimum", x, _ERFC_VANISHES), start)
    fraction = reduce(lambda rest, n: far + n / 2 / rest, range(terms, 0, -1), far)
    tail = apply("exp", -far * far) / (fraction * math.sqrt(math.pi))
    return cast(where(is_far, tail, 1 - apply("erf", x)), dtype)


@translates("hypot")
def hypot(input: Node, other: Node) -> Node:
    """The scale keeps the squares from overflowing or vanishing."""
    larger = build.stop_gradient(apply("maximum", _magnitude(input), _magnitude(other)))
    scale = where((larger > 0) & (larger < math.inf), larger, 1)
    return apply("sqrt", apply("square", input / scale) + apply("square", other / scale)) * scale


@translates("lerp")
def lerp(input: Node, end: Node, weight: Any) -> Node:
    """It starts from the nearer end, so that it reaches both exactly."""
    span = end - input
    from_start, from_end = add(input, span * weight), sub(end, span * (1 - weight))
    if isinstance(weight, Node | Symbolic):
        return where(cast(weight, span.dtype) < 0.5, from_start, from_end)
    return from_start if weight < 0.5 else from_end


def _logarithm(base: int, input: Node) -> Node:
    """In float32 arithmetic, that of 100 to the base 10 would be just below 2."""
    return cast(apply("log", cast(input, torch.float64)) / math.log(base), common_type(input, 1.0))


def _is_nan(input: Node) -> Node:
    return apply("ne", input, input)


def _magnitude(x: Node) -> Node:
    return apply("abs", x)


def _bitwise(op: str, *values: Any) -> Node:
    refuse(common_type(*values) is not torch.bool, "a bitwise op on integers")
    return cast(RULES[f"logical_{op}"](*values), torch.bool)


@translates("to type type_as float double half bfloat16 long int short char byte bool cpu cuda")
def convert(input: Node, *_: Any, result: Tensor, **__: Any) -> Node:
    return cast(input, element_type(result.dtype))


@translates("clone contiguous positive detach data real conj resolve_conj")
def same(input: Node, *, memory_format: Any = None) -> Node:
    """The recorder cuts the gradient wherever PyTorch does."""
    return input


_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
RULES.update(
    __rsub__=lambda input, other: sub(other, input),
    __rdiv__=lambda input, other: div(other, input),
    __rpow__=lambda input, other: power(other, input),
    __rmod__=lambda input, other: apply("remainder", other, input),
    __rfloordiv__=lambda input, other: apply("floor_div", other, input),
    floor_divide=lambda input, other: apply("floor_div", input, other),
    logical_xor=lambda input, other: apply("ne", *(cast(x, torch.bool) for x in (input, other))),
    bitwise_and=partial(_bitwise, "and"),
    bitwise_or=partial(_bitwise, "or"),
    bitwise_xor=partial(_bitwise, "xor"),
    bitwise_not=partial(_bitwise, "not"),
    clamp_max=lambda input, max: clamp(input, max=max),
    reciprocal=lambda input: 1 / input,
    log2=partial(_logarithm, 2),
    log10=partial(_logarithm, 10),
    exp2=lambda input: apply("exp", input * math.log(2)),
    frac=lambda input: input - apply("trunc", input),
    deg2rad=lambda input: input * (math.pi / 180),
    rad2deg=lambda input: input * (180 / math.pi),
    addcmul=lambda input, tensor1, tensor2, value=1: add(input, tensor1 * tensor2, alpha=value),
    addcdiv=lambda input, tensor1, tensor2, value=1: add(input, tensor1 / tensor2, alpha=value),
    isnan=_is_nan,
    isinf=lambda input: apply("eq", _magnitude(input), math.inf),
    isfinite=lambda input: _magnitude(input) < math.inf,
    where=lambda condition, input, other: where(condition, input, other),
    masked_fill=lambda input, mask, value: where(mask, cast(value, input.dtype), input),
    relu6=lambda input: hardtanh(input, 0, 6),
    selu=lambda input: elu(input, _SELU_ALPHA) * _SELU_SCALE,
    celu=lambda input, alpha=1.0: elu(input / alpha) * alpha,
    softsign=lambda input: input / (_magnitude(input) + 1),
    tanhshrink=lambda input: input - apply("tanh", input),
    hardshrink=lambda input, lambd=0.5: where(_magnitude(input) <= lambd, 0, input),
    softshrink=lambda input, lambd=0.5: input - clamp(input, -lambd, lambd, slope=1),
    threshold=lambda input, threshold, value: where(input <= threshold, value, input),
)
RULES["Tensor.where"] = lambda input, condition, other: where(condition, input, other)

_ALIASES = """multiply=mul subtract=sub divide=div true_divide=div negative=neg absolute=abs
    sgn=sign clip=clamp fix=trunc arcsin=asin arccos=acos arctan=atan arctan2=atan2 arcsinh=asinh
    arccosh=acosh arctanh=atanh greater=gt less=lt greater_equal=ge less_equal=le not_equal=ne
    rsub=__rsub__ _threshold=threshold special_expit=sigmoid special_erf=erf special_erfc=erfc
    special_expm1=expm1 special_log1p=log1p special_logit=logit special_xlogy=xlogy
    special_sinc=sinc __eq__=eq __ne__=ne __lt__=lt __le__=le __gt__=gt __ge__=ge __pow__=pow
    __mod__=remainder __floordiv__=floor_divide __rtruediv__=__rdiv__ __and__=bitwise_and
    __rand__=bitwise_and __or__=bitwise_or __ror__=bitwise_or __xor__=bitwise_xor
    __rxor__=bitwise_xor __invert__=bitwise_not"""
for _alias, _, _op in (pair.partition("=") for pair in _ALIASES.split()):
    RULES[_alias] = RULES[_op]

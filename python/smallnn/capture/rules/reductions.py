"""Ops that combine or order the elements along some axes."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from smallnn.capture import build
from smallnn.capture.build import axes_of, axis_of, reduce
from smallnn.capture.graph import Node, apply, cast, common_type, element_type
from smallnn.capture.rules.elementwise import clamp
from smallnn.capture.rules.table import RULES, refuse, require_fixed, translates


def _reduction(
    op: str,
    input: Node,
    dim: Any = None,
    keepdim: bool = False,
    *,
    result: Tensor,
    dtype: Any = None,
) -> Node:
    return reduce(op, cast(input, element_type(result.dtype)), axes_of(dim, input.rank), keepdim)


def _along(op: str, input: Node, dim: Any = None, *_: Any, result: Tensor, **__: Any) -> Node:
    if dim is None:
        dim = 0 if input.rank in (0, 1, 3) else 1
    return build.along(op, cast(input, element_type(result.dtype)), dim)


def _position(op: str, input: Node, dim: Any = None, keepdim: bool = False) -> Node:
    x = cast(input, common_type(input, 0))
    if dim is not None:
        return reduce(op, x, axes_of(dim, x.rank), keepdim)
    found = reduce(op, build.reshape(x, [math.prod(x.shape)]), [0])
    return build.reshape(found, [1] * x.rank) if keepdim else found


def _extreme(
    op: str, input: Node, dim: Any = None, keepdim: bool = False, other: Any = None
) -> Any:
    if isinstance(dim, Node) or other is not None:
        return apply(f"{op}imum", input, dim if other is None else other)
    axes = axes_of(dim, input.rank)
    if dim is None:
        return reduce(op, input, axes)
    return reduce(op, input, axes, keepdim, ties="first"), _position(
        f"arg{op}", input, dim, keepdim
    )


def _spread(
    op: str,
    input: Node,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Any = None,
) -> Node:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    correction = int(unbiased) if correction is None else correction
    return reduce(op, input, axes_of(dim, input.rank), keepdim, correction=correction)


def _spread_and_mean(op: str, input: Node, dim: Any = None, *rest: Any, **options: Any) -> Any:
    spread = _spread(op, input, dim, *rest, **options)
    axes = axes_of(None if isinstance(dim, bool) else dim, input.rank)
    return spread, build.reshape(reduce("mean", input, axes), spread.shape)


for _op in ("sum", "mean", "prod", "logsumexp", "any", "all"):
    RULES[_op] = partial(_reduction, _op)
for _op in ("softmax", "log_softmax", "cumsum", "cumprod"):
    RULES[_op] = partial(_along, _op)
for _op in ("max", "min"):
    RULES[_op] = partial(_extreme, _op)
    RULES[f"a{_op}"] = partial(_reduction, _op)
    RULES[f"arg{_op}"] = partial(_position, f"arg{_op}")
for _op in ("var", "std"):
    RULES[_op] = partial(_spread, _op)
    RULES[f"{_op}_mean"] = partial(_spread_and_mean, _op)
for _op in ("softmax", "log_softmax", "logsumexp"):
    RULES[f"special_{_op}"] = RULES[_op]
RULES["_is_all_true"] = RULES["all"]


@translates("F.softmin")
def softmin(input: Node, dim: Any = None, *, result: Tensor, **_: Any) -> Node:
    return _along("softmax", -input, dim, result=result)


@translates("count_nonzero")
def count_nonzero(input: Node, dim: Any = None) -> Node:
    return reduce("sum", cast(cast(input, torch.bool), torch.int64), axes_of(dim, input.rank))


@translates("norm")
def norm(
    input: Node, p: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Node:
    refuse(p == "nuc", "the nuclear norm")
    x = input if dtype is None else cast(input, element_type(dtype))
    return reduce("norm", x, axes_of(dim, x.rank), keepdim, p=2 if p in (None, "fro") else p)


@translates("linalg_vector_norm")
def vector_norm(
    x: Node, ord: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Node:
    return norm(x, ord, dim, keepdim, dtype)


@translates("linalg_norm")
def linalg_norm(input: Node, ord: Any = None, dim: Any = None, *rest: Any, **options: Any) -> Node:
    is_matrix = len(axes_of(dim, input.rank)) > 1
    refuse(is_matrix and ord not in (None, "fro"), "a matrix norm other than Frobenius's")
    return norm(input, ord, dim, *rest, **options)


@translates("F.normalize")
def normalize(input: Node, p: Any = 2.0, dim: Any = 1, eps: Any = 1e-12) -> Node:
    return input / clamp(norm(input, p, dim, keepdim=True), eps)


@translates("cosine_similarity")
def cosine_similarity(x1: Node, x2: Node, dim: int = 1, eps: Any = 1e-8) -> Node:
    shape = (x1 * x2).shape
    a, b = (normalize(build.expand(x, shape), 2, dim, eps) for x in (x1, x2))
    return reduce("sum", a * b, [axis_of(dim, len(shape))])


@translates("pairwise_distance")
def pairwise_distance(
    x1: Node, x2: Node, p: Any = 2.0, eps: Any = 1e-6, keepdim: bool = False
) -> Node:
    return norm(x1 - x2 + eps, p, -1, keepdim)


@translates("cdist")
def cdist(x1: Node, x2: Node, p: Any = 2.0, compute_mode: Any = None) -> Node:
    return norm(build.unsqueeze(x1, x1.rank - 1) - build.unsqueeze(x2, x2.rank - 2), p, -1)


@translates("diff")
def diff(input: Node, n: int = 1, dim: int = -1) -> Node:
    axis = axis_of(dim, input.rank)
    for _ in range(n):
        size = input.shape[axis]
        later, earlier = (build.take_range(input, axis, range(at, at + size - 1)) for at in (1, 0))
        input = later - earlier
    return input


def _order(input: Node, axis: int, descending: bool, count: int) -> Node:
    """The positions of the first `count` elements in sorted order, by comparing all pairs."""
    x = build.move_axis(build.stop_gradient(input), axis, input.rank - 1)
    own, other = build.unsqueeze(x, x.rank), build.unsqueeze(x, x.rank - 1)
    pairs = (*x.shape, x.shape[-1])
    is_earlier = build.positions(pairs, x.rank) < build.positions(pairs, x.rank - 1)
    own_nan, other_nan = apply("ne", own, own), apply("ne", other, other)
    # NaN sorts above everything.
    is_above, is_below = (other > own) | other_nan & ~own_nan, (other < own) | own_nan & ~other_nan
    precedes = (is_above if descending else is_below) | is_earlier & ~(is_above | is_below)
    rank = reduce("sum", cast(precedes, torch.int64), [x.rank], keepdim=True)
    places = build.arange(count)
    if count == x.shape[-1] > 1:
        places = build.prefix(places, 0, count, build.extent(x, x.rank - 1))
    order = _position("argmax", apply("eq", rank, places), x.rank - 1)
    return build.move_axis(order, x.rank - 1, axis)


@translates("argsort")
def argsort(input: Node, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Node:
    axis = axis_of(dim, input.rank)
    return _order(input, axis, descending, input.shape[axis])


@translates("sort")
def sort(input: Node, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Any:
    order = argsort(input, dim, descending)
    return build.gather(input, axis_of(dim, input.rank), order), order


@translates("topk")
def topk(input: Node, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    require_fixed(k)
    if k == 1:
        return _extreme("max" if largest else "min", input, dim, keepdim=True)
    axis = axis_of(dim, input.rank)
    order = _order(input, axis, largest, int(k))
    return build.gather(input, axis, order), order

"""Ops that make new tensors, constant or random."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smallnn.capture import build, trees
from smallnn.capture.graph import Node, Symbolic, apply, cast, element_type
from smallnn.capture.numbers import Number
from smallnn.capture.rules.reductions import argsort
from smallnn.capture.rules.table import RULES, refuse, require_fixed, translates


def _filled(value: Any, result: Tensor) -> Node:
    return build.full(value, result.shape, element_type(result.dtype))


def _drawn(op: str, like: Tensor | Node, **settings: Any) -> Node:
    return Node(op, [], like.shape, element_type(like.dtype), settings)


def _constant(value: int, *sizes: Any, result: Tensor, **options: Any) -> Node:
    require_fixed((sizes, options))
    return _filled(value, result)


def _random(op: str, *sizes: Any, result: Tensor, **options: Any) -> Node:
    require_fixed((sizes, options))
    return _drawn(op, result)


def _without_first(rule: Any) -> Any:
    """The rule for a variant whose first argument only gives defaults."""
    return lambda input, *rest, result, **options: rule(*rest, result=result, **options)


for _name, _value in (("zeros", 0), ("ones", 1), ("empty", 0)):
    RULES[_name] = partial(_constant, _value)
    RULES[f"{_name}_like"] = RULES[f"new_{_name}"] = _without_first(RULES[_name])
for _name in ("rand", "randn"):
    RULES[_name] = partial(_random, _name)
    RULES[f"{_name}_like"] = _without_first(RULES[_name])


@translates("full")
def full(size: Any, fill_value: Any, *, result: Tensor, **_: Any) -> Node:
    require_fixed(size)
    return _filled(fill_value, result)


@translates("full_like")
def full_like(input: Node, fill_value: Any, *, result: Tensor, **_: Any) -> Node:
    return _filled(fill_value, result)


@translates("tensor as_tensor asarray scalar_tensor")
def tensor(data: Any, *_: Any, result: Tensor, **__: Any) -> Node | Tensor:
    """Returns the tensor itself if its data should be passed to the compiled step."""
    dtype = element_type(result.dtype)
    if not isinstance(data, list | tuple):
        is_array = isinstance(data, np.ndarray) and result.dim()
        return (
            result
            if is_array
            else cast(data if isinstance(data, Node | Symbolic) else result.item(), dtype)
        )
    items = trees.leaves(data)
    is_computed = any(
        isinstance(x, Node) or (type(x) is Number and x.is_from_tensor) for x in items
    )
    if not is_computed and len(items) != 1:
        return result
    refuse(len(items) != result.numel(), "a list of arrays")
    scalars = [build.reshape(cast(item, dtype), ()) for item in items]
    return build.reshape(build.stack(scalars, 0), result.shape)


@translates("new")
def new(input: Node, *data: Any, result: Tensor, **_: Any) -> Node | Tensor:
    if len(data) == 1 and not isinstance(data[0], int | torch.Size):
        return tensor(data[0], result=result)
    return _constant(0, data, result=result)


@translates("arange")
def arange(*bounds: Any, result: Tensor, **options: Any) -> Node:
    require_fixed((bounds, options))
    start = options.get("start", bounds[0] if len(bounds) + ("end" in options) > 1 else 0)
    step = options.get("step", bounds[2] if len(bounds) > 2 else 1)
    dtype = element_type(result.dtype)
    if start == 0 and step == 1:
        return build.arange(len(result), dtype)
    exact = torch.float64 if dtype.is_floating_point else dtype
    return cast(build.arange(len(result), exact) * step + start, dtype)


@translates("linspace")
def linspace(start: Any, end: Any, steps: int, *, result: Tensor, **_: Any) -> Node:
    require_fixed(steps)
    index = build.arange(int(steps), torch.float64)
    step = (cast(end, torch.float64) - start) / apply("maximum", build.extent(index, 0) - 1, 1)
    return cast(index * step + start, element_type(result.dtype))


@translates("eye")
def eye(*sizes: Any, result: Tensor, **options: Any) -> Node:
    require_fixed((sizes, options))
    is_diagonal = apply("eq", build.diagonal_offsets(tuple(result.shape)), 0)
    return cast(is_diagonal, element_type(result.dtype))


@translates("randint")
def randint(*arguments: Any, result: Tensor, **options: Any) -> Node:
    require_fixed((arguments, options))
    bounds = [bound for bound in arguments if not isinstance(bound, tuple | list)]
    high = options["high"] if "high" in options else bounds.pop()
    low = options.get("low", bounds[0] if bounds else 0)
    drawn = Node("randint", [], result.shape, torch.int64, {"low": low, "high": high})
    return cast(drawn, element_type(result.dtype))


@translates("randperm")
def randperm(n: int, *, result: Tensor, **_: Any) -> Node:
    require_fixed(n)
    return cast(argsort(Node("rand", [], result.shape, torch.float64)), element_type(result.dtype))


@translates("normal")
def normal(mean: Any = 0.0, std: Any = 1.0, size: Any = None, *, result: Tensor, **_: Any) -> Node:
    require_fixed(size)
    return build.stop_gradient(_drawn("randn", result) * std + mean)


@translates("bernoulli")
def bernoulli(input: Node, p: Any = None) -> Node:
    if p is not None:
        return cast(Node("rand", [], input.shape, torch.float32) < p, input.dtype)
    return Node("bernoulli", [build.stop_gradient(input)], input.shape, input.dtype)


@translates("multinomial")
def multinomial(input: Node, num_samples: int, replacement: bool = False) -> Node:
    refuse(num_samples > 1 and not replacement, "drawing several samples without replacement")
    shape = (*input.shape[:-1], int(num_samples))
    weights = build.stop_gradient(input)
    if num_samples > 1:
        weights = build.expand(build.unsqueeze(weights, input.rank - 1), (*shape, input.shape[-1]))
    drawn = Node(
        "categorical", [weights], weights.shape[:-1], torch.int64, {"axis": weights.rank - 1}
    )
    return build.reshape(drawn, shape)


@translates("exponential_")
def exponential(input: Node, lambd: Any = 1.0) -> Node:
    # The floor keeps a draw, and so its logarithm, finite.
    uniform = apply("maximum", _drawn("rand", input), torch.finfo(input.dtype).tiny)
    return apply("div", -apply("log", uniform), lambd)


@translates("F.gumbel_softmax")
def gumbel_softmax(
    logits: Node, tau: Any = 1, hard: bool = False, eps: Any = 0, dim: int = -1
) -> Node:
    axis = build.axis_of(dim, logits.rank)
    soft = build.along("softmax", (logits - apply("log", exponential(logits))) / tau, axis)
    if not hard:
        return soft
    winner = build.reduce("argmax", soft, [axis], keepdim=True)
    chosen = cast(apply("eq", winner, build.positions(soft.shape, axis)), soft.dtype)
    return chosen - build.stop_gradient(soft) + soft


@translates("uniform_")
def uniform(input: Node, low: Any = 0.0, to: Any = 1.0, **named: Any) -> Node:
    low = named.get("from", named.get("a", low))
    return apply("add", _drawn("rand", input) * (named.get("b", to) - low), low)


RULES.update(
    new_full=_without_first(full),
    new_tensor=_without_first(tensor),
    randint_like=_without_first(randint),
    normal_=lambda input, mean=0.0, std=1.0: _drawn("randn", input) * std + mean,
    bernoulli_=lambda input, p=0.5: bernoulli(input, p),
)

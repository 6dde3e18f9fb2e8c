"""What Python sees of an axis that `pad_packed_sequence` may have trimmed.

Its size is the longest row's length, which differs from call to call. So Python gets a stand-in,
which ops take into the graph. Any other use of it demands that some row fills the padded length.
Only `trimming` can tell which axes are trimmed; here, any that could be gets a stand-in.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from smallnn.capture import build, trees
from smallnn.capture.graph import Node, words
from smallnn.capture.numbers import Number, Origin
from smallnn.capture.trimming import SIZE_IS_SEEN

_RESHAPES = words("view reshape unflatten")
_MAKERS = words(
    """expand broadcast_to repeat tile arange zeros ones empty full rand randn new new_zeros
    new_ones new_empty new_full"""
)
TAKES_SIZES = _RESHAPES | _MAKERS


class Size(tuple[Any, ...]):
    """A shape with stand-ins, which a `torch.Size` would turn into ints."""

    __slots__ = ()

    def numel(self) -> Any:
        return math.prod(self)


def may_be_trimmed(x: Node, axis: int) -> bool:
    return any(x.shape[axis] % length == 0 for length in x.padded_lengths)


def stand_in(x: Node, axes: Sequence[int]) -> Number:
    """For the number of elements that these axes hold."""
    demand = Node("unseen", [x], (), torch.bool, {"name": SIZE_IS_SEEN, "axes": tuple(axes)})
    origin = Origin(partial(setattr, demand, "op", "check"), is_tensor=True, is_size=True)
    value = math.prod(x.shape[axis] for axis in axes)
    return Number(value, build.count(x, axes), frozenset({origin}))


def is_size(value: Any) -> bool:
    """Whether it is a stand-in, or arithmetic on some."""
    return type(value) is Number and all(origin.is_size for origin in value.origins)


def following_sizes(name: str, rule: Callable[..., Any]) -> Callable[..., Any]:
    """The rule, such that axes which get their size from a trimmed one are trimmed with it."""
    if name in _RESHAPES:
        return partial(_reshape, rule)
    if name in _MAKERS:
        return partial(_make, rule)
    if name.endswith("_like") or name in ("expand_as", "broadcast_tensors"):
        return partial(_imitate, rule)
    if name.endswith("_pool1d"):
        return partial(_pool, rule, name)
    return rule


def _reshape(rule: Callable[..., Node], input: Node, *sizes: Any, **options: Any) -> Node:
    """A reshape relates its axes by itself."""

    def taken(size: Any) -> Any:
        if not (input.padded_lengths and is_size(size)):
            return size
        size.is_used = True
        return size.value

    return rule(input, *trees.map_leaves(taken, sizes), **options)


def _make(rule: Callable[..., Node], *args: Any, result: torch.Tensor, **options: Any) -> Node:
    arguments = list(args)
    listed = next((i for i, x in enumerate(args) if isinstance(x, tuple | list)), None)
    sizes = arguments if listed is None else list(args[listed])
    extents: dict[int, Node] = {}
    for axis in range(-min(len(sizes), result.dim()), 0):
        size = sizes[axis]
        if is_size(size) and size.value == result.shape[axis] and size.op == "extent":
            extents[axis], sizes[axis] = size.node(), size.value
    if listed is not None:
        arguments[listed] = sizes
    return _tied(rule(*arguments, result=result, **options), extents)


def _imitate(rule: Callable[..., Any], *args: Any, **options: Any) -> Any:
    extents = {
        axis - x.rank: build.extent(x, axis)
        for x in args
        if isinstance(x, Node)
        for axis in range(x.rank)
        if may_be_trimmed(x, axis)
    }
    return trees.map_leaves(partial(_tied, extents=extents), rule(*args, **options))


def _pool(
    rule: Callable[..., Node],
    name: str,
    input: Node,
    *args: Any,
    result: torch.Tensor,
    **options: Any,
) -> Node:
    """One window over the whole axis is a reduction, which can follow a trimmed one."""
    axis = input.rank - 1
    window: Any = args[0] if args else None
    is_single = isinstance(result, torch.Tensor) and result.shape[axis] == 1
    fills = is_size(window) and window.op == "extent" and window.value == input.shape[axis]
    is_whole = name.startswith("adaptive") or (
        fills and not (any(args[2:3]) or options.get("padding"))
    )
    if not (is_single and is_whole and may_be_trimmed(input, axis)):
        return rule(input, *args, result=result, **options)
    if fills:
        window.is_used = True
    if "max" in name:
        return build.reduce("max", input, [axis], keepdim=True, ties="first")
    return build.reduce("mean", input, [axis], keepdim=True)


def _tied(x: Node, extents: dict[int, Node]) -> Node:
    """The axes count from the end."""
    for axis, extent in extents.items():
        x = build.prefix(x, x.rank + axis, x.shape[axis], extent)
    return x

"""Ops that move, repeat, join or cut elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from smallnn.capture import build, trees
from smallnn.capture.build import axis_of
from smallnn.capture.graph import Node, apply, cast, common_type, element_type
from smallnn.capture.rules.table import RULES, refuse, require_fixed, translates


@translates("view reshape flatten unflatten ravel squeeze unsqueeze atleast_1d atleast_2d")
def reshape(input: Node, *sizes: Any, result: Tensor, **options: Any) -> Node:
    require_fixed((sizes, options))
    refuse(element_type(result.dtype) is not input.dtype, "a view as another dtype")
    return build.reshape(input, result.shape)


@translates("expand broadcast_to")
def expand(input: Node, *sizes: Any, result: Tensor, **options: Any) -> Node:
    require_fixed((sizes, options))
    return build.expand(input, result.shape)


@translates("broadcast_tensors")
def broadcast_tensors(*tensors: Node, result: Sequence[Tensor]) -> list[Node]:
    return [build.expand(x, result[0].shape) for x in tensors]


@translates("permute")
def permute(input: Node, *order: Any, dims: Any = ()) -> Node:
    return build.transpose(input, [axis_of(d, input.rank) for d in trees.leaves((order, dims))])


@translates("transpose swapaxes swapdims")
def transpose(input: Node, dim0: int, dim1: int) -> Node:
    swapped = {
        axis_of(a, input.rank): axis_of(b, input.rank) for a, b in [(dim0, dim1), (dim1, dim0)]
    }
    return build.transpose(input, [swapped.get(axis, axis) for axis in range(input.rank)])


@translates("movedim moveaxis")
def movedim(input: Node, source: Any, destination: Any) -> Node:
    sources, places = (
        [axis_of(d, input.rank) for d in trees.leaves(x)] for x in (source, destination)
    )
    rest = (axis for axis in range(input.rank) if axis not in sources)
    moved = dict(zip(places, sources, strict=True))
    return build.transpose(
        input, [moved[a] if a in moved else next(rest) for a in range(input.rank)]
    )


@translates("flip")
def flip(input: Node, *order: Any, dims: Any = ()) -> Node:
    axes = [axis_of(dim, input.rank) for dim in trees.leaves((order, dims))]
    return build.flip(input, axes) if axes and input.rank else input


@translates("roll")
def roll(input: Node, shifts: Any, dims: Any = None) -> Node:
    if dims is None or dims == ():
        flat = build.reshape(input, [math.prod(input.shape)])
        return build.reshape(roll(flat, shifts, 0), input.shape)
    for shift, dim in zip(trees.leaves(shifts), trees.leaves(dims), strict=True):
        input = build.along("roll", input, dim, shift=int(shift))
    return input


@translates("repeat tile")
def repeat(input: Node, *sizes: Any, result: Tensor, **options: Any) -> Node:
    require_fixed((sizes, options))
    shape = (1,) * (result.dim() - input.rank) + input.shape
    pairs = [(total // size, size) for total, size in zip(result.shape, shape, strict=True)]
    # Axes of size 1 are left out, since a tensor has at most eight.
    axes = [(size, i) for pair in pairs for i, size in enumerate(pair) if size > 1]
    spaced = build.reshape(input, [size if is_own else 1 for size, is_own in axes])
    return build.reshape(build.expand(spaced, [size for size, _ in axes]), result.shape)


@translates("repeat_interleave")
def repeat_interleave(
    input: Node, repeats: Any, dim: Any = None, *, result: Tensor, **_: Any
) -> Node:
    refuse(isinstance(repeats, Node), "a tensor of repeats")
    axis = input.rank if dim is None else axis_of(dim, input.rank) + 1
    spaced = build.unsqueeze(input, axis)
    return build.reshape(
        build.expand(spaced, build.spliced(spaced.shape, axis, int(repeats))), result.shape
    )


@translates("cat concat concatenate")
def cat(tensors: Sequence[Node], dim: int = 0, *, result: Tensor) -> Node:
    axis = axis_of(dim, result.dim())
    items = [cast(x, element_type(result.dtype)) for x in tensors if 0 not in x.shape]
    return build.concat(items, axis)


@translates("stack")
def stack(tensors: Sequence[Node], dim: int = 0, *, result: Tensor) -> Node:
    items = [cast(x, element_type(result.dtype)) for x in tensors]
    return build.stack(items, axis_of(dim, result.dim()))


@translates("hstack")
def hstack(tensors: Sequence[Node], *, result: Tensor) -> Node:
    items = [x if x.rank else build.reshape(x, [1]) for x in tensors]
    return cat(items, min(1, result.dim() - 1), result=result)


@translates("vstack row_stack")
def vstack(tensors: Sequence[Node], *, result: Tensor) -> Node:
    items = [build.reshape(x, (1, 1, *x.shape)[-max(x.rank, 2) :]) for x in tensors]
    return cat(items, 0, result=result)


@translates("column_stack")
def column_stack(tensors: Sequence[Node], *, result: Tensor) -> Node:
    items = [build.reshape(x, (*x.shape, 1, 1)[: max(x.rank, 2)]) for x in tensors]
    return cat(items, 1, result=result)


@translates("split chunk tensor_split split_with_sizes")
def split(
    input: Node, sizes: Any = None, dim: int = 0, *, result: Any, **options: Any
) -> list[Node]:
    require_fixed((sizes, options))
    axis = axis_of(dim, input.rank)
    ends = [0, *itertools.accumulate(piece.shape[axis] for piece in result)]
    return [build.take_range(input, axis, range(*pair)) for pair in itertools.pairwise(ends)]


@translates("unbind")
def unbind(input: Node, dim: int = 0) -> list[Node]:
    axis = axis_of(dim, input.rank)
    return [build.select(input, axis, index) for index in range(input.shape[axis])]


@translates("narrow")
def narrow(input: Node, dim: int, start: int, length: int) -> Node:
    axis = axis_of(dim, input.rank)
    first = axis_of(start, input.shape[axis])
    return build.take_range(input, axis, range(first, first + length))


@translates("unfold")
def unfold(input: Node, dimension: int, size: int, step: int) -> Node:
    axis = axis_of(dimension, input.rank)
    last = input.shape[axis] - size
    starts = [build.take_range(input, axis, range(at, at + last + 1, step)) for at in range(size)]
    return build.stack(starts, input.rank)


@translates("pad")
def pad(
    input: Node, pad: Sequence[int], mode: str = "constant", value: Any = None, *, result: Tensor
) -> Node:
    require_fixed(pad)
    filler = None if value is None or mode != "constant" else cast(value, input.dtype)
    settings = {"widths": tuple(pad), "mode": mode, "value": filler}
    return Node("pad", [input], result.shape, input.dtype, settings)


def _triangle(keeps: str, input: Node, diagonal: int = 0) -> Node:
    zero = cast(0, input.dtype)
    return build.where(apply(keeps, build.diagonal_offsets(input.shape), diagonal), input, zero)


@translates("diagonal")
def diagonal(input: Node, offset: int = 0, dim1: int = 0, dim2: int = 1, *, result: Tensor) -> Node:
    x, size = movedim(input, (dim1, dim2), (-2, -1)), result.shape[-1]
    for axis, start in ((x.rank - 2, max(-offset, 0)), (x.rank - 1, max(offset, 0))):
        x = build.take_range(x, axis, range(start, start + size))
    summed = build.reduce("sum", cast(_triangle("eq", x), common_type(x, 0)), [x.rank - 1])
    return cast(summed, x.dtype)


@translates("diag_embed")
def diag_embed(input: Node) -> Node:
    return _triangle(
        "eq", build.expand(build.unsqueeze(input, input.rank), (*input.shape, input.shape[-1]))
    )


@translates("diag")
def diag(input: Node, *, result: Tensor) -> Node:
    return diag_embed(input) if input.rank == 1 else diagonal(input, result=result)


@translates("meshgrid")
def meshgrid(*tensors: Any, indexing: str | None = None, result: Sequence[Tensor]) -> list[Node]:
    vectors = trees.leaves(tensors)
    axes = (
        [1, 0, *range(2, len(vectors))] if indexing == "xy" and vectors[1:] else range(len(vectors))
    )
    spaced = (
        build.reshape(x, (*x.shape, *[1] * (len(vectors) - a - 1)))
        for x, a in zip(vectors, axes, strict=True)
    )
    return [build.expand(x, result[0].shape) for x in spaced]


@translates("pixel_shuffle")
def pixel_shuffle(input: Node, upscale_factor: int, *, result: Tensor) -> Node:
    factor = int(upscale_factor)
    x = build.reshape(input, (*result.shape[:-2], factor, factor, *input.shape[-2:]))
    return build.reshape(movedim(x, (-4, -3), (-3, -1)), result.shape)


RULES.update(
    view_as=lambda input, other: build.reshape(input, other.shape),
    reshape_as=lambda input, other: build.reshape(input, other.shape),
    expand_as=lambda input, other: build.expand(input, other.shape),
    t=lambda input: build.transpose(input, range(input.rank)[::-1]),
    T=lambda input: build.transpose(input, range(input.rank)[::-1]),
    mT=lambda input: transpose(input, -1, -2),
    fliplr=lambda input: flip(input, 1),
    flipud=lambda input: flip(input, 0),
    __reversed__=lambda input: flip(input, 0),
    select=lambda input, dim, index: build.select(input, axis_of(dim, input.rank), int(index)),
    tril=partial(_triangle, "le"),
    triu=partial(_triangle, "ge"),
    trace=lambda input: build.reduce("sum", _triangle("eq", input), [0, 1]),
)
RULES.update(H=RULES["T"], mH=RULES["mT"])

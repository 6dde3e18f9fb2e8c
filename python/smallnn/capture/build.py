"""Makes the nodes whose result differs in shape from their operands."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch

from smallnn.capture.graph import Node, Shape, apply, broadcast, cast, common_type


def axis_of(dim: Any, rank: int) -> int:
    return operator.index(dim) % max(rank, 1)


def axes_of(dims: Any, rank: int) -> list[int]:
    """One dim or several as sorted axes. None, or an empty list, means all."""
    if dims is not None and not isinstance(dims, tuple | list):
        dims = [dims]
    return sorted(axis_of(dim, rank) for dim in dims) if dims and rank else list(range(rank))


def spliced(shape: Shape, axis: int, *sizes: int) -> Shape:
    """The shape with `sizes` in the place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def full(value: Any, shape: Sequence[int], dtype: torch.dtype) -> Node:
    return expand(cast(value, dtype), shape)


def arange(size: int, dtype: torch.dtype = torch.int64) -> Node:
    return Node("arange", [], [size], dtype)


def positions(shape: Shape, axis: int) -> Node:
    """Each element's position along `axis`, in a form that broadcasts to `shape`."""
    return reshape(arange(shape[axis]), [shape[axis]] + [1] * (len(shape) - axis - 1))


def diagonal_offsets(shape: Shape) -> Node:
    """Column minus row, for the last two axes."""
    return positions(shape[-2:], 1) - positions(shape[-2:], 0)


def from_start(index: Node, size: Any) -> Node:
    """The position for an index that may count from the end."""
    return where(index < 0, index + size, index)


def extent(x: Node, axis: int) -> Node:
    return Node("extent", [x], (), torch.int64, {"axis": axis})


def is_at_end(shape: Shape, axis: int, last: bool) -> Node:
    """Whether each element is the first along `axis`, or the last."""
    index = positions(shape, axis)
    return apply("eq", index, extent(index, 0) - 1 if last else 0)


def count(x: Node, axes: Sequence[int]) -> Node:
    """How many elements these axes hold together."""
    sizes = [extent(x, axis) for axis in axes] or [cast(1, torch.int64)]
    return math.prod(sizes[1:], start=sizes[0])


def check(condition: Node, message: str) -> Node:
    return Node("check", [condition], (), torch.bool, {"name": message})


def results(node: Node, *shapes: Shape) -> list[Node]:
    node.parts = shapes
    return [Node("result", [node], s, node.dtype, {"index": i}) for i, s in enumerate(shapes)]


def stop_gradient(x: Node) -> Node:
    if x.is_known or not x.dtype.is_floating_point:
        return x
    return Node("stop_gradient", [x], x.shape, x.dtype)


def variable(x: Node) -> Node:
    """A value of its own, with respect to which a derivative can be taken."""
    node = Node("stop_gradient", [x], x.shape, x.dtype)
    node.is_known = False
    return node


def where(condition: Node, a: Any, b: Any) -> Node:
    dtype = common_type(a, b)
    operands = [cast(condition, torch.bool), cast(a, dtype), cast(b, dtype)]
    return Node("where", operands, broadcast(*(x.shape for x in operands)), dtype)


def wrapped_around(x: Node, limits: torch.iinfo) -> Node:
    return apply("remainder", x - limits.min, 2**limits.bits) + limits.min


def reshape(x: Node, shape: Sequence[int]) -> Node:
    return x if x.shape == tuple(shape) else Node("reshape", [x], shape, x.dtype)


def unsqueeze(x: Node, axis: int) -> Node:
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def expand(x: Node, shape: Sequence[int]) -> Node:
    return x if x.shape == tuple(shape) else Node("expand", [x], shape, x.dtype)


def transpose(x: Node, axes: Sequence[int]) -> Node:
    if list(axes) == list(range(x.rank)):
        return x
    return Node("transpose", [x], [x.shape[axis] for axis in axes], x.dtype, {"axes": tuple(axes)})


def move_axis(x: Node, source: int, destination: int) -> Node:
    axes = [axis for axis in range(x.rank) if axis != source]
    axes.insert(destination, source)
    return transpose(x, axes)


def flip(x: Node, axes: Sequence[int]) -> Node:
    return Node("flip", [x], x.shape, x.dtype, {"axes": tuple(axes)})


def select(x: Node, axis: int, index: int) -> Node:
    settings = {"axis": axis, "index": index % x.shape[axis]}
    node = Node("select", [x], spliced(x.shape, axis), x.dtype, settings)
    node.is_from_end = index < 0
    return node


def take_range(x: Node, axis: int, kept: range) -> Node:
    if len(kept) == x.shape[axis]:
        return x
    # As a selection, `x[:, t : t + 1]` can be rolled like `x[:, t]`.
    if len(kept) == 1:
        return unsqueeze(select(x, axis, kept.start), axis)
    settings = {"axis": axis, "start": kept.start, "end": kept.stop, "step": kept.step}
    return Node("slice", [x], spliced(x.shape, axis, len(kept)), x.dtype, settings)


def prefix(x: Node, axis: int, size: int, bound: Node) -> Node:
    """The first `size` positions, where `bound` is the extent of an axis of that size."""
    return Node("prefix", [x, bound], spliced(x.shape, axis, size), x.dtype, {"axis": axis})


def stack(items: Sequence[Node], axis: int) -> Node:
    shape = (*items[0].shape[:axis], len(items), *items[0].shape[axis:])
    return Node("stack", items, shape, items[0].dtype, {"axis": axis})


def concat(items: Sequence[Node], axis: int) -> Node:
    if len(items) == 1:
        return items[0]
    shape = spliced(items[0].shape, axis, sum(x.shape[axis] for x in items))
    return Node("concat", items, shape, items[0].dtype, {"axis": axis})


def reduce(op: str, x: Node, axes: Sequence[int], keepdim: bool = False, **settings: Any) -> Node:
    shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    if not axes:
        x, axes = reshape(x, [*shape, 1]), [len(shape)]
    if op in ("argmax", "argmin"):
        result = Node(op, [x], shape, torch.int64, {"axis": axes[0]})
    else:
        result = Node(op, [x], shape, x.dtype, {"axes": tuple(axes), **settings})
    return reshape(result, kept) if keepdim else result


def along(op: str, x: Node, dim: Any, **settings: Any) -> Node:
    """An op that works along one axis and keeps the shape."""
    y = x if x.rank else reshape(x, [1])
    return reshape(
        Node(op, [y], y.shape, y.dtype, {"axis": axis_of(dim, y.rank), **settings}), x.shape
    )


def gather(x: Node, axis: int, indices: Node, wrap: bool = False) -> Node:
    """`torch.gather`, where the indices' other axes broadcast to those of `x`."""
    indices = expand(indices, spliced(x.shape, axis, indices.shape[axis]))
    return Node("gather", [x, indices], indices.shape, x.dtype, {"axis": axis, "wrap": wrap})


def index_select(x: Node, axis: int, indices: Node, wrap: bool = False) -> Node:
    shape = spliced(x.shape, axis, *indices.shape)
    return Node("index_select", [x, indices], shape, x.dtype, {"axis": axis, "wrap": wrap})


def einsum(operands: Sequence[Node], terms: Sequence[Sequence[Any]], output: Sequence[Any]) -> Node:
    """A sum of products, with any hashable labels. Axes of size 1 broadcast."""
    sizes: dict[Any, int] = {}
    for x, term in zip(operands, terms, strict=True):
        for label, size in zip(term, x.shape, strict=True):
            sizes[label] = max(size, sizes.get(label, 1))
    numbers = {label: number for number, label in enumerate(sizes)}
    factors, numbered = [], []
    for x, term in zip(operands, terms, strict=True):
        kept = [label for label, size in zip(term, x.shape, strict=True) if size == sizes[label]]
        factors.append(reshape(x, [sizes[label] for label in kept]))
        numbered.append([numbers[label] for label in kept])
    settings = {"terms": numbered, "output": [numbers[label] for label in output]}
    return Node("einsum", factors, [sizes[label] for label in output], factors[0].dtype, settings)


def dense(x: Node, weight: Node, bias: Node | None) -> Node:
    operands = [x, weight] if bias is None else [x, weight, bias]
    return Node("dense", operands, (*x.shape[:-1], weight.shape[0]), x.dtype)

"""Subscripts, and the ops that read or write by index."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smallnn.capture import build, trees
from smallnn.capture.build import axis_of, spliced
from smallnn.capture.graph import Node, apply, broadcast, cast
from smallnn.capture.longest import is_size
from smallnn.capture.memory import written_through
from smallnn.capture.numbers import Extent, plain, value_of
from smallnn.capture.rules.table import RULES, refuse, translates
from smallnn.capture.sites import UnsupportedError

Indices = dict[int, Node]


def _entries(index: Any, rank: int) -> list[Any]:
    """A subscript's entries, with nodes for lists and without the ellipsis."""
    entries = []
    for entry in index if isinstance(index, tuple) else (index,):
        refuse(isinstance(entry, bool), "a Python bool as an index")
        if isinstance(entry, range) and entry == range(len(entry)):
            entry = build.arange(len(entry))
        elif isinstance(entry, list | tuple | range | np.ndarray):
            refuse(any(isinstance(x, Node) for x in trees.leaves(entry)), "a list of tensors")
            entry = _listed_indices(torch.tensor(trees.map_leaves(plain, entry)))
        elif is_size(entry):
            entry = entry.node()
        entries.append(entry)
    taken = sum(_axes_taken(entry) for entry in entries)
    rest = [slice(None)] * (rank - taken)
    return [x for entry in entries for x in (rest if entry is Ellipsis else [entry])]


def _listed_indices(data: Tensor) -> Node:
    if data.dtype is torch.bool:
        refuse(data.dim() != 1, "a nested list of bools")
        data = data.nonzero()[:, 0]
    return Node("constant", [], data.shape, torch.int64, {"value": data.tolist()})


def _axes_taken(entry: Any) -> int:
    if isinstance(entry, Node) and entry.dtype is torch.bool:
        return entry.rank
    return entry is not None and entry is not Ellipsis


def _basic(x: Node, index: Any) -> tuple[Node, Indices]:
    """Applies the numbers, slices and Nones. Returns that view, and the tensors left by axis."""
    axis, indices = 0, {}
    for entry in _entries(index, x.rank):
        if entry is None:
            x = build.unsqueeze(x, axis)
        elif isinstance(entry, Node) and not entry.rank and entry.dtype is not torch.bool:
            x = build.index_select(x, axis, entry, wrap=True)
            continue
        elif isinstance(entry, Node):
            indices[axis] = entry
            axis += _axes_taken(entry) - 1
        elif isinstance(entry, slice):
            x = _sliced(x, axis, entry)
        else:
            x = build.select(x, axis, operator.index(entry))
            continue
        axis += 1
    return x, indices


def _sliced(x: Node, axis: int, entry: slice) -> Node:
    bounds = (entry.start, entry.stop, entry.step)
    refuse(any(isinstance(b, Tensor) for b in bounds), "a slice whose bound is a tensor")
    # A bound that is the size of another axis lets the result follow that axis.
    stop = entry.stop
    if (isinstance(stop, Extent) or is_size(stop)) and (bound := stop.node()).op == "extent":
        kept = range(*slice(entry.start, value_of(stop), entry.step).indices(x.shape[axis]))
        if kept == range(value_of(stop)) and len(kept) > 1:
            return build.prefix(x, axis, len(kept), bound)
    kept = range(*entry.indices(x.shape[axis]))
    if len(kept) == 1 < x.shape[axis] and (entry.start or 0) < 0:
        return build.unsqueeze(build.select(x, axis, kept.start - x.shape[axis]), axis)
    return build.take_range(x, axis, kept)


def _is_every_row(index: Node, size: int, shape: tuple[int, ...]) -> bool:
    """Whether it is `arange(size)`, along the first axis of the indices' common shape."""
    is_along_first = index.rank == len(shape) and index.shape[0] == size == shape[0]
    while index.op == "reshape":
        index = index.operands[0]
    return is_along_first and index.op == "arange" and index.shape == (size,)


def _flattened(x: Node, indices: Indices) -> tuple[Node, int, Node]:
    """Reduces indexing by several tensors, of the first axes of `x`, to indexing along one.

    Returns `x` with those axes merged, that axis, and the indices for it. The axis is 1 for
    `x[arange(n), ...]`, so that rows stay apart.
    """
    items = list(indices.values())
    shape = broadcast(*(index.shape for index in items))
    axis = int(len(items) > 1 and _is_every_row(items[0], x.shape[0], shape))
    flat, sizes = items[axis], x.shape[axis : len(items)]
    if len(sizes) > 1:
        flat = cast(0, torch.int64)
        for index, size in zip(items[axis:], sizes, strict=True):
            build.check((index >= -size) & (index < size), f"an index is outside 0 to {size - 1}")
            flat = flat * size + build.from_start(index, size)
    merged = build.reshape(x, (*x.shape[:axis], math.prod(sizes), *x.shape[len(items) :]))
    return merged, axis, build.expand(flat, shape)


def _to_front(x: Node, indices: Indices) -> tuple[list[int], int]:
    """The order that puts the indexed axes first, and where the indices' axes go in the result."""
    axes = list(indices)
    is_adjacent = axes[-1] - axes[0] == len(axes) - 1
    return axes + [a for a in range(x.rank) if a not in axes], axes[0] if is_adjacent else 0


def _spread(indices: Node, x: Node, axis: int) -> Node:
    """Indices for `axis` of `x`, with one axis for each of its own."""
    count = math.prod(indices.shape[axis:])
    return build.reshape(indices, (*x.shape[:axis], count, *[1] * (x.rank - axis - 1)))


@translates("__getitem__")
def get_item(input: Node, index: Any) -> Node:
    x, indices = _basic(input, index)
    if any(index.dtype is torch.bool for index in indices.values()):
        raise UnsupportedError(
            "a boolean mask makes a shape depend on a tensor's value; use torch.where, or multiply"
            " by the mask"
        )
    if not indices:
        return x
    if len(indices) == 1:
        return build.index_select(x, *next(iter(indices.items())), wrap=True)
    order, place = _to_front(x, indices)
    x, axis, flat = _flattened(build.transpose(x, order), indices)
    if axis:
        picked = build.gather(x, 1, _spread(flat, x, 1), wrap=True)
        picked = build.reshape(picked, flat.shape + x.shape[2:])
    else:
        picked = build.index_select(x, 0, flat)
    others = list(range(flat.rank, picked.rank))
    return build.transpose(picked, [*others[:place], *range(flat.rank), *others[place:]])


def _fitted(value: Any, shape: tuple[int, ...], dtype: torch.dtype) -> Node:
    """A value that is assigned to elements of this shape."""
    x = cast(value, dtype)
    return build.expand(build.reshape(x, x.shape[max(x.rank - len(shape), 0) :]), shape)


def _set_masked(x: Node, indices: Indices, value: Any) -> Node:
    refuse(len(indices) > 1, "a boolean mask beside another tensor of indices")
    (axis, mask), new = next(iter(indices.items())), cast(value, x.dtype)
    after = x.rank - axis - mask.rank
    if new.rank > after and new.shape[-after - 1] > 1:
        # The values go to the true positions in order.
        taken, source = (
            cast(build.reshape(mask, [math.prod(mask.shape)]), torch.int64),
            new.rank - after - 1,
        )
        fits = apply("eq", build.reduce("sum", taken, [0]), build.extent(new, source))
        build.check(fits, "a mask selects another number of elements than are assigned")
        order = (build.along("cumsum", taken, 0) - 1) * taken
        new = build.index_select(new, source, build.reshape(order, mask.shape))
    elif new.rank > after:
        new = build.reshape(new, spliced(new.shape, new.rank - after - 1, *[1] * mask.rank))
    return build.where(
        build.reshape(mask, mask.shape + (1,) * after), _fitted(new, x.shape, x.dtype), x
    )


def _set_indexed(x: Node, indices: Indices, value: Any) -> Node:
    order, place = _to_front(x, indices)
    front = build.transpose(x, order)
    merged, axis, flat = _flattened(front, indices)
    rest = merged.shape[axis + 1 :]
    new = _fitted(value, (*rest[:place], *flat.shape, *rest[place:]), x.dtype)
    own = range(place, place + flat.rank)
    new = build.transpose(new, [*own, *(a for a in range(new.rank) if a not in own)])
    spread = _spread(build.from_start(flat, build.extent(merged, axis)), merged, axis)
    shape = spliced(merged.shape, axis, spread.shape[axis])
    changed = _scatter(
        "scatter", merged, axis, build.expand(spread, shape), build.reshape(new, shape)
    )
    return build.transpose(
        build.reshape(changed, front.shape), [order.index(a) for a in range(x.rank)]
    )


@translates("__setitem__")
def set_item(input: Node, index: Any, value: Any) -> Node:
    view, indices = _basic(input, index)
    if 0 in view.shape:
        return input
    if not indices:
        new = _fitted(value, view.shape, view.dtype)
    elif any(index.dtype is torch.bool for index in indices.values()):
        new = _set_masked(view, indices, value)
    else:
        new = _set_indexed(view, indices, value)
    while view is not input:
        if view.op == "index_select":
            source, position = view.operands
            axis = view.settings["axis"]
            new = _set_indexed(
                source, {axis: build.reshape(position, [1])}, build.unsqueeze(new, axis)
            )
        else:
            new = written_through(view, new)
        view = view.operands[0]
    return new


def _cropped(x: Node, shape: tuple[int, ...], skipped: int | None = None) -> Node:
    for axis, size in enumerate(shape):
        if axis != skipped:
            x = build.take_range(x, axis, range(size))
    return x


@translates("gather")
def gather(input: Node, dim: int, index: Node, *, sparse_grad: bool = False) -> Node:
    axis = axis_of(dim, input.rank)
    return build.gather(_cropped(input, index.shape, axis), axis, index)


@translates("take_along_dim")
def take_along_dim(input: Node, indices: Node, dim: int, *, result: Tensor) -> Node:
    axis = axis_of(dim, input.rank)
    x = build.expand(input, spliced(tuple(result.shape), axis, input.shape[axis]))
    return build.gather(x, axis, indices)


@translates("index_select")
def index_select(input: Node, dim: int, index: Node) -> Node:
    return build.index_select(
        input, axis_of(dim, input.rank), build.reshape(index, index.shape or [1])
    )


def _scatter(
    op: str, input: Node, dim: int, index: Node, src: Any = None, *, value: Any = None
) -> Node:
    axis = axis_of(dim, input.rank)
    source = cast(value if src is None else src, input.dtype)
    source = _cropped(source, index.shape) if source.rank else source
    if (
        op != "scatter"
        or source.is_known
        or not source.dtype.is_floating_point
        or index.shape[axis] == 1
    ):
        return Node(op, [input, index, source], input.shape, input.dtype, {"axis": axis})
    # Of equal indices the last wins, but PyTorch gives each of them the gradient.
    fixed = build.stop_gradient(source)
    is_finite = apply("abs", fixed) < math.inf
    kept, zero = build.where(is_finite, fixed, source), build.where(is_finite, source - fixed, 0)
    written = Node(op, [input, index, kept], input.shape, input.dtype, {"axis": axis})
    return _scatter("scatter_add", written, axis, index, zero)


def _by_position(op: str, input: Node, dim: int, index: Node, source: Any) -> Node:
    axis = axis_of(dim, input.rank)
    spread = build.reshape(index, [math.prod(index.shape), *[1] * (input.rank - axis - 1)])
    return _scatter(
        op, input, axis, build.expand(spread, spliced(input.shape, axis, spread.shape[0])), source
    )


@translates("index_fill")
def index_fill(input: Node, dim: int, index: Node, value: Any) -> Node:
    axis = axis_of(dim, input.rank)
    unmarked = build.full(0, input.shape[axis : axis + 1], torch.int64)
    marks = _by_position("scatter", unmarked, 0, index, 1)
    spread = build.reshape(marks, (*marks.shape, *[1] * (input.rank - axis - 1)))
    return build.where(spread, cast(value, input.dtype), input)


@translates("one_hot")
def one_hot(input: Node, num_classes: int = -1) -> Node:
    refuse(num_classes < 0, "one_hot without `num_classes`")
    return Node(
        "one_hot", [input], (*input.shape, int(num_classes)), torch.int64, {"classes": num_classes}
    )


@translates("fill_diagonal_")
def fill_diagonal(input: Node, fill_value: Any) -> Node:
    refuse(input.rank != 2, "more than two axes")
    is_diagonal = apply("eq", build.diagonal_offsets(input.shape), 0)
    return build.where(is_diagonal, cast(fill_value, input.dtype), input)


RULES.update(
    scatter=partial(_scatter, "scatter"),
    scatter_add=partial(_scatter, "scatter_add"),
    index_add=partial(_by_position, "scatter_add"),
    index_copy=partial(_by_position, "scatter"),
    copy_=lambda input, other, non_blocking=False: _fitted(other, input.shape, input.dtype),
    fill=lambda input, value: _fitted(value, input.shape, input.dtype),
    zero_=lambda input: _fitted(0, input.shape, input.dtype),
)

"""The two forms of a fit's data: whole tensors, and an iterable of batches."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from smallnn import _native
from smallnn.capture import trees
from smallnn.errors import Error, require_count
from smallnn.program import Args, Program

OnProgress = Callable[[float], None] | None
"""It gets the part of the current epoch that is done."""


@dataclasses.dataclass
class Tensors:
    """Arguments whose first axis is cut into batches."""

    args: Args
    batch_size: int
    shuffle: bool

    def run(self, program: Program, epochs: int, losses: list[float], report: OnProgress) -> None:
        """Appends each epoch's loss."""
        request = (self.batch_size, len(losses), epochs, self.shuffle, losses, report)
        if _native.run_epochs(program.variants, self.args, *request):
            return
        with contextlib.ExitStack() as recordings:
            if self.prepare(program, recordings) and _native.run_epochs(
                program.variants, self.args, *request
            ):
                return
        rows = _native.count_rows(self.args)
        count = -(-rows // self.batch_size)
        for _ in range(epochs):
            _run_batches(program, self._batches(rows), count, losses, report)

    def prepare(self, program: Program, recordings: contextlib.ExitStack) -> bool:
        """Records the batches that the program lacks. Gives whether the loop can be native."""
        if _native.loops(program.variants, self.args, self.batch_size):
            return True
        rows = _native.count_rows(self.args)
        for size in filter(None, (min(self.batch_size, rows), rows % self.batch_size)):
            batch = self._take(slice(size))
            if not _native.holds(program.variants, batch, {}):
                recordings.enter_context(program.recorded(batch, {}))
        return _native.loops(program.variants, self.args, self.batch_size)

    def _batches(self, rows: int) -> Iterator[Args]:
        order = torch.randperm(rows, device="cpu").numpy() if self.shuffle else None
        for first in range(0, rows, self.batch_size):
            positions = slice(first, first + self.batch_size)
            yield self._take(positions if order is None else order[positions])

    def _take(self, rows: Any) -> Args:
        def take(leaf: Any) -> Any:
            if not isinstance(leaf, Tensor | np.ndarray) or leaf.ndim == 0:
                return leaf
            if isinstance(leaf, Tensor) and leaf.requires_grad and leaf.is_leaf:
                return leaf.detach()[rows].requires_grad_()
            return leaf[rows]

        batch: Args = trees.map_leaves(take, self.args)
        return batch


@dataclasses.dataclass
class Batches:
    """Each item is a tuple or list of arguments, or else the only argument."""

    items: Iterable[Any]

    def run(self, program: Program, epochs: int, losses: list[float], report: OnProgress) -> None:
        count = None
        # A DataLoader has the method, but a length only if its data set has.
        with contextlib.suppress(TypeError):
            count = len(self.items) if isinstance(self.items, Sized) else None
        for _ in range(epochs):
            _run_batches(program, map(as_args, self.items), count, losses, report)


def training_data(data: Args, batch_size: int | None, shuffle: bool) -> Tensors | Batches:
    if not is_batches(data):
        if any(isinstance(item, Dataset) for item in data):
            raise Error("a fit takes no Dataset; pass its tensors, or a DataLoader")
        if batch_size is None:
            raise Error("a fit on whole tensors needs a `batch_size`")
        return Tensors(data, require_count("batch_size", batch_size), bool(shuffle))
    if batch_size not in (None, getattr(data[0], "batch_size", None)):
        raise Error("an iterable brings its own batches; leave out `batch_size`")
    return Batches(data[0])


def validation_data(data: Any, batch_size: int | None) -> Tensors | Batches:
    if is_batches((data,)):
        return Batches(data)
    return Tensors(as_args(data), batch_size or sys.maxsize, shuffle=False)


def as_args(item: Any) -> Args:
    return tuple(item) if type(item) in (tuple, list) else (item,)


def is_batches(args: Args) -> bool:
    return (
        len(args) == 1
        and not isinstance(args[0], Tensor | np.ndarray | dict | tuple)
        and isinstance(args[0], Iterable)
    )


def _run_batches(
    program: Program,
    batches: Iterable[Args],
    count: int | None,
    losses: list[float],
    report: OnProgress,
) -> None:
    """Runs one epoch a call at a time. It reads the losses last, so that a GPU need not wait."""
    results: list[Tensor] = []
    weights: list[int] = []
    for batch in batches:
        try:
            result = program.call(batch, {})
        except Error as error:
            error.args = (f"step {len(results) + 1} of epoch {len(losses) + 1}: {error}",)
            raise
        results.append(result if isinstance(result, Tensor) else trees.leaves(result)[0])
        weights.append(program.variants[0].plan.rows or _first_extent(batch))
        if report:
            report(len(results) / count if count else 0)
    if not results:
        raise Error(f"epoch {len(losses) + 1} has no batches; an iterator gives its own only once")
    losses.append(float(np.average(torch.stack(results).flatten().tolist(), weights=weights)))


def _first_extent(batch: Args) -> int:
    arrays = (leaf for leaf in trees.leaves(batch) if isinstance(leaf, Tensor | np.ndarray))
    return next((len(array) for array in arrays if array.ndim), 1)

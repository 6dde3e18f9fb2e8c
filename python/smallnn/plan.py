"""Joins a capture to its machine code, in the form that the native module reads."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smallnn import _native
from smallnn.abi import ROWS, TIME, Entry, Role
from smallnn.capture import interface
from smallnn.capture.interface import Capture, Place
from smallnn.capture.sources import leads_to
from smallnn.errors import Error


@dataclass
class Guards:
    """Each row is a subject, and what is expected of it."""

    values: list[tuple[Place, Any]]  # the same object, or an equal number or string
    lengths: list[tuple[Any, int]]
    tensors: list[tuple[Place, Tensor]]  # the same shape, dtype, device and requires_grad
    arrays: list[tuple[Any, bytes]]
    calls: list[tuple[Callable[[], Any], Any]]  # the same result
    types: list[tuple[Any, type]]
    truths: list[tuple[Place, bool]] = field(default_factory=list)
    contents: list[tuple[Any, tuple[Any, ...]]] = field(default_factory=list)

    def keep(self, place: Place) -> None:
        self.values.append((place, place.get()))

    def keep_contents(self, container: list[Any] | dict[Any, Any]) -> None:
        if isinstance(container, dict):
            self.contents.append((container, tuple(x for item in container.items() for x in item)))
        else:
            self.contents.append((container, tuple(container)))


@dataclass(frozen=True)
class Input:
    leaf: int
    slot: int | None
    admits: Callable[[Tensor], bool] | None  # a test besides those of its type and shape
    is_written: bool = False


@dataclass(frozen=True)
class Live:
    """A tensor that the code works on where it lies: the one in `places`, or else `tensor`."""

    slot: int | None
    tensor: Tensor
    places: Sequence[Place] = ()
    is_pinned: bool = False  # no other tensor may take its place
    is_trained: bool = False
    is_written: bool = False


@dataclass(frozen=True)
class Number:
    """A hyperparameter: what is in `place` or at `leaf`, or else `value`; or an item of that."""

    slot: int
    value: Any
    place: Place | None = None
    leaf: int | None = None
    item: int | None = None


@dataclass(frozen=True)
class Counter:
    """A count of steps, which all of `tensors` hold. If there are none, it begins at `start`, or
    else at 0 in every call."""

    slot: int
    tensors: Sequence[Tensor] = ()
    start: int | None = None


@dataclass(frozen=True)
class Output:
    """An output or a gradient, for which each call makes a tensor."""

    slot: int
    shape: Sequence[int]  # the slot's
    like: Tensor


class Plan:
    """One entry of a capture. It does not change once a `Variant` has been made of it."""

    def __init__(
        self,
        capture: Capture,
        code: _native.Code,
        entry: Entry,
        leaves: Sequence[Any],
        trained: Set[int] = frozenset(),
    ) -> None:
        """`trained` has the ids of the optimizer's parameters."""
        self.code, self.entry, self.rows = code, entry, capture.rows
        self.slots = {
            (Role(role), name): index
            for index, (role, name, entries) in enumerate(code.slots)
            if entries >> entry & 1
        }
        self.gpu = gpu_of(capture, leaves)
        self.is_random = any(role == Role.SEED for role, _ in self.slots)
        self.is_loopable = not (capture.rebinds or capture.overwrites) and _has_rows_first(capture)
        self.guards = _guards_of(capture)
        self.inputs = [
            self._input(capture, each, leaves[each.leaf], trained) for each in capture.arguments
        ]
        read_anew = {scalar.source for scalar in capture.scalars if isinstance(scalar.source, int)}
        self.constants = {
            index: leaf
            for index, leaf in enumerate(leaves)
            if not isinstance(leaf, Tensor | np.ndarray) and index not in read_anew
        }
        self.lives = [self._live(live, trained) for live in capture.live]
        self.numbers = [
            _number(slot, scalar, leaves)
            for scalar in capture.scalars
            if (slot := self.slots.get((Role.HYPERPARAMETER, scalar.slot))) is not None
        ]
        # Random values must depend on the call's seed alone, so that PyTorch's can repeat them.
        draws = self.slots.get((Role.STATE, "step")) if self.is_random else None
        self.counters = [] if draws is None else [Counter(draws)]
        self.outputs = [self._output(capture, output) for output in capture.outputs]
        # Without `finish`, a call returns its only output, or the tuple of all.
        self.returns_tuple = type(capture.result) is tuple
        self.finish: Callable[[tuple[Tensor, ...], list[Any]], Any] | None = None
        if not _returns_outputs(capture):
            self.finish = functools.partial(finish, capture)

    def add_gradients(self, capture: Capture) -> list[interface.Live]:
        """Appends an output for each parameter that the loss reaches, and gives those."""
        reached = [live for live in capture.live if (Role.GRADIENT, live.slot) in self.slots]
        for live in reached:
            shape = tuple(live.tensor.shape)
            like = _like(shape, live.tensor.dtype, live.tensor.device)
            self.outputs.append(Output(self.slots[Role.GRADIENT, live.slot], shape, like))
        return reached

    def _input(
        self, capture: Capture, argument: interface.Argument, leaf: Any, trained: Set[int]
    ) -> Input:
        if argument.slot is None:
            return Input(argument.leaf, None, None)
        is_written = argument.leaf in dict(capture.overwrites)
        tests: list[Callable[[Tensor], bool]] = []
        if isinstance(leaf, Tensor):
            if trained and leaf.requires_grad:
                tests.append(lambda x: id(x) not in trained and not leads_to(x, trained))
            # The strides decide whether a write to `x.reshape(...)` changes `x`.
            is_contiguous = leaf.is_contiguous()
            if is_written or not is_contiguous:
                tests.append(lambda x: x.is_contiguous() == is_contiguous)
        admits = (lambda x: all(test(x) for test in tests)) if tests else None
        return Input(argument.leaf, self.slots.get((Role.INPUT, argument.slot)), admits, is_written)

    def _live(self, live: interface.Live, trained: Set[int]) -> Live:
        # What takes its place may be one of the optimizer's, and would then need a gradient.
        is_pinned = bool(trained) and live.tensor.requires_grad
        is_trained = is_pinned and id(live.tensor) in trained
        slot = self.slots.get((Role.PARAMETER, live.slot))
        is_written = live.is_written or (is_trained and self.entry == Entry.TRAIN)
        is_written &= slot is not None
        return Live(slot, live.tensor, live.places, is_pinned, is_trained, is_written)

    def _output(self, capture: Capture, output: interface.Output) -> Output:
        extents = {ROWS: capture.rows or 1, TIME: capture.time or 1}
        device = torch.device("cpu") if self.gpu is None else torch.device("cuda", self.gpu)
        shape = [extents.get(extent, extent) for extent in output.shape]
        like = _like(output.eager_shape, output.dtype, device)
        if like.numel() != math.prod(shape):
            raise Error(f"'{output.slot}' is {shape} in compiled code, but {list(like.shape)}")
        return Output(self.slots[Role.OUTPUT, output.slot], shape, like)


def finish(capture: Capture, results: Sequence[Tensor], leaves: list[Any]) -> Any:
    """The results may go on past the capture's outputs."""
    outputs = zip(capture.outputs, results, strict=False)
    return capture.finish({output.slot: tensor for output, tensor in outputs}, leaves)


def named_tensors(capture: Capture, leaves: Sequence[Any]) -> list[tuple[str, Tensor]]:
    """The arguments and the live tensors that the code uses; NumPy's arrays are left out."""
    arguments = [(argument.slot, leaves[argument.leaf]) for argument in capture.arguments]
    named = [(name, leaf) for name, leaf in arguments if name and isinstance(leaf, Tensor)]
    return named + [(live.slot, live.tensor) for live in capture.live]


def gpu_of(capture: Capture, leaves: Sequence[Any]) -> int | None:
    tensors = named_tensors(capture, leaves)
    return next((tensor.device.index for _, tensor in tensors if tensor.is_cuda), None)


def _like(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """It takes the memory of one element."""
    return torch.empty((), dtype=dtype, device=device).expand(tuple(shape))


def _guards_of(capture: Capture) -> Guards:
    given = capture.guards
    # A recording of another function adds to the stack.
    modes = (
        torch._C._is_any_autocast_enabled,
        torch._C._len_torch_function_stack,
        torch.get_default_dtype,
    )
    return Guards(
        values=[*given.values, *(row for row in given.tensors if not _is_dense(row[1]))],
        lengths=list(given.lengths),
        tensors=[row for row in given.tensors if _is_dense(row[1])],
        arrays=list(given.arrays),
        types=list(given.types),
        calls=[(mode, mode()) for mode in modes],
    )


def _is_dense(tensor: Tensor) -> bool:
    is_special = tensor.is_meta or tensor.is_nested or tensor.is_quantized
    return tensor.layout == torch.strided and not is_special


def _number(slot: int, scalar: interface.Scalar, leaves: Sequence[Any]) -> Number:
    if isinstance(scalar.source, Place):
        return Number(slot, scalar.source.get(), place=scalar.source)
    if scalar.source is not None:
        return Number(slot, leaves[scalar.source], leaf=scalar.source)
    return Number(slot, scalar.value)


def _has_rows_first(capture: Capture) -> bool:
    shapes = [argument.shape for argument in capture.arguments if argument.shape]
    return capture.rows is not None and all(shape[0] == ROWS for shape in shapes)


def _returns_outputs(capture: Capture) -> bool:
    result = capture.result if type(capture.result) is tuple else (capture.result,)
    return (
        not (capture.rebinds or capture.overwrites)
        and all(isinstance(item, interface.Output) for item in result)
        and result == capture.outputs
    )

"""What a capture gives: a model's text, and all that binds it to the user's objects."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import CellType
from typing import Any, Literal

import torch
from torch import Tensor

from smallnn.capture import trees


class Missing:
    """The value of a place that holds nothing."""


@dataclass(frozen=True, eq=False)
class Place:
    """Where Python keeps a value.

    The owner is a dict (also an object's `__dict__`, or globals), a list, a closure's cell, whose
    key is None, another place that holds a tuple or list, or an object with `key` as an attribute.
    """

    owner: Any
    key: Any

    @property
    def identity(self) -> tuple[Any, Any]:
        return self.owner.identity if isinstance(self.owner, Place) else id(self.owner), self.key

    def get(self) -> Any:
        if isinstance(self.owner, dict):
            return dict.get(self.owner, self.key, Missing)
        if isinstance(self.owner, list | Place):
            items = self.owner.get() if isinstance(self.owner, Place) else self.owner
            is_there = isinstance(items, tuple | list) and self.key < len(items)
            return items[self.key] if is_there else Missing
        try:
            return getattr(self.owner, self._attribute)
        except (AttributeError, ValueError):
            return Missing

    def set(self, value: Any) -> None:
        if not isinstance(self.owner, dict | list):
            if value is Missing:
                delattr(self.owner, self._attribute)
            else:
                setattr(self.owner, self._attribute, value)
        elif value is Missing:
            del self.owner[self.key]
        else:
            self.owner[self.key] = value

    @property
    def _attribute(self) -> str:
        return "cell_contents" if isinstance(self.owner, CellType) else self.key


@dataclass(frozen=True)
class Argument:
    """A tensor among the leaves of the arguments, of which the text depends on data or shape."""

    leaf: int
    slot: str | None  # None if only the shape matters
    dtype: torch.dtype
    shape: tuple[int, ...]  # with ROWS and TIME


@dataclass(frozen=True, eq=False)
class Live:
    """A tensor that the function reaches by itself."""

    slot: str
    role: Literal["parameter", "buffer"]
    tensor: Tensor
    places: tuple[Place, ...]  # all that hold it
    is_written: bool


@dataclass(frozen=True, eq=False)
class Group:
    """Parameters that share the optimizer's settings and its count of steps."""

    name: str
    settings: dict[str, Any]  # the `param_group`
    slots: tuple[str, ...]


@dataclass(frozen=True)
class Scalar:
    """A Python number that the text takes as a hyperparameter."""

    slot: str
    value: float
    source: Place | int | None  # where to read it, a leaf of the arguments, or None for `value`


@dataclass(frozen=True)
class Output:
    """Stands for an output slot's tensor within a result."""

    slot: str
    dtype: torch.dtype
    shape: tuple[int, ...]  # with ROWS and TIME
    eager_shape: tuple[int, ...]  # at the recorded sizes; it may merge axes of `shape`


@dataclass(frozen=True)
class Derived:
    """Stands for a part of a result that Python makes from outputs, such as a float."""

    make: Callable[[Any], Any]
    parts: Any  # a tree with outputs, which `make` is given with tensors in their place


@dataclass(frozen=True)
class Guards:
    """What must stay as it was, besides the arguments and the live tensors."""

    values: tuple[tuple[Place, Any], ...]  # the same object, or an equal number or string
    lengths: tuple[tuple[Any, int], ...]  # of dicts and lists, hooks among them
    tensors: tuple[tuple[Place, Tensor], ...]  # whose shape or dtype was read, but not their data
    arrays: tuple[tuple[Any, bytes], ...]  # NumPy arrays, and their `tobytes()`
    types: tuple[tuple[Any, type], ...]  # modules, whose `__class__` may be assigned


@dataclass(frozen=True)
class Eager:
    """What PyTorch computed on the recorded arguments."""

    outputs: Mapping[str, Tensor]  # by slot
    gradients: Mapping[str, Tensor]  # by slot; only of the parameters that the loss reaches


@dataclass(frozen=True)
class Capture:
    """One run of a function. It holds for the recorded `rows` and `time`, while its guards do."""

    text: str
    rows: int | None  # None if no axis is `rows`
    time: int | None
    arguments: tuple[Argument, ...]
    live: tuple[Live, ...]
    scalars: tuple[Scalar, ...]
    groups: tuple[Group, ...]
    outputs: tuple[Output, ...]
    result: Any  # what the function returned, with an Output for each tensor
    rebinds: tuple[tuple[Place, Any], ...]  # what it stored, likewise
    overwrites: tuple[tuple[int, Output], ...]  # leaves of the arguments that it changed in place
    guards: Guards
    eager: Eager | None  # None if an eager run may differ, or an earlier capture had this text

    def finish(self, outputs: Mapping[str, Tensor], leaves: Sequence[Any]) -> Any:
        """Leaves Python's objects as the function would have, and returns its result."""

        def fill(leaf: Any) -> Any:
            if isinstance(leaf, Derived):
                return leaf.make(trees.map_leaves(fill, leaf.parts))
            return outputs[leaf.slot].view(leaf.eager_shape) if isinstance(leaf, Output) else leaf

        for place, value in self.rebinds:
            place.set(trees.map_leaves(fill, value))
        for leaf, output in self.overwrites:
            torch.as_tensor(leaves[leaf]).detach().copy_(fill(output))
        return trees.map_leaves(fill, self.result)

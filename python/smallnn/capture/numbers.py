"""Python numbers that remember where they came from, so that the text need not hold their value."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from smallnn.capture import trees
from smallnn.capture.graph import Node, Symbolic, elementwise


class Extent(Symbolic, int):
    """The size of an axis, or a sum or product of sizes.

    It is a true int, so Python can use it unseen. That is why a capture holds only for its sizes.
    """

    _make: Callable[[], Node]

    def __new__(cls, value: int, make: Callable[[], Node]) -> Extent:
        extent = int.__new__(cls, value)
        extent._make = make
        return extent

    def node(self) -> Node:
        self.is_used = True
        return self._make()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return int, (int(self),)


def _on_extents(op: str, reflected: bool) -> Callable[[Extent, Any], Any]:
    def method(self: Extent, other: Any) -> Any:
        if not issubclass(type(other), int):
            return NotImplemented
        a, b = (other, self) if reflected else (self, other)
        value = getattr(operator, op)(int(a), int(b))
        return Extent(value, lambda: elementwise(op, [a, b], torch.int64))

    return method


for _op in ("add", "sub", "mul"):
    setattr(Extent, f"__{_op}__", _on_extents(_op, reflected=False))
    setattr(Extent, f"__r{_op}__", _on_extents(_op, reflected=True))


@dataclass(eq=False)
class Origin:
    """Where a `Number` came from, and what to do when Python looks at its value."""

    on_read: Callable[[], None]
    is_tensor: bool = False


class Number(Symbolic):
    """Stands in for an int or a float that differs from call to call.

    Arithmetic on it goes into the graph. It is no true number, so that every other use is seen.
    """

    def __init__(self, value: float, node: Node, origins: frozenset[Origin]) -> None:
        self.value, self._node, self.origins = value, node, origins

    def node(self) -> Node:
        self.is_used = True
        return self._node

    @property
    def is_from_tensor(self) -> bool:
        return any(origin.is_tensor for origin in self.origins)

    def read(self) -> Any:
        for origin in self.origins:
            origin.on_read()
        return self.value

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # type: ignore[override]
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)
        return getattr(self.read(), name)

    def __neg__(self) -> Any:
        return operator.mul(self, -1)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Makes PyTorch accept it as an argument."""
        args, kwargs = trees.map_leaves(
            lambda leaf: leaf.read() if type(leaf) is Number else leaf, (args, kwargs or {})
        )
        return func(*args, **kwargs)


def value_of(leaf: Any) -> Any:
    """A stand-in's value in this run, without counting as a look at it."""
    return leaf.value if type(leaf) is Number else leaf


def _on_numbers(name: str, op: str, reflected: bool) -> Callable[[Number, Any], Any]:
    def method(self: Number, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        a, b = (other, self) if reflected else (self, other)
        value = getattr(operator, name)(value_of(a), value_of(b))
        origins = self.origins | (other.origins if type(other) is Number else frozenset())
        is_float = isinstance(value, float)
        if op == "pow" and not is_float:
            return operator.pow(*(x.read() if type(x) is Number else x for x in (a, b)))
        dtype = torch.float64 if is_float else torch.int64
        return Number(value, elementwise(op, [a, b], dtype), origins)

    return method


def _reading(name: str) -> Callable[..., Any]:
    def method(self: Number, *others: Any) -> Any:
        if any(isinstance(other, torch.Tensor | Node) for other in others):
            return NotImplemented
        values = [x.read() if type(x) is Number else x for x in (self, *others)]
        compare = getattr(operator, name, None)
        return compare(*values) if compare else getattr(values[0], name)(*values[1:])

    return method


_ARITHMETIC = {"truediv": "div", "floordiv": "floor_div", "mod": "remainder"}
for _name, _op in ({op: op for op in ("add", "sub", "mul", "pow")} | _ARITHMETIC).items():
    setattr(Number, f"__{_name}__", _on_numbers(_name, _op, reflected=False))
    setattr(Number, f"__r{_name}__", _on_numbers(_name, _op, reflected=True))
_READS = (
    "eq ne lt le gt ge bool int float index hash abs pos round floor ceil trunc repr str format"
)
for _name in _READS.split():
    setattr(Number, f"__{_name}__", _reading(f"__{_name}__"))

"""Python numbers that remember where they came from, so that the text need not hold their value."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from smallnn.capture import trees
from smallnn.capture.graph import COMPARISONS, Node, Symbolic, elementwise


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
    """Where a `Number` came from, and who is told when Python depends on its value."""

    on_read: Callable[[], None]
    on_test: Callable[[Condition], None] | None = None  # if the number can be read again
    is_tensor: bool = False
    is_size: bool = False  # of an axis that may be trimmed


@dataclass(frozen=True, eq=False)
class Condition:
    """A comparison that Python branched on. A guard can repeat it, and so spare a recording."""

    compute: Callable[[], Any]
    expected: bool

    @property
    def holds(self) -> bool:
        try:
            return bool(self.compute()) is self.expected
        except (TypeError, ValueError, ArithmeticError):
            return False


class Number(Symbolic):
    """Stands in for an int or a float that differs from call to call.

    Arithmetic on it goes into the graph. It is no true number, so that every other use is seen.
    `compute` gives its value for the present state of its origins.
    """

    def __init__(
        self,
        value: float,
        node: Node,
        origins: frozenset[Origin],
        compute: Callable[[], Any] = float,
    ) -> None:
        self.value, self._node, self.origins, self.compute = value, node, origins, compute

    def node(self) -> Node:
        self.is_used = True
        return self._node

    @property
    def op(self) -> str:
        return self._node.op

    @property
    def is_from_tensor(self) -> bool:
        return any(origin.is_tensor for origin in self.origins)

    def read(self) -> Any:
        for origin in self.origins:
            origin.on_read()
        return self.value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)
        return getattr(self.read(), name)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        return np.asarray(self.read())

    def __neg__(self) -> Any:
        return derive(operator.neg, "neg", self)

    def __abs__(self) -> Any:
        return derive(abs, "abs", self)

    def __bool__(self) -> bool:
        return bool(_test(bool, self))

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Makes PyTorch accept it as an argument."""
        args, kwargs = trees.map_leaves(plain, (args, kwargs or {}))
        return func(*args, **kwargs)


def value_of(leaf: Any) -> Any:
    """A stand-in's value in this run, without counting as a look at it."""
    if type(leaf) is slice:
        return slice(*map(value_of, (leaf.start, leaf.stop, leaf.step)))
    return leaf.value if type(leaf) is Number else leaf


def plain(leaf: Any) -> Any:
    """A stand-in's value, for Python to depend on."""
    return leaf.read() if type(leaf) is Number else leaf


def _origins(values: Sequence[Any]) -> frozenset[Origin]:
    return frozenset().union(*(x.origins for x in values if type(x) is Number))


def _computing(function: Callable[..., Any], values: Sequence[Any]) -> Callable[[], Any]:
    return lambda: function(*(x.compute() if type(x) is Number else x for x in values))


def derive(function: Callable[..., Any], op: str, *values: Any) -> Any:
    """A function of some numbers, which `op` computes in the graph."""
    value = function(*map(value_of, values))
    if not isinstance(value, float) and op == "pow":
        return function(*map(plain, values))
    node = elementwise(op, values, torch.float64 if isinstance(value, float) else torch.int64)
    return Number(value, node, _origins(values), _computing(function, values))


def _test(function: Callable[..., Any], *values: Any) -> Any:
    listeners = [origin.on_test for origin in _origins(values)]
    if not all(listeners):
        return function(*map(plain, values))
    result = bool(function(*map(value_of, values)))
    next(filter(None, listeners))(Condition(_computing(function, values), result))
    return result


def _binary(apply: partial[Any], reflected: bool = False) -> Callable[[Number, Any], Any]:
    def method(self: Number, other: Any) -> Any:
        if isinstance(other, torch.Tensor | Node):
            return NotImplemented
        a, b = (other, self) if reflected else (self, other)
        return apply(a, b) if isinstance(other, int | float) else apply.args[0](plain(a), plain(b))

    return method


def _reading(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *rest: function(self.read(), *rest)


_ARITHMETIC = {"truediv": "div", "floordiv": "floor_div", "mod": "remainder"}
for _name, _op in ({op: op for op in ("add", "sub", "mul", "pow")} | _ARITHMETIC).items():
    _apply = partial(derive, getattr(operator, _name), _op)
    setattr(Number, f"__{_name}__", _binary(_apply))
    setattr(Number, f"__r{_name}__", _binary(_apply, reflected=True))
for _name in COMPARISONS:
    setattr(Number, f"__{_name}__", _binary(partial(_test, getattr(operator, _name))))
for _read_by in (int, float, hash, round, repr, str, format, operator.index, math.floor, math.ceil):
    setattr(Number, f"__{_read_by.__name__}__", _reading(_read_by))

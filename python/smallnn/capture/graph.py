"""The graph of language ops that a run becomes. Its shapes are those of the recorded run."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import torch

from smallnn.capture.sites import Site, UnsupportedError

Shape = tuple[int, ...]


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DTYPE_NAMES = {torch.float32: "f32", torch.float64: "f64", torch.int64: "i64", torch.bool: "bool"}
NARROW_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32)
DECLARATIONS = frozenset({"input", "live", "hyperparameter"})
DRAWS = frozenset({"rand", "randn", "randint", "bernoulli", "categorical", "dropout"})
COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
_MAX_ELEMENTS = 1 << 28


@dataclass
class Graph:
    """Collects nodes in the order of their making, and gives them their site."""

    nodes: list[Node] = field(default_factory=list)
    site: Site = field(default_factory=Site)


_current: ContextVar[Graph] = ContextVar("graph")


@contextmanager
def building() -> Iterator[Graph]:
    token = _current.set(Graph())
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def continue_at(node: Node) -> None:
    """Gives the nodes that are made next the site of this one."""
    _current.get().site = node.site


@dataclass(eq=False)
class Loop:
    """A scan. Its body's nodes name it, and four ops connect them to the outside.

    Inside, `element(sequence)` is this iteration's part, and `carry(first, next)` a carried value.
    Outside, `stacked(value)` has every iteration's value, and `final(carry)` the last.

    Or the region of an `odeint`, with its `time` and each `state(first)` inside.
    """

    length: int
    reverse: bool


class Node:
    """One op and its result.

    A setting whose value is a node counts as an operand, with its name in `keys`. An op with
    several results has their shapes in `parts`, and is used through `result` nodes.
    """

    __slots__ = (
        "dtype",
        "is_from_end",
        "is_known",
        "keys",
        "loop",
        "op",
        "operands",
        "padded_lengths",
        "parts",
        "settings",
        "shape",
        "site",
    )

    def __init__(
        self,
        op: str,
        operands: Sequence[Node],
        shape: Sequence[int],
        dtype: torch.dtype,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        graph = _current.get()
        self.op, self.shape, self.dtype, self.site = op, tuple(shape), dtype, graph.site
        self.operands = list(operands)
        self.keys: list[str | None] = [None] * len(self.operands)
        self.settings: dict[str, Any] = {}
        for key, value in (settings or {}).items():
            values = value if isinstance(value, list) else [value]
            if values and isinstance(values[0], Node):
                self.operands += values
                self.keys += [key] * len(values)
            elif value is not None:
                self.settings[key] = _plain(value)
        self.parts: tuple[Shape, ...] = ()
        self.loop: Loop | None = None
        # Whether Python may read it: it is the same in every call with these sizes.
        is_source = op in DECLARATIONS or self.is_random
        self.is_known: bool = not is_source and all(x.is_known for x in self.operands)
        self.is_from_end = False  # whether Python gave a `select` a negative index
        # Those of the packed sequences that it comes from.
        self.padded_lengths: set[int] = {n for x in self.operands for n in x.padded_lengths}
        graph.nodes.append(self)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_random(self) -> bool:
        return self.op in DRAWS or "dropout" in self.settings

    @property
    def is_in_loop(self) -> bool:
        return self.loop is not None and self.op not in ("stacked", "final", "odeint")

    def named(self, key: str) -> list[Node]:
        return [x for name, x in zip(self.keys, self.operands, strict=True) if name == key]

    def like(self, operands: Sequence[Node]) -> Node:
        """The same op on other operands."""
        node = Node(self.op, operands, self.shape, self.dtype)
        node.keys, node.settings = self.keys, self.settings
        node.parts, node.site, node.is_from_end = self.parts, self.site, self.is_from_end
        return node

    def replace_operand(self, index: int, other: Node) -> None:
        self.operands[index] = other
        self.is_known &= other.is_known
        self.padded_lengths |= other.padded_lengths

    def forward_to(self, other: Node) -> None:
        """Lets an equivalent node take this one's place, once its users `skip_forwards`."""
        self.op, self.operands, self.keys, self.settings = "same", [other], [None], {}

    def __add__(self, other: Any) -> Node:
        return apply("add", self, other)

    def __radd__(self, other: Any) -> Node:
        return apply("add", other, self)

    def __sub__(self, other: Any) -> Node:
        return apply("sub", self, other)

    def __rsub__(self, other: Any) -> Node:
        return apply("sub", other, self)

    def __mul__(self, other: Any) -> Node:
        return apply("mul", self, other)

    def __rmul__(self, other: Any) -> Node:
        return apply("mul", other, self)

    def __truediv__(self, other: Any) -> Node:
        return apply_float("div", self, other)

    def __rtruediv__(self, other: Any) -> Node:
        return apply_float("div", other, self)

    def __neg__(self) -> Node:
        return apply("neg", self)

    def __lt__(self, other: Any) -> Node:
        return apply("lt", self, other)

    def __le__(self, other: Any) -> Node:
        return apply("le", self, other)

    def __gt__(self, other: Any) -> Node:
        return apply("gt", self, other)

    def __ge__(self, other: Any) -> Node:
        return apply("ge", self, other)

    def __and__(self, other: Any) -> Node:
        return apply("logical_and", self, other)

    def __or__(self, other: Any) -> Node:
        return apply("logical_or", self, other)

    def __invert__(self) -> Node:
        return apply("logical_not", self)

    def __bool__(self) -> bool:
        raise UnsupportedError("a tensor stands where only a Python number is supported")


class Symbolic:
    """A Python number whose origin is known, so that the graph can compute it."""

    is_used = False  # whether its node was asked for

    def node(self) -> Node:
        raise NotImplementedError


def _plain(value: Any) -> Any:
    if isinstance(value, bool | str):
        return value
    if isinstance(value, tuple | list):
        return tuple(_plain(item) for item in value)
    return (
        float(value) if isinstance(value, float) or not hasattr(value, "__index__") else int(value)
    )


def element_type(dtype: torch.dtype) -> torch.dtype:
    """The language's type for a tensor's elements. It has one integer type."""
    if dtype not in DTYPE_NAMES and dtype not in NARROW_INTEGERS:
        raise UnsupportedError(
            f"{dtype} is not supported; use float32, float64, an integer or bool"
        )
    return torch.int64 if dtype in NARROW_INTEGERS else dtype


def excess(name: str, extents: Iterable[int | str]) -> str | None:
    """Says why a tensor is too large. The compiler would do so only after the check's eager run."""
    count = math.prod(extent for extent in extents if isinstance(extent, int))
    is_over = count > _MAX_ELEMENTS
    return f"{name} has {count} elements, but the limit is {_MAX_ELEMENTS}" if is_over else None


def cast(value: Any, dtype: torch.dtype) -> Node:
    """A node or a Python number, as a node of this type."""
    if isinstance(value, Symbolic):
        value = value.node()
    if isinstance(value, Node):
        if value.settings.get("is_exact") and dtype.is_floating_point:
            value = cast(value.operands[0], dtype)
        return value if value.dtype is dtype else Node("cast", [value], value.shape, dtype)
    kind = float if dtype.is_floating_point else bool if dtype is torch.bool else int
    return Node("constant", [], (), dtype, {"value": kind(value)})


def common_type(*values: Any) -> torch.dtype:
    """PyTorch's promotion: bool, integer, float; within those, tensors with axes decide first."""
    return max(map(_precedence, values), key=lambda entry: entry[:-1])[-1]


def _precedence(value: Any) -> tuple[int, int, int, torch.dtype]:
    if isinstance(value, Node):
        dtype, tier = value.dtype, 2 if value.shape else 1
    elif isinstance(value, bool):
        dtype, tier = torch.bool, 0
    elif isinstance(value, float) or not hasattr(value, "__index__"):
        dtype, tier = torch.get_default_dtype(), 0
    else:
        dtype, tier = torch.int64, 0
    return (dtype is not torch.bool) + dtype.is_floating_point, tier, dtype.itemsize, dtype


def broadcast(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(min(sizes) and max(sizes) for sizes in zip(*padded, strict=True))


def broadcasts_to(shape: Shape, wanted: Shape) -> bool:
    pairs = zip(shape[::-1], wanted[::-1], strict=False)
    return len(shape) <= len(wanted) and all(size in (1, goal) for size, goal in pairs)


def elementwise(op: str, values: Sequence[Any], dtype: torch.dtype, **settings: Any) -> Node:
    operands = [cast(value, dtype) for value in values]
    shape = broadcast(*(x.shape for x in operands))
    return Node(op, operands, shape, torch.bool if op in COMPARISONS else dtype, settings)


def apply(op: str, *values: Any, **settings: Any) -> Node:
    """An elementwise op, with promotion and broadcasting."""
    dtype = torch.bool if op.startswith("logical_") else common_type(*values)
    if dtype is torch.bool and not op.startswith("logical_"):
        result = elementwise(op, values, torch.int64, **settings)
        return cast(result, torch.bool)
    return elementwise(op, values, dtype, **settings)


def apply_float(op: str, *values: Any, **settings: Any) -> Node:
    """As `apply`, for an op that takes integers as floats."""
    return elementwise(op, values, common_type(*values, 1.0), **settings)


def differentiable_operands(node: Node) -> list[Node]:
    is_cut = node.op == "stop_gradient" or not node.dtype.is_floating_point
    return [] if is_cut else node.operands


def skip_forwards(node: Node) -> None:
    """Makes a node use what its operands were forwarded to."""
    for i, operand in enumerate(node.operands):
        while operand.op == "same":
            operand = node.operands[i] = operand.operands[0]


def reachable(
    roots: Iterable[Node], uses: Callable[[Node], Iterable[Node]] = attrgetter("operands")
) -> list[Node]:
    """The roots and all that they use, each after its operands, but for a carry's cycle."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        user, operands = stack[-1]
        for node in operands:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(uses(node))))
                break
        else:
            stack.pop()
            if user is not None:
                order.append(user)
    return order


def pruned(roots: Sequence[Node]) -> list[Node]:
    """What the roots need, without forwards."""

    def uses(node: Node) -> list[Node]:
        skip_forwards(node)
        return node.operands

    return reachable(roots, uses)

"""The tensors that a run starts from: its arguments, and those that it reaches by itself."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor, nn

from smallnn.capture import build, trees
from smallnn.capture.graph import DTYPE_NAMES, NARROW_INTEGERS, Node, element_type, excess
from smallnn.capture.interface import Live, Place
from smallnn.capture.memory import Cell, Memory, storage_of
from smallnn.capture.reach import Found, Reach
from smallnn.capture.sites import UnsupportedError

# What makes or wraps a tensor without PyTorch's telling a function mode.
_UNSEEN_MAKERS = re.compile(r"(Float|Double|Long|Bool)?Tensor|from_numpy|Parameter")


@dataclass(eq=False)
class Source:
    node: Node
    cell: Cell
    leaf: int | None = None  # of the arguments
    places: tuple[Place, ...] = ()
    is_temporary: bool = False  # made from Python's data during the run
    _first_value: Node = field(init=False)

    def __post_init__(self) -> None:
        self._first_value = self.cell.value

    @property
    def slot(self) -> str:
        return str(self.node.settings["name"])

    @property
    def is_written(self) -> bool:
        return self.cell.value is not self._first_value and not self.is_temporary

    def as_live(self) -> Live:
        is_parameter = self.node.settings["is_parameter"]
        role: Literal["parameter", "buffer"] = "parameter" if is_parameter else "buffer"
        return Live(self.slot, role, self.cell.tensor, self.places, self.is_written)


class Names:
    """Gives out names for slots, each once."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def make(self, wish: str) -> str:
        name = wish = wish.encode(errors="replace")[-150:].decode(errors="ignore")
        number = 1
        while name in self._taken:
            number += 1
            name = f"{wish}_{number}"
        self._taken.add(name)
        return name


def leads_to(tensor: Tensor, parameters: Collection[int]) -> bool:
    """Whether a gradient would flow from it to one of these."""
    pending, seen = [tensor.grad_fn], set()
    while pending:
        if (function := pending.pop()) is not None and function not in seen:
            if id(getattr(function, "variable", None)) in parameters:
                return True
            seen.add(function)
            pending += [following for following, _ in function.next_functions]
    return False


class Sources:
    """Declares each such tensor when an op first uses it, and keeps a copy to restore."""

    def __init__(self, reach: Reach, memory: Memory, trained: Collection[int]) -> None:
        self.all: list[Source] = []
        self._by_cell: dict[Cell, Source] = {}
        self._reach, self._memory, self._trained = reach, memory, trained
        self._arguments: dict[int, tuple[Tensor, Tensor, int, str]] = {}
        self._found: dict[int, list[Found]] = defaultdict(list)
        self._copies: list[tuple[Tensor, Tensor, Tensor]] = []
        self._temporaries: dict[object, Node] = {}
        self._names = Names()
        for found in reach.found.values():
            if isinstance(found.value, Tensor):
                self._found[id(found.value)].append(found)
        held = [value for value, _ in reach.objects.values() if isinstance(value, tuple)]
        held += [found.value for group in self._found.values() for found in group]
        self._held = {id(x): x for x in trees.leaves(held) if isinstance(x, Tensor)}
        self._prefix = self._common_prefix()

    def _common_prefix(self) -> tuple[str, ...]:
        """The path of the module that holds all others, so that names follow its state_dict."""
        paths = [
            self._reach.objects[id(m)][1]
            for m in self._reach.modules()
            if m._modules or m._parameters
        ]
        root = min(paths, key=len, default=())
        return root if all(path[: len(root)] == root for path in paths) else ()

    def add_argument(self, leaf: int, name: str, copy: Tensor, original: Tensor) -> None:
        self._arguments[id(copy)] = copy, original, leaf, name

    def is_argument(self, tensor: Tensor) -> bool:
        return id(tensor) in self._arguments

    def declare(self, tensor: Tensor) -> Cell:
        if tensor.layout is not torch.strided or tensor.is_nested:
            raise UnsupportedError("only dense tensors are supported")
        if id(tensor) in self._arguments:
            return self._declare_argument(tensor)
        if id(tensor) not in self._held and id(tensor) not in self._trained:
            return self._declare_unseen(tensor)
        found = self._found.get(id(tensor), [])
        path = found[0].path if found else ()
        path = path[len(self._prefix) :] if path[: len(self._prefix)] == self._prefix else path
        name = ".".join(path) or "tensor"
        self._require_no_history(tensor, name)
        if reason := excess(f"`{name}`", tensor.shape):
            raise UnsupportedError(reason)
        is_trained = id(tensor) in self._trained
        if is_trained and (tensor._backward_hooks or tensor._post_accumulate_grad_hooks):
            raise UnsupportedError(f"`{name}` has a gradient hook, which is not supported")
        self._copies.append((tensor, tensor.detach(), tensor.detach().clone()))
        is_parameter = is_trained or (
            isinstance(tensor, nn.Parameter) and tensor.is_floating_point()
        )
        node = self._node("live", name, tensor, is_trained=is_trained, is_parameter=is_parameter)
        return self._add(
            Source(node, self._memory.add(tensor, node), places=tuple(x.place for x in found))
        )

    def _declare_argument(self, tensor: Tensor) -> Cell:
        _, original, leaf, name = self._arguments[id(tensor)]
        if id(original) in self._trained:
            raise UnsupportedError(f"the argument `{name}` is a parameter of the optimizer")
        if not tensor.numel():
            raise UnsupportedError(
                f"the argument `{name}` is empty; a batch needs at least one row"
            )
        self._require_no_history(original, name)
        value = node = self._node("input", name, tensor)
        # Images come as bytes. As float32 they are exact, and take half the memory of int64.
        if tensor.dtype in NARROW_INTEGERS and tensor.dtype.itemsize <= 2:
            node.dtype = torch.float32
            value = Node("cast", [node], node.shape, torch.int64, {"is_exact": True})
        return self._add(Source(node, self._memory.add(tensor, value), leaf))

    def _declare_unseen(self, tensor: Tensor) -> Cell:
        known = [copy for copy, *_ in self._arguments.values()] + [*self._held.values()]
        sharing = [
            x for x in known if x.layout is torch.strided and storage_of(x) == storage_of(tensor)
        ]
        for other in sharing:
            if self._memory.find(other) is None:
                self.declare(other)
        if twin := self._memory.find_twin(tensor):
            is_new_leaf = tensor.grad_fn is None and tensor.is_floating_point()
            return self._memory.add(
                tensor, build.variable(twin.read()) if is_new_leaf else twin.read(), twin
            )
        is_made_here = any(map(_UNSEEN_MAKERS.fullmatch, self._reach.user_names))
        if (
            self._reach.has_native_code()
            or not is_made_here
            or self._memory.has_storage_of(tensor)
            or tensor.grad_fn is not None
        ):
            raise UnsupportedError(
                "an operand comes from code that cannot be recorded, such as TorchScript or an"
                " extension, or from a place that cannot be watched; pass it as an argument"
            )
        return self._memory.add(tensor, self.declare_temporary(tensor))

    def declare_temporary(self, tensor: Tensor) -> Node:
        """Equal ones share a slot, so that a loop which makes them can be rolled."""
        copy = tensor.detach().clone(memory_format=torch.contiguous_format)
        key = copy.dtype, copy.shape, repr(copy.tolist()) if copy.numel() < 1000 else id(copy)
        if key not in self._temporaries:
            node = self._node("live", "constant", copy, is_trained=False, is_parameter=False)
            node.is_known = True
            self._add(Source(node, Cell(copy, node), is_temporary=True))
            self._temporaries[key] = node
        return self._temporaries[key]

    def _require_no_history(self, tensor: Tensor, name: str) -> None:
        if id(tensor) not in self._trained and leads_to(tensor, self._trained):
            raise UnsupportedError(
                f"`{name}` was computed from the optimizer's parameters outside the compiled"
                " function; compute it inside, or detach it"
            )

    def _node(self, op: str, name: str, tensor: Tensor, **settings: bool) -> Node:
        if tensor.dtype not in (*DTYPE_NAMES, *NARROW_INTEGERS):
            raise UnsupportedError(
                f"`{name}` is {tensor.dtype}; convert it to float32, float64, int64 or bool"
            )
        named = {"name": self._names.make(name), **settings}
        return Node(op, [], tensor.shape, element_type(tensor.dtype), named)

    def _add(self, source: Source) -> Cell:
        self.all.append(source)
        self._by_cell[source.cell] = source
        return source.cell

    def of(self, cell: Cell) -> Source | None:
        return self._by_cell.get(cell)

    def require_writable(self, cell: Cell, changes_shape: bool = False) -> None:
        source = self.of(cell if changes_shape else cell.root)
        if source is None:
            return
        if changes_shape:
            raise UnsupportedError(f"it changes the shape of `{source.slot}` in place")
        if source.node.settings.get("is_trained"):
            raise UnsupportedError(
                f"it changes the parameter `{source.slot}`; do that between steps"
            )

    def require_no_overlap(self) -> None:
        """Refuses a write to a tensor whose memory another source shares."""
        sharing: dict[int, list[Source]] = defaultdict(list)
        for source in self.all:
            tensor = source.cell.tensor
            original = tensor if source.leaf is None else self._arguments[id(tensor)][1]
            sharing[storage_of(original)].append(source)
        for sources in sharing.values():
            written = next((source for source in sources if source.is_written), None)
            if written and (other := next((x for x in sources if x is not written), None)):
                reason = f"it changes `{written.slot}`, whose memory `{other.slot}` shares"
                raise written.cell.value.site.error(reason)

    def restore(self) -> None:
        for tensor, alias, copy in self._copies:
            if not tensor.is_set_to(alias):
                tensor.data = alias
            if not torch.equal(alias, copy):
                alias.data.copy_(copy)

"""Runs each of PyTorch's calls, and translates it as it goes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

import smallnn.capture.rules  # noqa: F401
from smallnn.capture import build, queries, trees
from smallnn.capture.graph import (
    NARROW_INTEGERS,
    Graph,
    Node,
    Shape,
    Symbolic,
    cast,
    element_type,
    words,
)
from smallnn.capture.longest import following_sizes
from smallnn.capture.memory import Cell, Memory, storage_of
from smallnn.capture.numbers import Number, value_of
from smallnn.capture.rules.recurrent import Longest, Packed, is_packing, translate_bookkeeping
from smallnn.capture.rules.table import RULES, WithWrites
from smallnn.capture.sites import Site, UnsupportedError, locate
from smallnn.capture.sources import Sources
from smallnn.errors import Error

_SYNONYMS = {"axis": "dim", "keepdims": "keepdim"}
_AUGMENTED = {"__iand__": "__and__", "__ior__": "__or__", "__ixor__": "__xor__", "__ipow__": "pow"}
_AUGMENTED |= {"__imod__": "remainder", "__ifloordiv__": "floor_divide", "__idiv__": "div"}
_RESHAPES_IN_PLACE = frozenset({"squeeze_", "unsqueeze_", "t_", "transpose_"})
_RECURRENT = frozenset({"lstm", "gru", "rnn_tanh", "rnn_relu"})
_TAKES_PACKED = _RECURRENT | {"_pack_padded_sequence", "_pad_packed_sequence"}
_KEEP_RANGE = words(
    "input live index_select gather concat flip roll transpose reshape slice select"
)
_DEPENDS_ON_DATA = "its result's shape depends on a tensor's value; use torch.where"
_REASONS = dict.fromkeys(("nonzero", "masked_select", "unique", "argwhere"), _DEPENDS_ON_DATA) | {
    "register_hook": "a gradient hook is not supported",
    "backward": "return the loss instead; the compiled step differentiates it",
}


@dataclass(frozen=True)
class Call:
    """A translated call, as much of it as tells two runs apart."""

    site: Site
    numbers: list[Any]  # its Python arguments
    results: Sequence[tuple[Node, Shape]]


def _name_of(func: Any) -> str:
    name: str = getattr(func, "__name__", str(func))
    if name in ("__get__", "__set__"):
        return str(func.__self__.__name__) + ("=" if name == "__set__" else "")
    return name


@lru_cache(maxsize=1024)
def _find_rule(func: Any, name: str) -> tuple[Callable[..., Any], bool, bool]:
    """A function's rule, whether that wants PyTorch's result, and whether it writes in place."""
    is_in_place = name in ("__setitem__", *_AUGMENTED) or (name[-1] == "_" and name[-2] != "_")
    is_functional = getattr(func, "__module__", None) == "torch.nn.functional"
    is_method = getattr(func, "__qualname__", "").startswith("Tensor")
    owner = "F." if is_functional else "Tensor." if is_method else ""
    for key in (owner + name, name, _AUGMENTED.get(name, name.removesuffix("_"))):
        if rule := RULES.get(key):
            wants_result = "result" in inspect.signature(rule).parameters
            return following_sizes(name, rule), wants_result, is_in_place
    raise UnsupportedError(_REASONS.get(name, "this op is not supported"))


def _apply(rule: Callable[..., Any], args: Any, kwargs: Any, leaves: list[Any]) -> Any:
    """Applies a rule. A number that it does not put in the graph may decide something else."""
    symbolic = [leaf for leaf in leaves if isinstance(leaf, Symbolic)]
    for number in symbolic:
        number.is_used = False
    try:
        value = rule(*args, **kwargs)
    except (TypeError, AttributeError, LookupError, ValueError) as error:
        raise UnsupportedError("these arguments are not supported") from error
    for number in symbolic:
        if type(number) is Number and not number.is_used:
            number.read()
    return value


def _checked(tensor: Tensor, node: Node, operands: list[Tensor]) -> Node:
    """The node for a tensor, with its gradient cut wherever PyTorch cuts it."""
    if (tensor.shape, element_type(tensor.dtype)) != (node.shape, node.dtype):
        raise UnsupportedError("these arguments are not supported")
    if not tensor.requires_grad and any(x.requires_grad for x in operands):
        return build.stop_gradient(node)
    return build.variable(node) if tensor.requires_grad and tensor.is_leaf else node


def _has_bytes(tree: Any) -> bool:
    return any(isinstance(x, Tensor) and x.dtype is torch.uint8 for x in trees.leaves(tree))


def _overflowed(tensor: Tensor, node: Node, source: Tensor | None = None) -> Node:
    """The language computes in int64, while narrower integers wrap around. Elements that an op
    only takes from `source` do not."""
    if tensor.dtype not in NARROW_INTEGERS:
        return node
    is_view = source is not None and storage_of(source) == storage_of(tensor)
    if source is not None and source.dtype is tensor.dtype and (is_view or node.op in _KEEP_RANGE):
        return node
    return build.wrapped_around(node, torch.iinfo(tensor.dtype))


def _saving_no_gates(layer: Callable[..., Any]) -> Callable[..., Any]:
    """Autograd would keep every gate of every step, which a recording seldom reads. A derivative
    runs the layer again, perhaps after the user's block that turned a back end off has ended."""
    if not (torch.backends.mkldnn.enabled and torch.backends.cudnn.enabled):
        return layer
    return partial(checkpoint, layer, use_reentrant=False)


class Recorder(TorchFunctionMode):
    """Adds the nodes for each call to a graph, and follows which node each tensor holds."""

    def __init__(self, graph: Graph, memory: Memory, sources: Sources, is_training: bool) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.measured: dict[int, Tensor] = {}  # the tensors whose shape or dtype Python asked for
        self.error: Error | None = None  # kept, since the user's code may catch it
        self._graph, self._memory, self._sources = graph, memory, sources
        self._is_training = is_training
        self._root: FrameType | None = None

    @contextmanager
    def below(self, root: FrameType) -> Iterator[None]:
        """Records the calls from the frames below `root`."""
        self._root = root
        try:
            with self:
                yield
        finally:
            self._root = None

    def site_of(self, name: str) -> Site:
        return locate(name, self._root)

    def refuse(self, name: str, reason: str) -> Error:
        return self.fail(self.site_of(name), reason)

    def fail(self, site: Site, reason: str) -> Error:
        self.error = self.error or site.error(reason)
        return self.error

    def read(self, tensor: Tensor) -> Any:
        return self._cell(tensor).read()

    def _cell(self, tensor: Tensor) -> Cell:
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            raise UnsupportedError("torch.func's transforms are not supported; use autograd.grad")
        if self._is_training and isinstance(tensor.grad_fn, BackwardCFunction):
            name = type(tensor.grad_fn).__name__.removesuffix("Backward")
            raise UnsupportedError(
                f"an operand comes from the autograd.Function {name}, whose backward cannot be"
                " compiled; write it with detach(), as in x + (y - x).detach()"
            )
        return self._memory.find(tensor) or self._sources.declare(tensor)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = _name_of(func), kwargs or {}
        if name in queries.PASSED or (name == "type" and len(args) + len(kwargs) == 1):
            self.measured.update((id(x), x) for x in args if isinstance(x, Tensor))
            return func(*args, **kwargs)
        if name not in queries.SIZES:
            self._graph.site = self.site_of(name)
        try:
            if name in queries.SIZES:
                return self._measure(name, func(*args, **kwargs), *args, **kwargs)
            if name in queries.VALUES:
                return self._look(name, func, args, kwargs)
            if name in ("requires_grad_", "requires_grad=", "detach_"):
                return self._set_requires_grad(func, args, kwargs)
            if name == "data=":
                return self._replace_data(*args)
            return self._translate(name, func, args, kwargs)
        except UnsupportedError as reason:
            raise self.refuse(name, str(reason)) from None

    def _measure(self, name: str, real: Any, input: Tensor, dim: int | None = None) -> Any:
        cell = self._memory.find(input)
        if cell is not None and isinstance(cell.value, Packed):
            translate_bookkeeping(name, [input], real)
            if input.dim() == 1 and cell.value.padded is not None:
                return Longest(cell.value.time)
        self.measured[id(input)] = input
        if is_padded := bool(cell and getattr(cell.value, "padded_lengths", None)):
            self._graph.site = self.site_of(name)
        read = cell.read if cell else lambda: self.read(input)
        return queries.size(name, real, input, dim, read, is_padded)

    def _look(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        values = [self.read(x) for x in args if isinstance(x, Tensor)]
        if isinstance(values[0], Packed):
            translate_bookkeeping(name, values, None)
        elif not all(x.is_known for x in values):
            real = func(*args) if name in ("item", "tolist", "__bool__") else None
            return queries.value(name, real, values[0], self._graph.site, self.fail)
        return func(*args, **kwargs)

    def _set_requires_grad(self, func: Any, args: Any, kwargs: Any) -> Any:
        tensor, cell, before = args[0], self._cell(args[0]), args[0].requires_grad
        result = func(*args, **kwargs)
        if tensor.requires_grad == before:
            return result
        if (source := self._sources.of(cell)) and source.leaf is None:
            tensor.requires_grad = before
            raise UnsupportedError("a compiled step cannot change this flag; do that between steps")
        self._memory.add(tensor, build.variable(cell.read()), cell)
        return result

    def _replace_data(self, tensor: Tensor, data: Tensor) -> None:
        if (tensor.shape, tensor.dtype) != (data.shape, data.dtype):
            raise UnsupportedError("the new data has another shape or dtype")
        old, new = (self._translate("detach", Tensor.detach, (x,), {}) for x in (tensor, data))
        self._translate("copy_", Tensor.copy_, (old, new), {})

    def _translate(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        options = {_SYNONYMS.get(key, key): value for key, value in kwargs.items()}
        if options.pop("generator", None) is not None:
            raise UnsupportedError("only torch's default generator is supported")
        target = args[0] if options.pop("inplace", False) else options.pop("out", None)
        leaves = trees.leaves((args, options))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        values, options = trees.map_leaves(
            lambda x: self.read(x) if isinstance(x, Tensor) else x, (args, options)
        )
        is_packed = any(isinstance(self.read(x), Packed) for x in tensors)
        if (is_packed and name not in _TAKES_PACKED) or (name == "sort" and is_packing()):
            real = self._run(func, args, kwargs)
            self._bind(real, translate_bookkeeping(name, values, real), tensors)
            return real

        rule, wants_result, is_in_place = _find_rule(func, name)
        if name in ("__getitem__", "__setitem__") and _has_bytes(args[1]):
            raise UnsupportedError("PyTorch takes uint8 indices as a mask; use long() or bool()")
        target = tensors[0] if is_in_place else target
        if target is not None:
            self._require_writable(target, name in _RESHAPES_IN_PLACE)
        is_recurrent = name in _RECURRENT and self._is_training
        real = self._run(_saving_no_gates(func) if is_recurrent else func, args, kwargs)
        value = _apply(
            rule, values, options | {"result": real} if wants_result else options, leaves
        )
        if isinstance(value, WithWrites):
            for old, new in value.writes:
                self._cell(next(x for x in tensors if self.read(x) is old)).write(new)
            value = value.value
        if name in _RESHAPES_IN_PLACE:
            self._memory.add(real, value, self._cell(real))
        elif target is not None:
            value = _overflowed(target, cast(value, element_type(target.dtype)))
            self._cell(target).write(_checked(target, value, tensors))
        else:
            self._bind(real, value, tensors)
        numbers = [x for x in leaves if not isinstance(x, Tensor) and not getattr(x, "is_used", 0)]
        results = [(self.read(x), x.shape) for x in trees.leaves(real) if isinstance(x, Tensor)]
        self.calls.append(Call(self._graph.site, numbers, results))
        return real

    def _run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        args, kwargs = trees.map_leaves(value_of, (args, kwargs))
        try:
            return func(*args, **kwargs)
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            raise self._graph.site.error(str(error)) from error

    def _require_writable(self, target: Tensor, changes_shape: bool) -> None:
        self._sources.require_writable(self._cell(target), changes_shape)
        if target.requires_grad and not torch.is_grad_enabled():
            raise UnsupportedError("it changes a tensor behind autograd's back")

    def _bind(self, real: Any, value: Any, operands: list[Tensor]) -> None:
        for tensor, node in zip(trees.leaves(real), trees.leaves(value), strict=True):
            if not isinstance(tensor, Tensor) or any(tensor is x for x in operands):
                continue
            if isinstance(node, Packed):
                self._memory.add(tensor, node)
                continue
            if node is tensor:
                node = self._sources.declare_temporary(tensor)
            base = next((x for x in operands if storage_of(x) == storage_of(tensor)), None)
            node = _overflowed(tensor, _checked(tensor, node, operands), *operands[:1])
            self._memory.add(tensor, node, None if base is None else self._cell(base))

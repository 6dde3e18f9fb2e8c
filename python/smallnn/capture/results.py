"""Turns what a run returns or stores into outputs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

from smallnn.capture import build, trees
from smallnn.capture.graph import DTYPE_NAMES, Node
from smallnn.capture.interface import Derived, Output
from smallnn.capture.numbers import Extent, Number
from smallnn.capture.sites import UnsupportedError
from smallnn.capture.sources import Names


def _with_attributes(original: Any, attributes: dict[str, Any]) -> Any:
    rebuilt = copy.copy(original)
    vars(rebuilt).update(attributes)
    return rebuilt


def map_outputs(function: Callable[[Output], Any], tree: Any) -> Any:
    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Derived):
            return Derived(leaf.make, map_outputs(function, leaf.parts))
        return function(leaf) if isinstance(leaf, Output) else leaf

    return trees.map_leaves(convert, tree)


class Results:
    """Makes the output ops. An `Output` from here still has the recorded sizes as its shape."""

    def __init__(self, read: Callable[[Tensor], Any], old_objects: Collection[int]) -> None:
        self.nodes: dict[str, Node] = {}
        self.outputs: list[Output] = []
        self._read, self._seen = read, set(old_objects)
        self._names = Names()

    def output(self, name: str, value: Any, eager_shape: tuple[int, ...] | None = None) -> Output:
        if not isinstance(value, Node):
            raise UnsupportedError("a PackedSequence cannot leave a compiled step; pad it first")
        slot = self._names.make(name)
        self.nodes[slot] = Node("output", [value], value.shape, value.dtype, {"name": slot})
        self.outputs.append(Output(slot, value.dtype, value.shape, eager_shape or value.shape))
        return self.outputs[-1]

    def template(self, name: str, tree: Any, loss: Tensor | None = None) -> Any:
        """The tree with a stand-in for each leaf that differs from call to call."""
        names = (path for path, _ in trees.named_leaves(tree, name))

        def convert(leaf: Any) -> Any:
            path = next(names)
            if leaf is loss and loss is not None and not self.nodes:
                return self.output("loss", build.reshape(self._read(loss), ()), tuple(loss.shape))
            return self._stand_in(path, leaf)

        return trees.map_leaves(convert, tree)

    def _stand_in(self, name: str, leaf: Any) -> Any:
        if type(leaf) is Number:
            return Derived(Tensor.item, self.output(name, leaf.node()))
        if isinstance(leaf, Extent):
            return int(leaf)
        if isinstance(leaf, nn.Parameter):
            return leaf
        if isinstance(leaf, Tensor):
            output = self.output(name, self._read(leaf))
            is_native = leaf.dtype in DTYPE_NAMES
            return output if is_native else Derived(partial(Tensor.to, dtype=leaf.dtype), output)
        if isinstance(leaf, np.ndarray) and id(leaf) not in self._seen:
            return Derived(np.copy, leaf)
        # An object that the run made, such as a distribution.
        is_instance = hasattr(leaf, "__dict__") and not isinstance(leaf, type | ModuleType)
        if is_instance and id(leaf) not in self._seen:
            self._seen.add(id(leaf))
            count = len(self.nodes)
            attributes = self.template(name, vars(leaf))
            self._seen.remove(id(leaf))
            if len(self.nodes) > count:
                return Derived(partial(_with_attributes, leaf), attributes)
        return leaf

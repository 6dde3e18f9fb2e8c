"""Follows tensors through views and writes, so that the graph has neither."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor

from smallnn.capture import build
from smallnn.capture.graph import Node
from smallnn.capture.sites import UnsupportedError

_VIEWS = {"reshape", "transpose", "slice", "prefix", "select", "expand", "stop_gradient"}


def storage_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


@dataclass(eq=False)
class Cell:
    """A tensor's current value. It holds the tensor, so that no other can take its id."""

    tensor: Tensor
    value: Any  # a node, or a part of a packed sequence
    base: Cell | None = None  # of a view
    base_value: Any = None  # that `value` was made from

    def read(self) -> Any:
        if self.base is not None and (current := self.base.read()) is not self.base_value:
            value = [current, *self._views_of(current)][-1]
            if self.base.tensor.requires_grad and not self.tensor.requires_grad:
                value = build.stop_gradient(value)
            self.value, self.base_value = value, current
        return self.value

    def write(self, value: Node) -> None:
        if 0 in value.shape:
            return
        if self.base is not None:
            if self.base.tensor.requires_grad and not self.tensor.requires_grad:
                raise UnsupportedError("it changes a tensor behind autograd's back")
            whole = value
            for view in reversed(self._views_of(self.base.read())):
                whole = written_through(view, whole)
            is_detached = self.tensor.requires_grad and not self.base.tensor.requires_grad
            self.base.write(build.stop_gradient(whole) if is_detached else whole)
            self.base_value = self.base.read()
        self.value = value

    @cached_property
    def _first_views(self) -> list[Node]:
        """The ops that led from the base to this view when it was made."""
        views, node = [], self.value
        while node is not self.base_value:
            if node.op not in _VIEWS:
                raise UnsupportedError(f"a view by {node.site.op} cannot follow a write in place")
            views.append(node)
            node = node.operands[0]
        return views[::-1]

    def _views_of(self, base: Node) -> list[Node]:
        """Those ops again, on another value of the base."""
        chain = [base]
        for view in self._first_views:
            chain.append(view.like([chain[-1], *view.operands[1:]]))
        return chain[1:]


def written_through(view: Node, value: Node) -> Node:
    """The view's operand, once the view holds `value`."""
    source = view.operands[0]
    if view.op == "transpose":
        axes = view.settings["axes"]
        return build.transpose(value, [axes.index(axis) for axis in range(view.rank)])
    if view.op in ("slice", "select", "prefix") and view.shape != source.shape:
        op = "put" if view.op == "select" else "replace_slice"
        end = {"end": view.shape[view.settings["axis"]]} if view.op == "prefix" else {}
        return Node(op, [source, value], source.shape, source.dtype, view.settings | end)
    if math.prod(view.shape) != math.prod(source.shape):
        raise UnsupportedError("it writes to an expanded tensor")
    return build.reshape(value, source.shape)


class Memory:
    """The cell of each tensor that a run has met."""

    def __init__(self) -> None:
        self._cells: dict[int, Cell] = {}
        self._storages: set[int] = set()

    def find(self, tensor: Tensor) -> Cell | None:
        return self._cells.get(id(tensor))

    def base_values(self) -> dict[Cell, Any]:
        """Every write changes one of these."""
        return {cell: cell.value for cell in self._cells.values() if cell.base is None}

    def has_storage_of(self, tensor: Tensor) -> bool:
        return storage_of(tensor) in self._storages

    def find_twin(self, tensor: Tensor) -> Cell | None:
        """The cell of another tensor on the very same elements."""
        cells = self._cells.values() if self.has_storage_of(tensor) else ()
        return next((c for c in cells if c.tensor.is_set_to(tensor)), None)

    def add(self, tensor: Tensor, value: Any, base: Cell | None = None) -> Cell:
        cell = self._cells[id(tensor)] = Cell(tensor, value, base, base.read() if base else None)
        self._storages.add(storage_of(tensor))
        return cell

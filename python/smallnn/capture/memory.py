"""Follows tensors through views and writes, so that the graph has neither."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

from torch import Tensor

from smallnn.capture import build
from smallnn.capture.graph import Node
from smallnn.capture.sites import UnsupportedError

_VIEWS = {"reshape", "transpose", "slice", "prefix", "select", "expand", "stop_gradient"}


def storage_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class Cell:
    """A tensor's current value. It holds the tensor, so that no other can take its id."""

    def __init__(self, tensor: Tensor, value: Any, base: Cell | None = None) -> None:
        self.tensor = tensor
        self.value = value  # a node, or a part of a packed sequence
        self.base = base  # of a view
        self.root: Cell = base.root if base else self  # every write to its memory changes this
        self._base_value = base.read() if base else None  # that `value` was made from
        self._root_value = self.root.value

    def read(self) -> Any:
        stale, cell = [], self
        while cell.base is not None and cell._root_value is not self.root.value:
            stale.append((cell, cell.base))
            cell = cell.base
        for view, base in reversed(stale):
            if base.value is not view._base_value:
                value = [base.value, *view._views_of(base.value)][-1]
                is_detached = base.tensor.requires_grad and not view.tensor.requires_grad
                view.value = build.stop_gradient(value) if is_detached else value
            view._base_value, view._root_value = base.value, self.root.value
        return self.value

    def write(self, value: Node) -> None:
        if 0 in value.shape:
            return
        changes = [(self, value)]
        while (base := (cell := changes[-1][0]).base) is not None:
            if base.tensor.requires_grad and not cell.tensor.requires_grad:
                raise UnsupportedError("it changes a tensor behind autograd's back")
            for view in reversed(cell._views_of(base.read())):
                value = written_through(view, value)
            if cell.tensor.requires_grad and not base.tensor.requires_grad:
                value = build.stop_gradient(value)
            changes.append((base, value))
        for cell, new in reversed(changes):
            cell.value = new
            cell._base_value, cell._root_value = cell.base and cell.base.value, self.root.value

    @cached_property
    def _first_views(self) -> list[Node]:
        """The ops that led from the base to this view when it was made."""
        views, node = [], self.value
        while node is not self._base_value:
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
        cell = self._cells[id(tensor)] = Cell(tensor, value, base)
        self._storages.add(storage_of(tensor))
        return cell

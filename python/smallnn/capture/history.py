"""What earlier captures of one function saw change, and so should not be written into the text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from smallnn.capture import trees
from smallnn.capture.graph import Node
from smallnn.capture.interface import Place
from smallnn.capture.recording import Invocation, Varying


class _Changes:
    """Remembers the first value under each key, and whether another has followed."""

    def __init__(self) -> None:
        self._first: dict[Any, Any] = {}
        self._changed: set[Any] = set()

    def has_changed(self, key: Any, value: Any) -> bool:
        if self._first.setdefault(key, value) != value:
            self._changed.add(key)
        return key in self._changed


def _is_number(value: Any) -> bool:
    # A run-time scalar is a finite float64.
    return (type(value) is int and abs(value) < 2**53) or (
        isinstance(value, float) and math.isfinite(value)
    )


class History:
    def __init__(self) -> None:
        self._changes = _Changes()
        self.texts: set[int] = set()
        """The hashes of those for which eager's values have been given."""

    def varying_numbers(self, invocation: Invocation) -> Varying:
        """Those that have had another value in an earlier capture."""
        sources: list[tuple[Place | int, str, Any]] = [
            (found.place, ".".join(found.path), found.value)
            for found in invocation.reach.found.values()
            if not isinstance(found.place.owner, Place)
        ]
        leaves = trees.leaves(invocation.arguments)
        sources += zip(range(len(leaves)), invocation.names, leaves, strict=True)
        return [
            (source, name)
            for source, name, value in sources
            if _is_number(value)
            and self._changes.has_changed(getattr(source, "identity", source), value)
        ]

    def varying_axes(self, inputs: Sequence[Node]) -> set[tuple[str, int]]:
        axes = [
            ((x.settings["name"], axis), size) for x in inputs for axis, size in enumerate(x.shape)
        ]
        return {key for key, size in axes if self._changes.has_changed(key, size)}

    def varying_constants(self, nodes: Sequence[Node]) -> list[Node]:
        """The floats that differed in a graph of the same ops, since Python computed them."""
        outline = hash(tuple((node.op, node.site.line) for node in nodes))
        return [
            node
            for position, node in enumerate(nodes)
            if node.op == "constant" and isinstance(value := node.settings["value"], float)
            if _is_number(value) and self._changes.has_changed((outline, position), value)
        ]

"""Decides which axes of a graph are `rows` and `time`.

Whatever is decided, the text computes the same at the recorded sizes. A good decision only makes
other sizes give the same text.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby

from smallnn.capture.axes import Axis, Use, fix, join
from smallnn.capture.graph import Loop, Node
from smallnn.capture.signatures import Signature, relate

Extent = int | str
"""A fixed size, "rows" or "time"."""


class Relations:
    """The axes of all nodes, related as their ops demand."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.loops: dict[Loop | None, Axis] = {x.loop: Axis(x.loop.length) for x in nodes if x.loop}
        parts = {x: [[*map(Axis, shape)] for shape in x.parts or [x.shape]] for x in nodes}
        self.axes = {
            x: parts[x.operands[0]][x.settings["index"]] if x.op == "result" else parts[x][0]
            for x in nodes
        }
        self.ops = [
            Signature(x, [self.axes[y] for y in x.operands], [*parts[x]], self.loops.get(x.loop))
            for x in nodes
        ]
        for op in self.ops:
            relate(op)
            if op.node.op == "prefix" and (bound := op.node.operands[1]).op == "extent":
                join(op.y[op.axis], self.axes[bound.operands[0]][bound.settings["axis"]])


class Layout:
    """Each node's axes in the text. A merged axis is written as its factors.

    `varied` has the inputs' axes, by name and position, that have been seen to change size.
    """

    def __init__(self, nodes: Sequence[Node], varied: Collection[tuple[str, int]] | None) -> None:
        self._relations = relations = Relations(nodes)
        for op in relations.ops:
            if op.node.op in ("trim", "prefix") and op.node.shape == op.node.operands[0].shape:
                join(op.x[op.axis], op.y[op.axis])
        inputs = [node for node in nodes if node.op == "input"]
        whole = [axis for op in relations.ops for axis in op.whole]
        fix(a for a in whole + [a for x in inputs for a in relations.axes[x]] if len(a.atoms()) > 1)
        self._names: dict[Axis, str] = {}
        self.sizes: dict[str, int] = {}
        if varied is not None:
            self._choose(nodes, inputs, varied)
        # The caller's arrays have each run-time extent at most once.
        slots = [self.shape(node) for node in nodes if node.op in ("input", "output")]
        self.sizes = {
            n: size for n, size in self.sizes.items() if all(s.count(n) < 2 for s in slots)
        }
        self._names = {axis: name for axis, name in self._names.items() if name in self.sizes}

    def _free(self, node: Node) -> dict[int, Axis]:
        atoms = {position: axis.atoms() for position, axis in enumerate(self._relations.axes[node])}
        return {p: a[0] for p, a in atoms.items() if len(a) == 1 and Use.FIXED not in a[0].use}

    def _choose(
        self, nodes: Sequence[Node], inputs: Sequence[Node], varied: Collection[tuple[str, int]]
    ) -> None:
        free = {node: self._free(node) for node in inputs}
        counts = Counter(axis for axes in free.values() for axis in axes.values())
        batches = []
        for axes in free.values():
            # The batch comes first, or second after a sequence's positions.
            position = int(0 in axes and axes[0].use != Use.NONE)
            if position in axes and axes[position].use == Use.NONE:
                batches.append(axes[position])
        # Noise for a generator may meet no input.
        made = [self._free(node).get(0) for node in nodes if node.is_random]
        unrelated = [a for a in made if a and a.use == Use.NONE and a not in counts]
        self._name("rows", sorted(batches, key=lambda axis: -counts[axis]), unrelated)
        changing = [
            a for x in inputs for p, a in free[x].items() if (x.settings["name"], p) in varied
        ]
        scanned = [axis for axis in counts if Use.SCANNED in axis.use]
        times = [axis for axis in scanned + changing if axis not in self._names]
        self._name("time", sorted(times, key=lambda axis: axis not in changing), [])

    def _name(self, name: str, candidates: Sequence[Axis], others: Sequence[Axis]) -> None:
        """Gives the name to the first candidate, and to all here of its size."""
        if candidates:
            self.sizes[name] = size = candidates[0].size
            self._names |= {axis: name for axis in (*candidates, *others) if axis.size == size}

    def _extents(self, axis: Axis) -> list[Extent]:
        extents: list[Extent] = []
        for is_named, atoms in groupby(axis.atoms(), self._names.__contains__):
            if is_named:
                extents += [self._names[atom] for atom in atoms]
            else:
                extents.append(math.prod(atom.size for atom in atoms))
        return extents or [1]

    def has(self, node: Node) -> bool:
        return node in self._relations.axes

    def groups(self, node: Node) -> list[list[Extent]]:
        """The axes in the text, for each of PyTorch's."""
        return [self._extents(axis) for axis in self._relations.axes[node]]

    def shape(self, node: Node) -> list[Extent]:
        return [extent for group in self.groups(node) for extent in group]

    def length(self, loop: Loop) -> Extent:
        return self._extents(self._relations.loops[loop])[0]

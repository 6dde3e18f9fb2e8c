"""Makes one scan of the iterations of an unrolled loop."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from smallnn.capture import build
from smallnn.capture.graph import Loop, Node, broadcasts_to, cast, continue_at, skip_forwards
from smallnn.capture.signatures import broadcasts

Column = Sequence[Node]
"""One op, or one of its operands, in each iteration."""

# What the body may compute again, where Python did so outside the loop.
_CHEAP = {"select", "reshape", "expand", "stop_gradient", "stack", "concat", "arange"}
# From here on, a loop is rolled for its length alone.
_LONG = 8


class MismatchError(Exception):
    """The iterations do not use their operands alike."""


@dataclass(frozen=True)
class _Walk:
    """A tensor that the loop walks along."""

    element: Node
    source: Node
    axis: int
    indices: range


class Body:
    """The body that all the iterations share. It changes the graph only on `commit`."""

    def __init__(
        self, iterations: list[list[Node]], anchored: Collection[Node], live: Collection[Node]
    ) -> None:
        self.size = len(iterations) * len(iterations[0])
        self.checks: list[Node] = []
        self.finals: dict[Node, Node] = {}  # for stacked values that are also carried
        self._columns = list(zip(*iterations, strict=True))
        self._anchored = anchored
        self._loop = Loop(len(iterations), reverse=False)
        self._places = {
            x: (t, k) for t, nodes in enumerate(iterations) for k, x in enumerate(nodes)
        }
        self._values: dict[int, Node] = {}
        self._carries: dict[tuple[int, Node], Node] = {}
        self._walks: dict[Any, _Walk] = {}
        self._counts: list[tuple[Node, Any, Any]] = []  # a number, its first value and its step
        for k, column in enumerate(self._columns):
            if self._belongs(column, live):
                continue_at(column[0])
                self._values[k] = self._copy(column)
        if any(k not in self._values for k, _ in self._carries):
            raise MismatchError

    @property
    def is_worthwhile(self) -> bool:
        walks = self._walks.values()
        if self._loop.length >= _LONG:
            return any(value.loop is self._loop for value in self._values.values())
        is_whole = bool(walks) and all(w.source.shape[w.axis] - len(w.indices) < 2 for w in walks)
        return is_whole and (bool(self._carries) or any(w.source.op == "stacked" for w in walks))

    def _belongs(self, column: Column, live: Collection[Node]) -> bool:
        """What only the last iteration needs stays after the loop."""
        if column[0].op == "result":
            place = self._places.get(column[0].operands[0])
            return place is not None and place[1] in self._values
        return any(node in live for node in column[:-1])

    def _inside(self, op: str, like: Node, *operands: Node) -> Node:
        node = Node(op, operands, like.shape, like.dtype)
        node.loop = self._loop
        return node

    def _copy(self, column: Column) -> Node:
        """The column's op in the body, or before the loop if nothing in it varies."""
        for node in column:
            skip_forwards(node)
        columns = zip(*(node.operands for node in column), strict=True)
        copy = column[0].like(
            [self._match(operands, broadcasts(column[0])) for operands in columns]
        )
        if copy.is_random or any(x.is_in_loop for x in copy.operands):
            copy.loop = self._loop
        return copy

    def _is_outside(self, node: Node) -> bool:
        if node in self._anchored or node.loop is not None:
            return node not in self._places
        return all(map(self._is_outside, node.operands))

    def _match(self, column: Column, may_broadcast: bool) -> Node:
        first, places = column[0], [self._places.get(node) for node in column]
        if all(node is first for node in column) and self._is_outside(first):
            return first
        k = places[1][1] if places[1] else None
        if k is not None and all(place == (t, k) for t, place in enumerate(places)):
            return self._values[k]
        if k is not None and all(place == (t, k) for t, place in enumerate(places[1:])):
            return self._carry(k, first, column[1], may_broadcast)
        if any((x.op, x.shape, x.dtype) != (first.op, first.shape, first.dtype) for x in column):
            raise MismatchError
        is_alike = all(repr(node.settings) == repr(first.settings) for node in column)
        if first.op == "constant":
            return first if is_alike else self._number(column)
        if first.op == "select" and not is_alike:
            return self._element(column)
        if first.op in _CHEAP and is_alike and all(x.keys == first.keys for x in column):
            return self._copy(column)
        raise MismatchError

    def _carry(self, k: int, first: Node, later: Node, may_broadcast: bool) -> Node:
        fits = first.shape == later.shape or (
            may_broadcast and broadcasts_to(first.shape, later.shape)
        )
        if not fits or first.dtype is not later.dtype or not self._is_outside(first):
            raise MismatchError
        if (k, first) not in self._carries:
            self._carries[k, first] = self._inside("carry", later, build.expand(first, later.shape))
        return self._carries[k, first]

    def _element(self, column: Column) -> Node:
        for node in column:
            skip_forwards(node)
        source = self._match([node.operands[0] for node in column], False)
        axis, (start, second) = (
            column[0].settings["axis"],
            (x.settings["index"] for x in column[:2]),
        )
        if source.is_in_loop or abs(second - start) != 1:
            raise MismatchError
        indices = range(start, start + (second - start) * len(column), second - start)
        if [node.settings for node in column] != [{"axis": axis, "index": i} for i in indices]:
            raise MismatchError
        return self._walk(source, axis, indices, column[0])

    def _walk(self, source: Node, axis: int, indices: range, like: Node) -> Node:
        walk = _Walk(self._inside("element", like), source, axis, indices)
        return self._walks.setdefault((source, axis, indices), walk).element

    def _number(self, column: Column) -> Node:
        first, values = column[0], [node.settings["value"] for node in column]
        if first.rank or first.dtype is torch.bool:
            raise MismatchError
        step = values[1] - values[0]
        if all(value == values[0] + step * t for t, value in enumerate(values)):
            self._counts.append((self._inside("element", first), values[0], step))
            return self._counts[-1][0]
        listed = Node("constant", [], [len(values)], first.dtype, {"value": values})
        return self._walk(listed, 0, range(len(values)), first)

    def commit(self) -> None:
        loop, walks, count = self._loop, self._walks.values(), self._loop.length
        loop.reverse = bool(walks) and all(walk.indices.step < 0 for walk in walks)
        # A loop that starts one position late also runs at the first, to no effect, so that its
        # length is that of its sequences.
        late = range(count - 1, -1, -1) if loop.reverse else range(1, count + 1)
        is_late = all(w.indices == late and w.source.shape[w.axis] == count + 1 for w in walks)
        skipped = int(bool(walks) and is_late)
        loop.length += skipped
        self._connect_sequences(count, skipped)
        flags = build.is_at_end((loop.length,), 0, last=loop.reverse)
        is_skipped = self._inside("element", cast(False, torch.bool), flags)
        for (k, _), carry in self._carries.items():
            following = self._values[k]
            carry.operands.append(
                build.where(is_skipped, carry, following) if skipped else following
            )
            carry.keys = [None, None]
        for k, value in self._values.items():
            if value.op == "check":
                self.checks.append(value)
            if value.loop is not loop or value.op == "check" or value.parts:
                for node in self._columns[k]:
                    node.forward_to(value)
                continue
            continue_at(value)
            stacked = Node("stacked", [value], (loop.length, *value.shape), value.dtype)
            stacked.loop = loop
            for t, node in enumerate(self._columns[k]):
                node.forward_to(
                    build.select(stacked, 0, count - 1 - t if loop.reverse else t + skipped)
                )
            for (carried, _), carry in self._carries.items():
                if carried == k:
                    self.finals[stacked] = self._inside("final", value, carry)

    def _connect_sequences(self, count: int, skipped: int) -> None:
        loop, sequences = self._loop, []
        for walk in self._walks.values():
            x, indices = build.move_axis(walk.source, walk.axis, 0), walk.indices
            if not skipped:
                x = build.take_range(x, 0, range(min(indices), max(indices) + 1))
            sequences.append(
                (walk.element, x if (indices.step < 0) == loop.reverse else build.flip(x, [0]))
            )
        for number, first, step in self._counts:
            exact = torch.float64 if number.dtype.is_floating_point else torch.int64
            start = first + step * (count - 1) if loop.reverse else first - step * skipped
            x = build.arange(loop.length, exact) * (-step if loop.reverse else step) + start
            sequences.append((number, cast(x, number.dtype)))
        for element, x in sequences:
            if skipped:
                # The extra iteration repeats the next, so it fails no check and makes no NaN.
                following = build.select(x, 0, -2 if loop.reverse else 1)
                x = build.where(build.is_at_end(x.shape, 0, last=loop.reverse), following, x)
            element.operands, element.keys = [x], [None]

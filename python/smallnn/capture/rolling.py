"""Finds the loops that Python unrolled.

Each iteration makes the same ops from the same lines, so a loop is a stretch of the graph that
repeats. Ops that differ by iteration, such as `x[:, t]`, and those that Python makes only once,
such as a zero state, are left out of the comparison: they float, and count only as operands.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from smallnn.capture import build
from smallnn.capture.graph import (
    DECLARATIONS,
    Graph,
    Node,
    continue_at,
    pruned,
    reachable,
    skip_forwards,
)
from smallnn.capture.loops import Body, MismatchError
from smallnn.capture.stacking import expand_stacks

# How often one op may recur within an iteration, as in a stack of cells.
_MAX_RECURRENCES = 16
# One call of these selects every position.
_SELECT_ALL = ("unbind", "split", "chunk", "tolist")


def roll_loops(graph: Graph, roots: list[Node]) -> None:
    """Replaces each loop that can be by a scan. The checks among `roots` move into its body."""
    nodes = list(graph.nodes)
    live = set(reachable(roots))
    # A derivative names one particular value, which a scan would hide.
    if any(node.op == "grad" for node in live):
        expand_stacks(roots)
        return
    varying = _varying(nodes)
    _untangle(nodes, varying)
    floating = varying | {node for node in nodes if _is_made_once(node)}
    bodies = _Search([x for x in nodes if x not in floating], set(reachable(roots))).run()
    roots[:] = [root for root in roots if root.op != "same"] + [x for b in bodies for x in b.checks]
    expand_stacks(roots)
    finals = {stacked: final for body in bodies for stacked, final in body.finals.items()}
    for node in pruned(roots):
        if node.op == "select" and (source := node.operands[0]) in finals and source.loop:
            last = 0 if source.loop.reverse else source.loop.length - 1
            if (node.settings["axis"], node.settings["index"]) == (0, last):
                node.forward_to(finals[source])


def _is_made_once(node: Node) -> bool:
    is_filled = node.op == "expand" and node.operands[0].op == "constant"
    return is_filled or node.op in DECLARATIONS or node.op in ("constant", "arange", "same")


def _varying(nodes: Sequence[Node]) -> set[Node]:
    """The ops whose position or size is not the same each time that their line runs."""
    groups: dict[Any, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.op in ("select", "put") and node.site.op not in _SELECT_ALL:
            key = node.site.stack, node.op, node.operands[0].shape, node.settings["axis"]
            groups[key].append(node)
        elif node.op == "concat":
            groups[node.site.stack].append(node)
    differing = (
        g for g in groups.values() if len({(x.shape, x.settings.get("index")) for x in g}) > 1
    )
    return {node for group in differing for node in group}


def _untangle(nodes: Sequence[Node], varying: set[Node]) -> None:
    """Turns a tensor that a loop fills, grows or gathers into one op on all of its parts."""
    # How many ops still need each state of a tensor that is being filled.
    needs = Counter(x for node in nodes for x in node.operands if x.op == "put" and x in varying)
    for node in nodes:
        written = node.operands[0] if node.operands else node
        skip_forwards(node)
        source, axis = node.operands[0] if node.operands else node, node.settings.get("axis", 0)
        is_stack = source.op == "stack" and source.settings["axis"] == axis
        if node.op == "select" and is_stack:
            needs[written] -= 1
            node.forward_to(source.operands[node.settings["index"]])
        elif node.op == "put" and node in varying:
            continue_at(node)
            if not is_stack:
                parts = [build.select(source, axis, i) for i in range(source.shape[axis])]
                source = build.stack(parts, axis)
            elif needs[written] != 1:
                # A copy for every write would take quadratic time.
                source = build.stack(source.operands, axis)
            source.replace_operand(node.settings["index"], node.operands[1])
            node.forward_to(source)
        elif node.op == "concat" and node in varying:
            continue_at(node)
            nested = [
                x.operands if (x.op, x.settings.get("axis")) == ("concat", axis) else [x]
                for x in node.operands
            ]
            node.forward_to(build.concat([x for items in nested for x in items], axis))
        elif node.op == "concat" and all(_is_unsqueezed(x, axis) for x in node.operands):
            continue_at(node)
            node.forward_to(build.stack([x.operands[0] for x in node.operands], axis))


def _is_unsqueezed(x: Node, axis: int) -> bool:
    return x.op == "reshape" and x.operands[0].shape == build.spliced(x.shape, axis)


def _kind(x: Node) -> Any:
    """What repeats from one iteration to the next. Regions do not nest, so no solve's ops do."""
    return x if x.loop else (x.site.stack, x.op, x.shape, x.dtype, *x.keys, *x.settings.items())


class _Search:
    def __init__(self, nodes: list[Node], live: set[Node]) -> None:
        self._nodes, self._anchored, self._live = nodes, set(nodes), live
        kinds: dict[Any, int] = {}
        self._kinds = [kinds.setdefault(_kind(x), len(kinds)) for x in nodes]
        self._positions: dict[int, list[int]] = defaultdict(list)
        for position, kind in enumerate(self._kinds):
            self._positions[kind].append(position)
        self._ends: dict[int, int] = {}

    def run(self) -> list[Body]:
        bodies, start = [], 0
        while start < len(self._nodes):
            body = next(filter(None, (self._longest(start, p) for p in self._periods(start))), None)
            if body is None:
                start += 1
                continue
            body.commit()
            bodies.append(body)
            start += body.size
        return bodies

    def _end(self, start: int, period: int) -> int:
        """Where the ops from `start` stop repeating with this period."""
        end = self._ends.get(period, 0)
        if end <= start + period:
            end = start + period
            while end < len(self._kinds) and self._kinds[end] == self._kinds[end - period]:
                end += 1
            self._ends[period] = end
        return end

    def _periods(self, start: int) -> list[int]:
        """Longest stretch first. It must end with a whole iteration; the first may differ."""
        positions = self._positions[self._kinds[start]]
        following = bisect_right(positions, start)
        periods = [
            position - start for position in positions[following : following + _MAX_RECURRENCES]
        ]
        lengths = {period: self._end(start, period) - start for period in periods}
        whole = [p for p, length in lengths.items() if length % p == 0 and length > p]
        return sorted(whole, key=lambda period: -lengths[period])

    def _longest(self, start: int, period: int) -> Body | None:
        """The most iterations that use their operands alike."""
        best, low, high = None, 2, (self._end(start, period) - start) // period
        count = low
        while low <= high:
            iterations = [
                self._nodes[at : at + period] for at in range(start, start + count * period, period)
            ]
            try:
                best = Body(iterations, self._anchored, self._live)
                low = count + 1
                count = high if count == 2 else (low + high) // 2
            except MismatchError:
                high = count - 1
                count = (low + high) // 2
        return best if best is not None and best.is_worthwhile else None

"""Joins runs of consecutive selections, such as a rolled loop's outputs, into whole tensors."""

from __future__ import annotations

from collections.abc import Sequence

from smallnn.capture import build
from smallnn.capture.graph import Node, continue_at, pruned


def expand_stacks(roots: Sequence[Node]) -> None:
    """Leaves no `stack` or `put`, which the language lacks."""
    for node in pruned(roots):
        if node.op not in ("stack", "concat", "put"):
            continue
        continue_at(node)
        axis = node.settings["axis"]
        if node.op == "stack":
            node.forward_to(_stacked(node.operands, axis))
        elif node.op == "put":
            index, (base, value) = node.settings["index"], node.operands
            settings = {"axis": axis, "start": index, "end": index + 1}
            operands = [base, build.unsqueeze(value, axis)]
            node.forward_to(Node("replace_slice", operands, node.shape, node.dtype, settings))
        elif _is_stack(node.operands, axis):
            node.forward_to(build.reshape(_stacked(node.operands, axis), node.shape))


def _is_stack(parts: Sequence[Node], axis: int) -> bool:
    """Whether a concatenation is better as a stack. That keeps the rows of its parts apart."""
    has_runs = len(_runs(parts)) <= (len(parts) + 1) // 2
    return len({x.shape for x in parts}) == 1 and (axis == 0 or has_runs)


def _follows(run: list[Node], x: Node) -> bool:
    last = run[-1]
    if not (x.op == last.op == "select" and x.operands[0] is last.operands[0]):
        return False
    step = x.settings["index"] - last.settings["index"]
    steps = (1, -1) if len(run) == 1 else (last.settings["index"] - run[-2].settings["index"],)
    return step in steps and x.settings["axis"] == last.settings["axis"]


def _runs(items: Sequence[Node]) -> list[list[Node]]:
    runs = [[items[0]]]
    for x in items[1:]:
        if _follows(runs[-1], x):
            runs[-1].append(x)
        else:
            runs.append([x])
    return runs


def _source(run: list[Node], axis: int) -> Node:
    return build.move_axis(run[0].operands[0], run[0].settings["axis"], axis)


def _joined(run: list[Node], axis: int) -> Node:
    if len(run) == 1:
        return build.unsqueeze(run[0], axis)
    first, last = run[0].settings["index"], run[-1].settings["index"]
    part = build.take_range(_source(run, axis), axis, range(min(first, last), max(first, last) + 1))
    return part if first < last else build.flip(part, [axis])


def _stacked(items: Sequence[Node], axis: int) -> Node:
    runs = _runs(items)
    # Where one end differs, a choice leaves the length open. A concatenation would fix it.
    for end, run in ((0, runs[-1]), (-1, runs[0])):
        if len(run) == len(items) - 1 > 1 and _source(run, axis).shape[axis] == len(items):
            whole = _source(run, axis)
            if (run[0].settings["index"], run[1].settings["index"]) == (end + 1, end + 2):
                is_at_end = build.is_at_end(whole.shape, axis, last=bool(end))
                return build.where(is_at_end, build.unsqueeze(items[end], axis), whole)
    return build.concat([_joined(run, axis) for run in runs], axis)

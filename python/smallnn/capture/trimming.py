"""Gives `pad_packed_sequence` its meaning: its result ends at the longest row.

That length depends on the data, so the axis keeps its padded size, and the ops along it are told
to ignore the rest. Where that cannot be done, a check demands that nothing is left to ignore.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch

from smallnn.capture import build
from smallnn.capture.axes import Axis, Use
from smallnn.capture.graph import Node, apply, cast, continue_at, pruned
from smallnn.capture.layout import Relations
from smallnn.capture.signatures import Signature

_NEUTRAL = {
    "sum": 0,
    "mean": 0,
    "einsum": 0,
    "any": 0,
    "prod": 1,
    "all": 1,
    "min": math.inf,
    "argmin": math.inf,
}
_NEUTRAL |= dict.fromkeys(("max", "argmax", "logsumexp", "softmax", "log_softmax"), -math.inf)
_UNAFFECTED = ("cumsum", "cumprod")
_PICKS = ("select", "gather", "index_select")
_MESSAGE = (
    "no row fills the padded length, which this op needs; pass total_length to pad_packed_sequence"
)
_BEYOND = "an index lies beyond the longest row; pass total_length to pad_packed_sequence"
SIZE_IS_SEEN = "size is seen"
"""The name of a check that stands for Python's dependence on the size of its operand's `axes`."""


def apply_trims(roots: list[Node]) -> dict[str, list[tuple[int, Node]]]:
    """Returns the axes that are still to be trimmed in each output, with their lengths."""
    nodes = pruned(roots)
    roots[:] = [root for root in roots if not _is_seen_size(root)]
    if not any(node.op == "trim" for node in nodes):
        return {}
    relations = Relations(nodes)
    given = {
        a for x in nodes if x.op == "input" for axis in relations.axes[x] for a in axis.atoms()
    }
    longest: dict[Axis, Node] = {}
    for op in relations.ops:
        if op.node.op != "trim":
            continue
        continue_at(op.node)
        atoms, length = op.y[op.axis].atoms(), op.node.operands[1]
        if len(atoms) != 1 or atoms[0] in given or Use.FIXED in atoms[0].use:
            roots.append(_require_whole(op.node, op.axis, length))
        elif (other := longest.setdefault(atoms[0], length)) is not length:
            roots.append(
                build.check(apply("eq", length, other), "the longest rows differ in length")
            )
    trims = _Trims(relations, longest)
    for node in nodes:
        # The layout needs the bound as an `extent`, whereas that one becomes the longest length.
        if node.op == "prefix":
            node.operands[1] = node.operands[1].like(node.operands[1].operands)
    for op in relations.ops:
        continue_at(op.node)
        roots += trims.rewrite(op)
    return {x.settings["name"]: trims.of(x) for x in nodes if x.op == "output"}


def _is_seen_size(node: Node) -> bool:
    return node.op == "check" and node.settings["name"] == SIZE_IS_SEEN


def _require_whole(x: Node, axis: int, length: Node) -> Node:
    return build.check(apply("eq", length, build.extent(x, axis)), _MESSAGE)


class _Trims:
    def __init__(self, relations: Relations, longest: dict[Axis, Node]) -> None:
        self._axes, self._longest = relations.axes, longest
        self._trims = {
            op.y[op.axis].atoms()[0]: op.node
            for op in relations.ops
            if op.node.op == "trim" and op.y[op.axis].atoms()
        }

    def of(self, x: Node, among: Sequence[Axis] | None = None) -> list[tuple[int, Node]]:
        """The trimmed axes of a node, and their lengths."""
        return [
            (position, self._longest[atoms[0]])
            for position, axis in enumerate(self._axes[x])
            if len(atoms := axis.atoms()) == 1 and atoms[0] in self._longest
            if among is None or any(atoms == other.atoms() for other in among)
        ]

    def _masked(self, x: Node, value: float, among: Sequence[Axis] | None) -> Node:
        if math.isinf(value) and not x.dtype.is_floating_point:
            value = math.copysign(2**62, value) if x.dtype is torch.int64 else value > 0
        for position, length in self.of(x, among):
            x = build.where(build.positions(x.shape, position) < length, x, cast(value, x.dtype))
        return x

    def rewrite(self, op: Signature) -> list[Node]:
        """Makes an op ignore what is trimmed. Returns the checks needed where it cannot."""
        node = op.node
        used = _axes_used(op)
        atoms = [atom for axis in used for atom in axis.atoms() if atom in self._longest]
        if not atoms or node.op in _UNAFFECTED or "lengths" in node.keys:
            return []
        x = node.operands[0]
        is_merged = any(len(axis.atoms()) > 1 for axis in used)
        is_followed = node.op in (*_NEUTRAL, *_PICKS, "extent", "check", "output", "grad")
        if is_merged or not is_followed or _is_seen_size(node):
            trims = (self._trims[atom] for atom in atoms)
            return [_require_whole(trim, trim.settings["axis"], trim.operands[1]) for trim in trims]
        if node.op in _PICKS:
            return _pick_within(node, self._longest[atoms[0]])
        if node.op == "extent":
            node.forward_to(self._longest[atoms[0]])
        elif node.op == "check":
            node.operands = [self._masked(x, 1, None)]
        elif node.op == "grad":
            node.operands[0] = self._masked(x, 0, None)
        elif node.op == "mean":
            lengths, axes = dict(self.of(x)), node.settings["axes"]
            count = math.prod(lengths.get(axis, build.extent(x, axis)) for axis in axes)
            node.forward_to(build.reduce("sum", self._masked(x, 0, used), axes) / count)
        elif node.op in _NEUTRAL:
            node.operands = [self._masked(x, _NEUTRAL[node.op], used) for x in node.operands]
        return []


def _axes_used(op: Signature) -> Sequence[Axis]:
    """Those whose size an op's result depends on."""
    if op.node.op == "extent":
        return [op.x[op.axis]]
    if _is_seen_size(op.node):
        return [op.x[axis] for axis in op.node.settings["axes"]]
    return op.x if op.node.op in ("check", "output", "grad") else op.along


def _pick_within(node: Node, length: Node) -> list[Node]:
    """Makes negative indices count from the trimmed end. Returns the check of the bounds."""
    x, axis = node.operands[0], node.settings["axis"]
    if node.op != "select":
        index = node.operands[1]
        if node.settings["wrap"]:
            index = node.operands[1] = build.from_start(index, length)
    elif node.is_from_end:
        index = length + (node.settings["index"] - x.shape[axis])
        node.forward_to(build.index_select(x, axis, index))
    else:
        index = cast(node.settings["index"], torch.int64)
    return [build.check((index >= 0) & (index < length), _BEYOND)]

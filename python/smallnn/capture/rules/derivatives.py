"""Derivatives inside a loss."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from smallnn.capture import build, trees
from smallnn.capture.graph import Node, differentiable_operands, reachable
from smallnn.capture.rules.table import refuse, translates


@translates("grad")
def grad(
    outputs: Sequence[Node], inputs: Sequence[Node], grad_outputs: Any = None, **options: Any
) -> Any:
    refuse(options.get("is_grads_batched"), "is_grads_batched")
    weights = [None] * len(outputs) if grad_outputs is None else trees.leaves(grad_outputs)
    terms = [[_pull_back(y, x, w) for y, w in zip(outputs, weights, strict=True)] for x in inputs]
    return [sum(rest, start=first) for first, *rest in terms]


def _pull_back(y: Node, x: Node, weight: Node | None) -> Node:
    """This derivative takes the weight as a constant, but later ones flow through it."""
    if weight is not None and not _is_ones(weight):
        if x in reachable([weight], differentiable_operands):
            y, x = _on_a_copy(y, x)
        y = y * weight
    # The op sums by itself, and rows that are not summed stay apart.
    while y is not x and y.op in ("sum", "reshape"):
        y = y.operands[0]
    return Node("grad", [y, x], x.shape, x.dtype)


def _is_ones(x: Node) -> bool:
    """Without such a weight, the derivatives of one value can share their work."""
    x = x.operands[0] if x.op == "expand" else x
    return x.op == "constant" and x.settings["value"] == 1


def _on_a_copy(y: Node, x: Node) -> tuple[Node, Node]:
    """Computes `y` again from a copy of `x`, on which nothing else depends. Returns both."""
    copies = {x: x + build.variable(build.full(0, (), x.dtype))}
    for node in reachable([y], differentiable_operands):
        if any(operand in copies for operand in differentiable_operands(node)):
            refuse(
                node.is_random or node.loop,
                f"a `grad_outputs` that depends on the input, through {node.site.op},",
            )
            copies[node] = node.like([copies.get(operand, operand) for operand in node.operands])
    return copies.get(y, y), copies[x]

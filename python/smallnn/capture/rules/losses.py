"""Loss functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from smallnn.capture import build
from smallnn.capture.graph import Node, apply, broadcast, cast, common_type
from smallnn.capture.rules.elementwise import clamp
from smallnn.capture.rules.reductions import pairwise_distance
from smallnn.capture.rules.table import RULES, refuse


def _loss(name: str) -> Callable[[Callable[..., Node]], Callable[..., Node]]:
    """Registers a loss, which `torch.nn.functional` passes all of its options by name."""

    def register(rule: Callable[..., Node]) -> Callable[..., Node]:
        def translate(
            *operands: Any, size_average: Any = None, reduce: Any = None, **options: Any
        ) -> Node:
            if size_average is not None or reduce is not None:
                averaged = "sum" if size_average is False else "mean"
                options["reduction"] = "none" if reduce is False else averaged
            return rule(*operands, **options)

        RULES[f"F.{name}"] = translate
        return rule

    return register


def _reduced(losses: Node, reduction: str) -> Node:
    return losses if reduction == "none" else build.reduce(reduction, losses, range(losses.rank))


def _paired(op: str, input: Node, target: Node, reduction: str, **settings: Any) -> Node:
    """A loss over pairs of elements."""
    shape, dtype = broadcast(input.shape, target.shape), common_type(input, target)

    def fitted(x: Any) -> Any:
        return build.expand(cast(x, dtype), shape) if isinstance(x, Node) else x

    settings = {key: fitted(value) for key, value in settings.items()} | {"reduction": reduction}
    return Node(
        op, [fitted(input), fitted(target)], shape if reduction == "none" else (), dtype, settings
    )


def _plain(op: str) -> Callable[..., Node]:
    def rule(
        input: Node, target: Node, reduction: str, weight: Any = None, **settings: Any
    ) -> Node:
        refuse(weight is not None, "a weight")
        return _paired(op, input, target, reduction, **settings)

    return rule


for _op in ("mse", "l1", "huber", "smooth_l1"):
    _loss(f"{_op}_loss")(_plain(_op))


@_loss("binary_cross_entropy")
def bce(input: Node, target: Node, reduction: str, **weights: Node | None) -> Node:
    return _paired("bce", input, target, reduction, **weights)


@_loss("binary_cross_entropy_with_logits")
def bce_with_logits(input: Node, target: Node, reduction: str, **weights: Node | None) -> Node:
    return _paired("bce_with_logits", input, target, reduction, **weights)


@_loss("kl_div")
def kl_div(input: Node, target: Node, reduction: str, log_target: bool) -> Node:
    if reduction != "batchmean":
        return _paired("kl_div", input, target, reduction, log_target=log_target)
    return kl_div(input, target, "sum", log_target) / build.count(input, range(input.rank)[:1])


def _over_classes(op: str) -> Callable[..., Node]:
    def rule(
        input: Node,
        target: Node,
        weight: Node | None,
        reduction: str,
        ignore_index: int,
        **settings: Any,
    ) -> Node:
        axis = min(1, input.rank - 1)
        if target.dtype is torch.int64:
            settings["ignore_index"] = ignore_index
        else:
            target = cast(target, input.dtype)
        operands = [input, target] if weight is None else [input, target, weight]
        shape = build.spliced(input.shape, axis) if reduction == "none" else ()
        return Node(
            op, operands, shape, input.dtype, {"axis": axis, "reduction": reduction, **settings}
        )

    return rule


_loss("cross_entropy")(_over_classes("cross_entropy"))
_loss("nll_loss")(_over_classes("nll"))


@_loss("gaussian_nll_loss")
def gaussian_nll(
    input: Node, target: Node, var: Any, full: bool, eps: float, reduction: str
) -> Node:
    var = cast(var, input.dtype)
    if var.rank and var.shape == input.shape[:-1]:
        var = build.unsqueeze(var, var.rank)
    build.check(~(var < 0), "a variance is negative")
    # PyTorch raises the variance to `eps` without autograd's knowledge.
    var = var + build.stop_gradient(apply("maximum", var, eps) - var)
    losses = (apply("log", var) + apply("square", input - target) / var) * 0.5
    return _reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)


@_loss("poisson_nll_loss")
def poisson_nll(
    input: Node, target: Node, log_input: bool, full: bool, eps: float, reduction: str
) -> Node:
    refuse(full, "Stirling's term")
    rate, log = (apply("exp", input), input) if log_input else (input, apply("log", input + eps))
    return _reduced(rate - target * log, reduction)


@_loss("soft_margin_loss")
def soft_margin(input: Node, target: Node, reduction: str) -> Node:
    return _reduced(-apply("log_sigmoid", input * target), reduction)


@_loss("margin_ranking_loss")
def margin_ranking(input1: Node, input2: Node, target: Node, margin: Any, reduction: str) -> Node:
    return _reduced(clamp(margin - target * (input1 - input2), 0), reduction)


@_loss("cosine_embedding_loss")
def cosine_embedding(input1: Node, input2: Node, target: Node, margin: Any, reduction: str) -> Node:
    def dot(a: Node, b: Node) -> Node:
        return build.reduce("sum", a * b, [target.rank])

    squares = (dot(input1, input1) + 1e-12) * (dot(input2, input2) + 1e-12)
    cosine = dot(input1, input2) / apply("sqrt", squares)
    apart = build.where(apply("eq", target, -1), clamp(cosine - margin, 0), 0)
    return _reduced(build.where(apply("eq", target, 1), 1 - cosine, apart), reduction)


@_loss("triplet_margin_loss")
def triplet_margin(
    anchor: Node,
    positive: Node,
    negative: Node,
    margin: Any,
    p: Any,
    eps: float,
    swap: bool,
    reduction: str,
) -> Node:
    far = pairwise_distance(anchor, negative, p, eps)
    if swap:
        far = apply("minimum", far, pairwise_distance(positive, negative, p, eps))
    return _reduced(clamp(margin + pairwise_distance(anchor, positive, p, eps) - far, 0), reduction)

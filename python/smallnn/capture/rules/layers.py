"""Embeddings, dropout and normalization."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from smallnn.capture import build
from smallnn.capture.graph import Node, Symbolic, apply, cast
from smallnn.capture.rules.table import RULES, WithWrites, refuse, translates


@translates("F.embedding")
def embedding(
    input: Node,
    weight: Node,
    padding_idx: int | None = None,
    max_norm: Any = None,
    norm_type: Any = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Node:
    refuse(max_norm is not None, "max_norm")
    refuse(scale_grad_by_freq, "scale_grad_by_freq")
    refuse(sparse, "a sparse gradient")
    padding = None if padding_idx is None else padding_idx % weight.shape[0]
    settings = {"weight": weight, "padding_idx": padding}
    return Node("embedding", [input], (*input.shape, weight.shape[1]), weight.dtype, settings)


@translates("dropout")
def dropout(
    input: Node, p: Any = 0.5, training: bool = True, *, train: bool = True, axes: Any = None
) -> Node:
    if not (training and train) or (not isinstance(p, Symbolic) and p == 0):
        return input
    chance = cast(p, torch.float64) if isinstance(p, Symbolic) else p
    settings = {"p": chance, "training": True, "axes": axes}
    return Node("dropout", [input], input.shape, input.dtype, settings)


def _channel_dropout(unbatched: int, input: Node, p: Any = 0.5, training: bool = True) -> Node:
    return dropout(input, p, training, axes=(0,) if input.rank == unbatched else (0, 1))


RULES["F.dropout1d"] = partial(_channel_dropout, 2)
RULES["F.dropout2d"] = partial(_channel_dropout, 0)
RULES["F.dropout3d"] = partial(_channel_dropout, 4)


@translates("F.batch_norm")
def batch_norm(
    input: Node,
    running_mean: Node | None,
    running_var: Node | None,
    weight: Node | None = None,
    bias: Node | None = None,
    training: bool = False,
    momentum: Any = 0.1,
    eps: float = 1e-5,
) -> Node | WithWrites:
    settings = {
        "weight": weight,
        "bias": bias,
        "running_mean": running_mean,
        "running_var": running_var,
        "momentum": cast(momentum, torch.float64) if isinstance(momentum, Symbolic) else momentum,
        "eps": eps,
        "training": training,
    }
    node = Node("batch_norm", [input], input.shape, input.dtype, settings)
    if not training or running_mean is None or running_var is None:
        return node
    y, mean, variance = build.results(node, input.shape, running_mean.shape, running_mean.shape)
    mean, variance = build.stop_gradient(mean), build.stop_gradient(variance)
    return WithWrites(y, [(running_mean, mean), (running_var, variance)])


@translates("F.group_norm")
def group_norm(
    input: Node,
    num_groups: int,
    weight: Node | None = None,
    bias: Node | None = None,
    eps: float = 1e-5,
) -> Node:
    settings = {"groups": num_groups, "weight": weight, "bias": bias, "eps": eps}
    return Node("group_norm", [input], input.shape, input.dtype, settings)


@translates("F.instance_norm")
def instance_norm(
    input: Node,
    running_mean: Node | None = None,
    running_var: Node | None = None,
    weight: Node | None = None,
    bias: Node | None = None,
    use_input_stats: bool = True,
    momentum: Any = 0.1,
    eps: float = 1e-5,
) -> Node | WithWrites:
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    y = group_norm(input, input.shape[1], weight, bias, eps)
    if running_mean is None or running_var is None:
        return y

    def updated(running: Node, op: str) -> Node:
        each = build.reduce(op, build.stop_gradient(input), range(2, input.rank))
        return apply("add", running * (1 - momentum), build.reduce("mean", each, [0]) * momentum)

    mean, variance = updated(running_mean, "mean"), updated(running_var, "var")
    return WithWrites(y, [(running_mean, mean), (running_var, variance)])


@translates("layer_norm")
def layer_norm(
    input: Node,
    normalized_shape: Sequence[int],
    weight: Node | None = None,
    bias: Node | None = None,
    eps: float = 1e-5,
) -> Node:
    settings = {"dims": len(normalized_shape), "weight": weight, "bias": bias, "eps": eps}
    return Node("layer_norm", [input], input.shape, input.dtype, settings)


@translates("rms_norm")
def rms_norm(
    input: Node,
    normalized_shape: Sequence[int],
    weight: Node | None = None,
    eps: float | None = None,
) -> Node:
    eps = torch.finfo(input.dtype).eps if eps is None else eps
    settings = {"dims": len(normalized_shape), "weight": weight, "eps": eps}
    return Node("rms_norm", [input], input.shape, input.dtype, settings)


@translates("_weight_norm")
def weight_norm(v: Node, g: Node, dim: int = 0) -> Node:
    return Node("weight_norm", [v, g], v.shape, v.dtype, {"axis": dim})

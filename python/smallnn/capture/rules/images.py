"""Convolution, pooling and resizing."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from smallnn.capture import build
from smallnn.capture.graph import Node
from smallnn.capture.rules.table import RULES, refuse, translates


def _spatial(op: str, axes: int, input: Node, result: Tensor, **settings: Any) -> Node:
    """An op on `[batch, channels, ...]`, whose batch PyTorch lets one leave out."""
    for key, value in settings.items():
        if isinstance(value, tuple | list) and len(value) < 2:
            settings[key] = value[0] if value else None
    batch = (1,) * (axes + 2 - input.rank)
    x = build.reshape(input, batch + input.shape)
    return build.reshape(Node(op, [x], (*batch, *result.shape), x.dtype, settings), result.shape)


def _conv(
    input: Node,
    weight: Node,
    bias: Node | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    result: Tensor,
) -> Node:
    settings = {"stride": stride, "padding": 0 if padding == "valid" else padding}
    settings |= {"dilation": dilation, "groups": groups, "weight": weight, "bias": bias}
    return _spatial("conv", weight.rank - 2, input, result, **settings)


def _conv_transpose(
    input: Node,
    weight: Node,
    bias: Node | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    *,
    result: Tensor,
) -> Node:
    settings = {"stride": stride, "padding": padding, "output_padding": output_padding}
    settings |= {"dilation": dilation, "groups": groups, "weight": weight, "bias": bias}
    return _spatial("conv_transpose", weight.rank - 2, input, result, **settings)


def _max_pool(
    axes: int,
    input: Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    result: Tensor,
) -> Node:
    refuse(return_indices, "return_indices")
    settings = {"stride": stride, "padding": padding, "dilation": dilation, "ceil_mode": ceil_mode}
    return _spatial("max_pool", axes, input, result, kernel=kernel_size, **settings)


def _avg_pool(
    axes: int,
    input: Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    result: Tensor,
) -> Node:
    settings = {"stride": stride, "padding": padding, "ceil_mode": ceil_mode}
    settings |= {"count_include_pad": count_include_pad, "divisor_override": divisor_override}
    return _spatial("avg_pool", axes, input, result, kernel=kernel_size, **settings)


def _adaptive_pool(
    op: str,
    axes: int,
    input: Node,
    output_size: Any,
    return_indices: bool = False,
    *,
    result: Tensor,
) -> Node:
    refuse(return_indices, "return_indices")
    return _spatial(op, axes, input, result, size=tuple(result.shape[-axes:]))


for _axes in (1, 2):
    RULES[f"conv{_axes}d"] = _conv
    RULES[f"conv_transpose{_axes}d"] = _conv_transpose
    RULES[f"max_pool{_axes}d"] = partial(_max_pool, _axes)
    RULES[f"avg_pool{_axes}d"] = partial(_avg_pool, _axes)
    for _op in ("adaptive_avg_pool", "adaptive_max_pool"):
        RULES[f"{_op}{_axes}d"] = partial(_adaptive_pool, _op, _axes)


@translates("F.interpolate")
def interpolate(
    input: Node,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    *,
    result: Tensor,
    **options: Any,
) -> Node:
    """Each axis is resized on its own, by the matrix that PyTorch's rule for one axis gives."""
    refuse(mode not in ("nearest", "nearest-exact", "linear", "bilinear"), f"mode {mode!r}")
    refuse(options.get("antialias"), "antialias")
    factors = (
        scale_factor
        if isinstance(scale_factor, tuple | list)
        else [scale_factor] * (input.rank - 2)
    )
    for axis, factor in enumerate(factors, start=2):
        old, new = input.shape[axis], result.shape[axis]
        if mode.startswith("nearest") and new % old == 0 and factor in (None, new // old):
            spaced = build.unsqueeze(input, axis + 1)
            repeated = build.expand(spaced, build.spliced(spaced.shape, axis + 1, new // old))
            input = build.reshape(repeated, build.spliced(input.shape, axis, new))
            continue
        weights = torch.nn.functional.interpolate(
            torch.eye(old, dtype=input.dtype)[None],
            new if factor is None else None,
            factor if factor is None else float(factor),
            mode.removeprefix("bi"),
            options.get("align_corners"),
            options.get("recompute_scale_factor"),
        )[0]
        matrix = Node("constant", [], weights.shape, input.dtype, {"value": weights.tolist()})
        labels = tuple(range(input.rank))
        input = build.einsum([input, matrix], [labels, [axis, -1]], build.spliced(labels, axis, -1))
    return input

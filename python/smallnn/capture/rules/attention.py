"""Scaled dot-product attention, and the multi-head layer around it."""

from __future__ import annotations

import math
from typing import Any

import torch

from smallnn.capture import build
from smallnn.capture.graph import Node, broadcast, cast
from smallnn.capture.rules.layers import dropout
from smallnn.capture.rules.products import einsum
from smallnn.capture.rules.table import refuse, translates


@translates("scaled_dot_product_attention")
def attention(
    query: Node,
    key: Node,
    value: Node,
    attn_mask: Node | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Node:
    if enable_gqa:
        key, value = (_shared_among(x, query.shape[-3]) for x in (key, value))
    leading = broadcast(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    if attn_mask is not None and attn_mask.dtype is not torch.bool:
        attn_mask = cast(attn_mask, query.dtype)
    settings = {"mask": attn_mask, "causal": is_causal, "scale": scale}
    settings |= {"dropout": dropout_p, "training": True} if dropout_p else {}
    shape = (*leading, query.shape[-2], value.shape[-1])
    return Node("attention", [query, key, value], shape, query.dtype, settings)


def _shared_among(x: Node, heads: int) -> Node:
    axis = x.rank - 3
    shape = build.spliced(x.shape, axis, x.shape[axis], heads // x.shape[axis])
    shared = build.expand(build.unsqueeze(x, axis + 1), shape)
    return build.reshape(shared, build.spliced(x.shape, axis, heads))


def _additive(mask: Node, dtype: torch.dtype) -> Node:
    """In this layer, true forbids attention."""
    if mask.dtype is torch.bool:
        return build.where(mask, cast(-math.inf, dtype), 0)
    return cast(mask, dtype)


def _third(x: Node | None, part: int) -> Node | None:
    if x is None:
        return None
    size = x.shape[0] // 3
    return build.take_range(x, 0, range(part * size, (part + 1) * size))


@translates("F.multi_head_attention_forward")
def multi_head_attention(
    query: Node,
    key: Node,
    value: Node,
    embed_dim: int,
    heads: int,
    in_proj_weight: Node | None,
    in_proj_bias: Node | None,
    bias_k: Node | None,
    bias_v: Node | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Node,
    out_proj_bias: Node | None,
    **options: Any,
) -> tuple[Node, Node | None]:
    refuse(bias_k is not None or add_zero_attn, "add_bias_kv or add_zero_attn")
    refuse(options["static_k"] is not None or options["static_v"] is not None, "a static key")
    is_batched = query.rank == 3

    def project(x: Node, part: int) -> Node:
        """From `[length, batch, features]` to `[batch, heads, length, features]`."""
        separate = options[f"{'qkv'[part]}_proj_weight"]
        weight = _third(in_proj_weight, part) if separate is None else separate
        assert weight is not None
        x = build.move_axis(x, 1, 0) if is_batched else build.unsqueeze(x, 0)
        x = build.dense(x, weight, _third(in_proj_bias, part))
        return build.move_axis(build.reshape(x, (*x.shape[:2], heads, embed_dim // heads)), 2, 1)

    q, k, v = project(query, 0), project(key, 1), project(value, 2)
    batch, mask, padding = q.shape[0], options["attn_mask"], options["key_padding_mask"]
    # Only here does PyTorch take the hint in the place of the mask.
    is_causal = options["is_causal"] and padding is None and not options["need_weights"]
    mask = None if mask is None or is_causal else _additive(mask, q.dtype)
    if mask is not None and mask.rank == 3:
        mask = build.reshape(mask, (batch, heads, *mask.shape[1:]))
    if padding is not None:
        padding = build.reshape(_additive(padding, q.dtype), (batch, 1, 1, k.shape[2]))
        mask = padding if mask is None else mask + padding

    chance, weights = dropout_p if options["training"] else 0.0, None
    if options["need_weights"]:
        scores = einsum("bhqe,bhke->bhqk", q * q.shape[-1] ** -0.5, k)
        weights = dropout(
            build.along("softmax", scores if mask is None else scores + mask, 3), chance
        )
        mixed = einsum("bhqk,bhke->bhqe", weights, v)
        weights = build.reduce("mean", weights, [1]) if options["average_attn_weights"] else weights
        weights = weights if is_batched else build.reshape(weights, weights.shape[1:])
    else:
        mixed = attention(q, k, v, mask, chance, is_causal)
    joined = build.reshape(build.move_axis(mixed, 1, 2), (batch, q.shape[2], embed_dim))
    y = build.dense(joined, out_proj_weight, out_proj_bias)
    return build.move_axis(y, 0, 1) if is_batched else build.reshape(y, y.shape[1:]), weights

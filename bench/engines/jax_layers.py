"""The layers in JAX. Convolutions have their channels last, which XLA is fastest on."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import sigmoid

from bench import layers

Tree = dict[str, Array]
Cell = Callable[[Array, Array, Array, Array, Array], tuple[Array, Array]]


def _below(parameters: Tree, prefix: str) -> Tree:
    prefix += "."
    return {k.removeprefix(prefix): v for k, v in parameters.items() if k.startswith(prefix)}


def _linear(p: Tree, x: Array) -> Array:
    return x @ p["weight"].T + p["bias"]


def _convolve(x: Array, weight: Array, padding: tuple[int, int], dilation: int = 1) -> Array:
    axes = "HW"[: x.ndim - 2]
    return lax.conv_general_dilated(
        x,
        weight,
        window_strides=[1] * len(axes),
        padding=[padding] * len(axes),
        rhs_dilation=[dilation] * len(axes),
        dimension_numbers=(f"N{axes}C", f"OI{axes}", f"N{axes}C"),
    )


def _attend(p: Tree, x: Array, heads: int) -> Array:
    parts = jnp.split(_linear(_below(p, "qkv"), x), 3, axis=2)
    q, k, v = (part.reshape(*x.shape[:2], heads, -1) for part in parts)
    mixed = jax.nn.dot_product_attention(q, k, v, is_causal=True)
    return _linear(_below(p, "out"), mixed.reshape(x.shape))


def _lstm_cell(c: Array, admit: Array, keep: Array, new: Array, show: Array) -> tuple[Array, Array]:
    c = sigmoid(keep) * c + sigmoid(admit) * jnp.tanh(new)
    return jnp.tanh(c) * sigmoid(show), c


def _gated_cell(
    c: Array, keep: Array, new: Array, admit: Array, show: Array
) -> tuple[Array, Array]:
    c = sigmoid(keep) * c + (1 - sigmoid(keep)) * jnp.tanh(new) * sigmoid(admit)
    return jax.nn.soft_sign(c) * sigmoid(show), c


def _recur(cell: Cell, p: Tree, suffix: str, xs: Array) -> Array:
    """Time comes first. All steps' inputs are projected in one product, before the loop."""
    w_ih, w_hh, b_ih, b_hh = (
        p[f"{x}_{y}{suffix}"] for x in ("weight", "bias") for y in ("ih", "hh")
    )

    def step(state: tuple[Array, Array], projected: Array) -> tuple[tuple[Array, Array], Array]:
        h, c = state
        h, c = cell(c, *jnp.split(projected + h @ w_hh.T, 4, axis=1))
        return (h, c), h

    zeros = jnp.zeros((xs.shape[1], w_hh.shape[1]))
    return lax.scan(step, (zeros, zeros), xs @ w_ih.T + (b_ih + b_hh))[1]


def apply(layer: layers.Layer, p: Tree, x: Array, key: Array) -> Array:
    match layer:
        case layers.Sequential(members):
            for i, member in enumerate(members):
                x = apply(member, _below(p, str(i)), x, jax.random.fold_in(key, i))
            return x
        case layers.Residual(body, shortcut):
            skipped = apply(shortcut, _below(p, "shortcut"), x, key) if shortcut else x
            return apply(body, _below(p, "body"), x, key) + skipped
        case layers.Activation(function):
            return getattr(jax.nn, function)(x)
        case layers.Dropout(probability):
            return x * jax.random.bernoulli(key, 1 - probability, x.shape) / (1 - probability)
        case layers.Flatten():
            return jnp.moveaxis(x, -1, 1).reshape(len(x), -1)
        case layers.LastStep():
            return x[:, -1]
        case layers.Linear():
            return _linear(p, x)
        case layers.Norm(kind):  # It is spared a batch norm's running statistics.
            axes = tuple(range(x.ndim - 1)) if kind == "batch" else -1
            return jax.nn.standardize(x, axes, epsilon=1e-5) * p["weight"] + p["bias"]
        case layers.Convolution(padding=padding):
            return _convolve(x, p["weight"], (padding, padding)) + p["bias"]
        case layers.CausalConvolution(kernel=kernel, dilation=dilation):
            norm, direction = (p[f"conv.parametrizations.weight.original{i}"] for i in (0, 1))
            weight = direction * norm * lax.rsqrt((direction**2).sum((1, 2), keepdims=True))
            return _convolve(x, weight, ((kernel - 1) * dilation, 0), dilation) + p["conv.bias"]
        case layers.MaxPool(size):
            rows, height, width, channels = x.shape
            return x.reshape(rows, height // size, size, width // size, size, channels).max((2, 4))
        case layers.Embedding(padding_idx=padding):
            return p["weight"][x] if padding is None else p["weight"][x] * (x != padding)[..., None]
        case layers.Positions():
            return x + p["table.weight"][: x.shape[1]]
        case layers.CausalAttention(heads=heads):
            return _attend(p, x, heads)
        case layers.Lstm(layers=depth):
            x = x.swapaxes(0, 1)
            for i in range(depth):
                x = _recur(_lstm_cell, _below(p, "lstm"), f"_l{i}", x)
            return x[-1]
        case layers.CellLoop(kind=kind):
            cell = _lstm_cell if kind == "lstm" else _gated_cell
            return _recur(cell, _below(p, "cell"), "", x.swapaxes(0, 1))[-1]
    raise NotImplementedError(layer)

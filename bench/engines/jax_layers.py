"""The layers in JAX. Convolutions have their channels last, which XLA is fastest on."""

from collections.abc import Callable
from functools import partial
from typing import Any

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


def _cell_parameters(p: Tree, suffix: str) -> list[Array]:
    return [p[f"{x}_{y}{suffix}"] for x in ("weight", "bias") for y in ("ih", "hh")]


def _recur(cell: Cell, p: Tree, suffix: str, xs: Array) -> Array:
    """Time comes first. All steps' inputs are projected in one product, before the loop."""
    w_ih, w_hh, b_ih, b_hh = _cell_parameters(p, suffix)

    def step(state: tuple[Array, Array], projected: Array) -> tuple[tuple[Array, Array], Array]:
        h, c = state
        h, c = cell(c, *jnp.split(projected + h @ w_hh.T, 4, axis=1))
        return (h, c), h

    zeros = jnp.zeros((xs.shape[1], w_hh.shape[1]))
    return lax.scan(step, (zeros, zeros), xs @ w_ih.T + (b_ih + b_hh))[1]


def _gru(p: Tree, suffix: str, xs: Array) -> Array:
    """As `_recur`, but one gate needs the state's projection by itself."""
    w_ih, w_hh, b_ih, b_hh = _cell_parameters(p, suffix)

    def step(h: Array, projected: Array) -> tuple[Array, Array]:
        reset_x, keep_x, new_x = jnp.split(projected, 3, axis=1)
        reset_h, keep_h, new_h = jnp.split(h @ w_hh.T + b_hh, 3, axis=1)
        new = jnp.tanh(new_x + sigmoid(reset_x + reset_h) * new_h)
        h = new + sigmoid(keep_x + keep_h) * (h - new)
        return h, h

    return lax.scan(step, jnp.zeros((xs.shape[1], w_hh.shape[1])), xs @ w_ih.T + b_ih)[1]


def _runge_kutta(slope: Callable[[Array], Array], y0: Array, times: Array) -> Array:
    """The 3/8 rule, as in torchdiffeq. A plain scan is faster than Diffrax's fixed steps."""

    def step(y: Array, h: Array) -> tuple[Array, Array]:
        k1 = slope(y)
        k2 = slope(y + h / 3 * k1)
        k3 = slope(y + h * (k2 - k1 / 3))
        k4 = slope(y + h * (k1 - k2 + k3))
        y += h / 8 * (k1 + 3 * (k2 + k3) + k4)
        return y, y

    return jnp.concatenate([y0[None], lax.scan(step, y0, jnp.diff(times))[1]])


def _diffrax(
    layer: layers.Kinetics, slope: Callable[[Array], Array], y0: Array, times: Array
) -> Array:
    """Every step is a checkpoint, so that none is computed twice."""
    import diffrax
    import optimistix

    is_stiff, steps = layer.method == "stiff", 256
    # Its default root finder takes several times as many steps.
    root_finder = optimistix.Chord(layer.rtol / 10, layer.atol / 10)
    return diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, y, _: slope(y)),
        diffrax.Kvaerno5(root_finder=root_finder) if is_stiff else diffrax.Dopri5(),
        t0=times[0],
        t1=times[-1],
        dt0=1e-6 if is_stiff else None,
        y0=y0,
        saveat=diffrax.SaveAt(ts=times),
        stepsize_controller=diffrax.PIDController(layer.rtol, layer.atol),
        adjoint=diffrax.RecursiveCheckpointAdjoint(steps),
        max_steps=steps,
    ).ys


def _kinetics(layer: layers.Kinetics, p: Tree, y0: Array, key: Array) -> Array:
    rates, times = lax.stop_gradient((p["rates"], p["times"]))

    def slope(y: Array) -> Array:
        flux = rates * y * (1 + jnp.roll(y, -1, -1))
        terms = apply(layer.missing, _below(p, "missing"), y, key)
        padded = jnp.concatenate([terms, jnp.zeros_like(y[..., terms.shape[-1] :])], -1)
        return jnp.roll(flux, 1, -1) - flux + 0.1 * padded

    solve = _runge_kutta if layer.method == "rk4" else partial(_diffrax, layer)
    if layer.method == "stiff":
        return jax.vmap(lambda y: solve(slope, y, times))(y0)
    return solve(slope, y0, times).swapaxes(0, 1)


def _burgers(layer: layers.BurgersResidual, p: Tree, points: Array, key: Array) -> Array:
    """In forward mode, which XLA runs about twice as fast as nested gradients."""

    def solution(t: Array, x: Array) -> Array:
        free = apply(layer.free, _below(p, "free"), jnp.hstack([2 * t - 1, 2 * x]), key)
        return t * (1 - x * x) * free - jnp.sin(jnp.pi * x)

    def with_slope(function: Callable[[Array], Any], x: Array) -> Any:
        return jax.jvp(function, (x,), (jnp.ones_like(x),))

    t, x = jnp.split(points, 2, axis=1)
    (u, u_x), (_, u_xx) = with_slope(partial(with_slope, partial(solution, t)), x)
    _, u_t = with_slope(partial(solution, x=x), t)
    return u_t + u * u_x - layer.viscosity * u_xx


def apply(layer: layers.Layer, p: Tree, x: Array, key: Array) -> Array:
    match layer:
        case layers.Sequential(members):
            for i, member in enumerate(members):
                x = apply(member, _below(p, str(i)), x, jax.random.fold_in(key, i))
            return x
        case layers.Residual(body, shortcut):
            skipped = apply(shortcut, _below(p, "shortcut"), x, key) if shortcut else x
            return apply(body, _below(p, "body"), x, key) + skipped
        case layers.Activation("gelu"):
            return jax.nn.gelu(x, approximate=False)
        case layers.Activation(function):
            return getattr(jax.nn, function)(x)
        case layers.Dropout(probability):
            return x * jax.random.bernoulli(key, 1 - probability, x.shape) / (1 - probability)
        case layers.Flatten(has_channels):
            return (jnp.moveaxis(x, -1, 1) if has_channels else x).reshape(len(x), -1)
        case layers.MeanOverTime():
            return x.mean(axis=1)
        case layers.LastStep():
            return x[:, -1]
        case layers.Linear():
            return _linear(p, x)
        case layers.Norm(kind):  # It is spared a batch norm's running statistics.
            axes = -1 if kind == "layer" else tuple(range(x.ndim - 1))
            return jax.nn.standardize(x, axes, epsilon=1e-5) * p["weight"] + p["bias"]
        case layers.Convolution(padding=padding):
            return _convolve(x, p["weight"], (padding, padding)) + p["bias"]
        case layers.CausalConvolution(kernel=kernel, dilation=dilation):
            norm, direction = (p[f"conv.parametrizations.weight.original{i}"] for i in (0, 1))
            weight = direction * norm * lax.rsqrt((direction**2).sum((1, 2), keepdims=True))
            return _convolve(x, weight, ((kernel - 1) * dilation, 0), dilation) + p["conv.bias"]
        case layers.MaxPool(size):
            height, width = (extent // size for extent in x.shape[1:3])
            x = x[:, : height * size, : width * size]
            return x.reshape(len(x), height, size, width, size, -1).max((2, 4))
        case layers.Embedding(padding_idx=padding):
            return p["weight"][x] if padding is None else p["weight"][x] * (x != padding)[..., None]
        case layers.Positions():
            return x + p["table.weight"][: x.shape[1]]
        case layers.CausalAttention(heads=heads):
            return _attend(p, x, heads)
        case layers.Stacked(layers=depth):
            recur = _gru if isinstance(layer, layers.Gru) else partial(_recur, _lstm_cell)
            x = x.swapaxes(0, 1)
            for i in range(depth):
                x = recur(_below(p, "cells"), f"_l{i}", x)
            return x[-1]
        case layers.CellLoop(kind=kind):
            cell = _lstm_cell if kind == "lstm" else _gated_cell
            return _recur(cell, _below(p, "cell"), "", x.swapaxes(0, 1))[-1]
        case layers.Kinetics():
            return _kinetics(layer, p, x, key)
        case layers.BurgersResidual():
            return _burgers(layer, p, x, key)
    raise NotImplementedError(layer)
